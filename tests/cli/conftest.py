from typing import NamedTuple

import pytest

from markovx.cli.main import run


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def markovx(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Result(run(list(map(str, arguments))), *capsys.readouterr())

"""Runs every Python block of the manual, and every docstring example of the installed package.

A page's blocks share their variables and an empty working directory. A block with ``>>>`` prompts
must give the output that it shows; any other must just run. From the first block that reads
``../shared/data``, a page needs the real data sets.
"""

import doctest
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import markovx

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(?:python|pycon|py)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def has_examples(module):
    # Judged without importing it: a kernel may be built for instructions that this CPU lacks.
    source = Path(find_spec(module).origin)
    return source.suffix == ".py" and b">>>" in source.read_bytes()


MODULES = [
    module.name
    for module in pkgutil.walk_packages(markovx.__path__, "markovx.")
    if has_examples(module.name)
]


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def check(examples):
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(
        examples, out=report.append, clear_globs=False
    )
    if report:
        pytest.fail("".join(report), pytrace=False)


def run_page(page, find_data=None):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code, line = block[1], text.count("\n", 0, block.start(1))
        if "../shared/data" in code and not Path("../shared").exists():
            Path("../shared").symlink_to(find_data().parent)
        examples = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
        if examples.examples:
            examples.globs = names
            check(examples)
        else:
            exec(compile("\n" * line + code, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, request):
    run_page(page, lambda: request.getfixturevalue("data"))


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module, tmp_path, monkeypatch):
    found = [each for each in doctest.DocTestFinder().find(import_module(module)) if each.examples]
    assert found
    for examples in found:
        (tmp_path / examples.name).mkdir()
        monkeypatch.chdir(tmp_path / examples.name)
        check(examples)


def test_the_package_is_searched():
    assert {"markovx.hmm.model", "markovx.reference.hmm"} <= set(MODULES)


def test_wrong_output_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```pycon\n>>> x + 1\n3\n```\n")
    with pytest.raises(pytest.fail.Exception, match=r"(?s)line 6.*Got:\s+2"):
        run_page(page)

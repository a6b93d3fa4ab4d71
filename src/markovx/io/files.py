"""`load` and `save`, which choose a format by the file's ending."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from markovx._core.arguments import require
from markovx._core.errors import FormatError
from markovx.io.text import FilePath

# Each function is imported at first use. A reader takes (path), and a writer (value, path).
READERS = {
    ".json": "markovx.io.json_file:read_json",
    ".npz": "markovx.io.npz_file:read_npz",
    ".csv": "markovx.io.matrix:read_chain",
    ".tsv": "markovx.io.matrix:read_chain",
    ".fa": "markovx.io.fasta:read_fasta",
    ".fasta": "markovx.io.fasta:read_fasta",
    ".fna": "markovx.io.fasta:read_fasta",
    ".pomdp": "markovx.io.pomdp_file:read_pomdp",
    ".alpha": "markovx.io.policy_files:read_alpha",
    ".pg": "markovx.io.policy_files:read_graph",
    ".policy": "markovx.io.policy_files:read_xml",
    ".uai": "markovx.io.uai_file:read_uai",
    ".evid": "markovx.io.uai_file:read_evidence",
}
WRITERS = {
    ".json": "markovx.io.json_file:write_json",
    ".npz": "markovx.io.npz_file:write_npz",
    ".csv": "markovx.io.matrix:write_chain",
    ".pomdp": "markovx.io.pomdp_file:write_pomdp",
    ".alpha": "markovx.io.policy_files:write_alpha",
    ".pg": "markovx.io.policy_files:write_graph",
    ".policy": "markovx.io.policy_files:write_xml",
    ".uai": "markovx.io.uai_file:write_uai",
    ".evid": "markovx.io.uai_file:write_evidence",
}


def load(path: FilePath) -> Any:
    """Read a model or sequences from a file. Nothing in the file is ever run or imported.

    Parameters
    ----------
    path : str or path
        Ending in ``.json`` or ``.npz`` for a model, ``.csv`` or ``.tsv`` for a chain's matrix, or
        ``.fa``, ``.fasta`` or ``.fna`` for `Sequences`; ``.uai`` for an `MRF`, and ``.evid``
        for its evidence.
        The ending may be in any letter case, and followed by ``.gz``.

    Examples
    --------
    >>> import markovx as mx, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "reads.fa")
    ...     _ = path.write_text(">first")
    ...     mx.load(path).keys
    ('first',)
    """
    return _choose(READERS, path, "read")(path)


def save(value: Any, path: FilePath) -> None:
    """Write a model to a file, which appears whole or not at all.

    Parameters
    ----------
    value : model
        One that is made of data. A model that holds code of your own is a ModelError.
    path : str or path
        Ending in ``.json`` (for people to read), ``.npz`` (for large models) or ``.csv`` (a
        chain's matrix). The ending may be in any letter case, and followed by ``.gz``.

    Examples
    --------
    >>> import markovx as mx, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "casino.json")
    ...     mx.save(mx.examples.casino(), path)
    ...     mx.load(path) == mx.examples.casino()
    True
    """
    _choose(WRITERS, path, "write")(value, path)


def check_can_save(path: FilePath) -> None:
    """Raise the error that `save` would for this ending, before the work of making a model."""
    _choose(WRITERS, path, "write")


def ending(path: FilePath) -> str:
    """Return a file's ending in lower case, looking past ``.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _choose(functions: dict[str, str], path: FilePath, verb: str) -> Callable[..., Any]:
    require(path, str | PathLike, "path", "a file's name")
    if ending(path) not in functions:
        raise FormatError(
            f"{path}: markovx cannot {verb} a file with the ending {ending(path)!r}; "
            f"use one of {', '.join(functions)}"
        )
    function: Callable[..., Any] = resolve_name(functions[ending(path)])
    return function

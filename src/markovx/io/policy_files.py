"""A POMDP's policy as pomdp-solve writes it (.alpha and .pg), and as SARSOP does (.policy).

These formats number the actions, name no states, and hold rewards to maximise. `POMDP.adopt`
restores the names, and the sign of costs.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator
from typing import Any
from xml.parsers import expat

import numpy as np

from markovx._core.errors import FormatError, ModelError
from markovx._core.labelled import Floats
from markovx.io.atomic import write_atomically
from markovx.io.limits import read_bounded
from markovx.io.text import FilePath
from markovx.mdp.base import signed
from markovx.pomdp.policy import MOST_ACTIONS, AlphaPolicy, PolicyGraph

_NO_SUCCESSOR = ("X", "-")  # for an observation that cannot happen


def read_alpha(path: FilePath) -> AlphaPolicy:
    """Read pairs of lines: an action's number, and then its vector."""
    vectors, lines = _Vectors(path), _split_lines(path)
    for line, words in lines:
        action = _whole(" ".join(words), "an action's number", path, line)
        vectors.add(action, *next(lines, (line, [])))
    return vectors.policy()


def write_alpha(policy: Any, path: FilePath) -> None:
    """Write each vector below its action's number."""
    _write(path, (f"{action}\n{numbers}\n\n" for action, numbers in _spelled(policy, path)))


def read_graph(path: FilePath) -> PolicyGraph:
    """Read a line for each node: its number, its action's, and its successors'."""
    rows: list[list[int]] = []
    lines = []
    for line, words in _split_lines(path):
        words[2:] = [words[0] if word in _NO_SUCCESSOR else word for word in words[2:]]
        row = [_whole(word, "the number of a node or an action", path, line) for word in words]
        if row[0] != len(rows) or len(row) < 3 or len(row) != len(rows[0] if rows else row):
            raise FormatError(
                f"{path}, line {line}: found {reprlib.repr(' '.join(words))}; write the node's "
                f"number, {len(rows)}, its action's, and a successor for each observation"
            )
        rows.append(row)
        lines.append(line)
    if not rows:
        raise FormatError(f"{path}, line 1: the file has no nodes; check that it was written whole")
    for line, row in zip(lines, rows, strict=True):
        if max(row[2:]) >= len(rows):
            raise FormatError(
                f"{path}, line {line}: there is no node {max(row[2:])} among {len(rows)}; check "
                "that the file is whole, and is not one step of a finite horizon"
            )
    return PolicyGraph([row[1] for row in rows], [row[2:] for row in rows])


def write_graph(policy: Any, path: FilePath) -> None:
    """Write a PolicyGraph, or an AlphaPolicy's."""
    graph = policy.graph if isinstance(policy, AlphaPolicy) else policy
    if not isinstance(graph, PolicyGraph):
        raise ModelError(f"{path} is for a PolicyGraph, not {type(graph).__name__}; use .json")
    rows = enumerate(zip(graph.positions_among(None), graph.successors, strict=True))
    _write(path, (f"{k} {action}  {' '.join(map(str, links))}\n" for k, (action, links) in rows))


def read_xml(path: FilePath) -> AlphaPolicy:
    """Read the Vector elements of SARSOP's XML."""
    vectors, parser = _Vectors(path), expat.ParserCreate()
    text: list[str] = []
    found: dict[str, str] = {}

    def refuse(what: str, remedy: str) -> FormatError:
        return FormatError(f"{path}, line {parser.CurrentLineNumber}: found {what}; {remedy}")

    def start(name: str, attributes: dict[str, str]) -> None:
        if name == "SparseVector" or attributes.get("numObsValue", "1") != "1":
            raise refuse("the policy of a factored model", "solve its .pomdp form instead")
        text.clear()
        found.pop("action", None)
        found.update(attributes)

    def end(name: str) -> None:
        line = parser.CurrentLineNumber
        if name == "Vector":
            action = _whole(found.get("action", ""), "an action's number", path, line)
            vectors.add(action, line, "".join(text).split())

    def doctype(*_: Any) -> None:
        raise refuse("a DOCTYPE", "remove it")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text.append, doctype
    try:
        for i, (_, block) in enumerate(read_bounded(path)):
            parser.Parse(block if i else block.lstrip())
        parser.Parse("", True)
    except expat.ExpatError as error:
        raise refuse(f"broken XML ({expat.ErrorString(error.code)})", "check it is whole") from None
    policy = vectors.policy()
    for name, size in zip(("numVectors", "vectorLength"), policy.alphas.shape, strict=True):
        if found.get(name, str(size)) != str(size):
            raise refuse(f"{size} where {name} says {found[name]}", "correct one of them")
    return policy


def write_xml(policy: Any, path: FilePath) -> None:
    """Write the XML that SARSOP's simulator reads."""
    vectors = _spelled(policy, path)

    def lines() -> Iterator[str]:
        count, length = policy.alphas.shape
        yield '<?xml version="1.0" encoding="ISO-8859-1"?>\n<Policy version="0.1" type="value">\n'
        yield f'<AlphaVector vectorLength="{length}" numObsValue="1" numVectors="{count}">\n'
        for action, numbers in vectors:
            yield f'<Vector action="{action}" obsValue="0">{numbers} </Vector>\n'
        yield "</AlphaVector> </Policy>\n"

    _write(path, lines())


class _Vectors:
    """Collects a file's vectors, checking each as it comes."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        self._actions: list[int] = []
        self._rows: list[Floats] = []

    def add(self, action: int, line: int, words: list[str]) -> None:
        place = f"{self._path}, line {line}"
        try:
            row = np.array(words, dtype=np.float64)
        except ValueError as error:
            raise FormatError(f"{place}: {error}; write numbers like 0.25") from None
        wanted = len(self._rows[0]) if self._rows else max(len(row), 1)
        if len(row) != wanted or not np.isfinite(row).all():
            raise FormatError(
                f"{place}: the vector has {np.isfinite(row).sum()} finite numbers, but needs "
                f"{wanted}, one for each state; check that the file is whole"
            )
        self._actions.append(action)
        self._rows.append(row)

    def policy(self) -> AlphaPolicy:
        if not self._rows:
            raise FormatError(
                f"{self._path}, line 1: the file has no vectors; check that it was written whole"
            )
        return AlphaPolicy(np.array(self._rows), self._actions)


def _spelled(policy: Any, path: FilePath) -> Iterator[tuple[int, str]]:
    """Return each plan's action number and its rewards as text, once the policy is known to fit."""
    if not isinstance(policy, AlphaPolicy):
        raise ModelError(
            f"{path} is for an AlphaPolicy, such as solution.policy, not {type(policy).__name__}"
        )
    if policy.later:
        raise ModelError(
            f"{path} holds one step, and this policy has {len(policy.later) + 1}; use .npz or "
            ".json, or save policy.replace(later=None, successors=None) for the first step alone"
        )
    rows = (" ".join(map(repr, signed(row, policy.minimize).tolist())) for row in policy.alphas)
    return zip(policy.positions_among(None).tolist(), rows, strict=True)


def _write(path: FilePath, lines: Iterable[str]) -> None:
    with write_atomically(path) as file:
        file.writelines(map(str.encode, lines))


def _split_lines(path: FilePath) -> Iterator[tuple[int, list[str]]]:
    """Return the number and the words of each line that has any."""
    number = 0
    pieces: list[str] = []
    for _, block in read_bounded(path):
        *lines, rest = block.split("\n")
        for text in lines:
            number += 1
            if words := "".join([*pieces, text]).partition("#")[0].split():
                yield number, words
            pieces.clear()
        pieces.append(rest)


def _whole(word: str, what: str, path: FilePath, line: int) -> int:
    if not (word.isdecimal() and len(word) < 10 and int(word) < MOST_ACTIONS):
        raise FormatError(
            f"{path}, line {line}: found {reprlib.repr(word)} where {what} belongs; count from 0"
        )
    return int(word)

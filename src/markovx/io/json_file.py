"""Models as JSON that a person can read and write, with a matrix's row on each line."""

from __future__ import annotations

import json
import re
import reprlib
from collections import Counter
from collections.abc import Callable
from typing import Any

from markovx._core.errors import FormatError
from markovx._core.stochastic import allow_rounding
from markovx.io.atomic import write_atomically
from markovx.io.describe import describe
from markovx.io.limits import check_loadable, read_bounded
from markovx.io.rebuild import rebuild
from markovx.io.text import FilePath
from markovx.io.values import UNDERFLOW, is_nonzero

_TINY_EXPONENT = re.compile(r"-0*(?:[3-9]\d\d|[1-9]\d{3})")


def read_json(path: FilePath) -> Any:
    """Read a model from JSON, gzipped or not."""
    text = "".join(block.text for block in read_bounded(path))
    # Any parser but `float` is slow, so only a text that may underflow gets one.
    read_float = _checked_float if _TINY_EXPONENT.search(text) or "0" * 24 in text else float
    with allow_rounding():
        # Without its last line feed, a file that is cut short is faulted on a line that it has.
        return rebuild(parse_json(text.removesuffix("\n"), path, read_float), path)


def write_json(value: Any, path: FilePath) -> None:
    """Write a model as JSON."""
    content = format_json(describe(value))
    check_loadable(content, path)
    with write_atomically(path) as file:
        file.write(content)


def parse_json(
    text: str | bytes, path: FilePath, read_float: Callable[[str], float] = float
) -> Any:
    """Return the document in some JSON, in which no object may repeat a key."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_float=read_float)
    except json.JSONDecodeError as error:
        raise FormatError(
            f"{path}, line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}); "
            "remove any comment or last comma, and check that the file is complete"
        ) from None
    except RecursionError:
        raise FormatError(f"{path}: the data is nested too deep to be a model") from None
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from None


def format_json(document: Any) -> bytes:
    """Return a document as UTF-8, whose numbers read back exactly."""
    # Python's escape for a lone surrogate is also JSON's.
    return (_lay_out(document, "\n") + "\n").encode(errors="backslashreplace")


def _lay_out(node: Any, newline: str) -> str:
    inner = newline + "  "
    if isinstance(node, dict) and "value" not in node:
        lines = (f"{json.dumps(key)}: {_lay_out(item, inner)}" for key, item in node.items())
        return "{" + inner + f",{inner}".join(lines) + newline + "}"
    if isinstance(node, list) and node and isinstance(node[0], list | dict):
        return "[" + inner + f",{inner}".join(_lay_out(x, inner) for x in node) + newline + "]"
    return json.dumps(node, ensure_ascii=False)


def _checked_float(word: str) -> float:
    if not (number := float(word)) and is_nonzero(word):
        raise ValueError(f"{reprlib.repr(word)} {UNDERFLOW}")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        key, times = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(
            f"the key {key!r} is given {times} times in the object with the keys "
            f"{reprlib.repr(list(fields))}; keep one"
        )
    return fields

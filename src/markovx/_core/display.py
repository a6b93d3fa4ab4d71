"""Show a model as text or as HTML, in a space that does not grow with the model."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from markovx._core.kinds import is_sparse

_MAX_ITEMS = 6
_MAX_INLINE_NUMBERS = 16
_MAX_TABLE_SIDE = 8
_MAX_CHARACTERS = 40
_MAX_DEPTH = 3


def as_text(value: Any, depth: int = 0) -> str:
    """Return one line that describes a model or one of its parameters."""
    if hasattr(value, "_parameters"):
        arguments = (f"{name}={as_text(item, depth + 1)}" for name, item in _given(value))
        return f"{type(value).__name__}({', '.join(arguments) if depth < _MAX_DEPTH else '...'})"
    if isinstance(value, tuple):
        shown = value[:_MAX_ITEMS] if depth < _MAX_DEPTH else ()
        items = [as_text(item, depth + 1) for item in shown]
        rest = [f"... {len(value):,} in all"] if len(value) > len(shown) else []
        return f"({', '.join(items + rest)}{',' if len(value) == len(shown) == 1 else ''})"
    if is_sparse(value):
        return f"<sparse {_shape(value)}, {value.nnz:,} non-zeros>"
    if isinstance(value, np.ndarray) and value.ndim:
        if not 0 < value.size <= _MAX_INLINE_NUMBERS:
            return f"<array {_shape(value)}>"
        return f"[{', '.join(as_text(item, depth) for item in value)}]"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 3]}..."


def as_html(value: Any, depth: int = 0) -> str:
    """Return a table of a model's parameters, or the top left corner of one of them."""
    if hasattr(value, "_parameters") and depth < _MAX_DEPTH:
        rows = (
            f"<th>{escape(name)}</th><td>{as_html(item, depth + 1)}</td>"
            for name, item in _given(value)
        )
        return _table(type(value).__name__, rows)
    if (isinstance(value, np.ndarray) or is_sparse(value)) and value.ndim in (1, 2):
        matrix = value.reshape(1, -1) if value.ndim == 1 else value
        corner = matrix[:_MAX_TABLE_SIDE, :_MAX_TABLE_SIDE]
        rows = (
            "".join(f"<td>{escape(as_text(cell))}</td>" for cell in row)
            for row in (corner.toarray() if is_sparse(corner) else corner)
        )
        return _table("" if corner.shape == matrix.shape else f"corner of {_shape(value)}", rows)
    return escape(as_text(value, depth))


def _given(model: Any) -> list[tuple[str, Any]]:
    return [(name, item) for name, item in model._parameters().items() if item is not None]


def _shape(array: Any) -> str:
    return " x ".join(f"{side:,}" for side in array.shape)


def _table(caption: str, rows: Iterable[str]) -> str:
    heading = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f"<table>{heading}{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

"""Keeping a name in a table from being run as a formula, with a leading apostrophe."""

import re

# What a spreadsheet would run: a lone sign and a plain number are harmless. Apostrophes before
# such a name count as part of it, so that guarding can be undone.
_FORMULA = re.compile(r"'*+(?![-+](\d*+\.?\d*+|\d++\.?\d*+[eE][-+]?\d++)\Z)\s*[-+=@]")


def guarded(name: str) -> str:
    """Return a name as a cell that a spreadsheet shows as text."""
    return "'" + name if _FORMULA.match(name) else name


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

"""Checks of the plain arguments that many calls share."""

from numbers import Integral

# Far above any real result, and far below what would overflow an index.
MAX_RESULT_BYTES = 1 << 40


def whole_number(value: object, name: str, *, least: int = 0) -> int:
    """Return `value` as an int, or raise a ValueError that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} is {value!r}, but must be a whole number from {least} up.")
    return int(value)


def check_result_size(n_bytes: int, what: str) -> None:
    """Refuse a result that no machine could hold, before any of it is made."""
    if n_bytes > MAX_RESULT_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 2**40:,.1f} TiB, and the limit is 1 TiB. Ask for less."
        )

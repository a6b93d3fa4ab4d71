from typing import Any

COLON: int
WHOLE: int
NUMBER: int

def split(
    content: bytes, line: int, words: dict[bytes, int], kinds: Any, values: Any, lines: Any
) -> int:
    """Write each token's kind (int32), value and line (int32), and return how many there are.

    A word's kind is its number in `words`, to which new ones are added. Comments are skipped.
    """

from typing import Any

COLON: int
WHOLE: int
NUMBER: int

def split(
    content: bytes, line: int, words: dict[bytes, int], kinds: Any, values: Any, lines: Any
) -> int:
    """Write each token's kind (int32), value and line (int32), and return how many there are.

    A word's kind is its number in `words`, to which new ones are added. Comments are skipped.
    A number that no double can hold, such as 1e-400, is a word.
    """

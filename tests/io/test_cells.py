import random

import pytest

from markovx.io.cells import Splitter
from markovx.io.header import Layout
from markovx.io.text import Block

CELLS = [
    "a",
    "é",
    "",
    " ",
    " b ",
    "\xa0",
    '"c,d"',
    ' "e"',
    '""',
    '"f""g"',
    'h"',
    '"i" ',
    '"',
    "'=j",
]


@pytest.mark.parametrize("skips_spaces", [True, False])
def test_the_kernel_splits_as_csv_does_or_declines(skips_spaces):
    rng, n_taken = random.Random(0), 0
    for _ in range(3000):
        rows = [rng.choices(CELLS, k=rng.choice([1, 2, 2, 2, 2, 3])) for _ in range(2)]
        block = Block(1, "".join(",".join(row) + "\n" for row in rows))
        layout = Layout(",", 1, ["x", "y"], [0, 1], None)
        splitter = Splitter(layout, "", keeps_empty_rows=False, skips_spaces=skips_spaces)
        if fast := splitter._split_regular(block):
            slow, n_taken = splitter._split_any(block), n_taken + 1
            assert list(fast.lines) == slow.lines
            assert [*map(list, fast.columns.values())] == [*map(list, slow.columns.values())]
    assert n_taken > 100

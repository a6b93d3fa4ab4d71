import csv
import io

import numpy as np
import pytest

from markovx.io.rows import RowWriter


@pytest.mark.parametrize("digits", [1, 6, 10])
def test_numbers_are_written_as_python_formats_them(digits):
    rng = np.random.default_rng(0)
    floats = rng.normal(size=(5000, 3)) * 10.0 ** rng.integers(-12, 25, (5000, 3))
    floats[:2] = [[-np.inf, -np.finfo(float).max, 0], [1 - 1e-13, 1, 5e-324]]
    counts = rng.integers(2**63, size=5000) >> rng.integers(64, size=5000)
    RowWriter(file := io.BytesIO(), digits=digits).write(counts, floats)
    assert file.getvalue().decode().splitlines() == [
        ",".join([str(count), *(f"{x:.{digits}f}" for x in row)])
        for count, row in zip(counts, floats, strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((text, "'" + text) for text in ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "\t=1", " =1"]),
        *((text, text) for text in ['a,"b"\n', "a;=1", "é", "+", "-1.5e3", "x" * 100_000]),
        ((1, 2), "(1, 2)"),
        ("a\0", r"a\x00"),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_text_stays_text_in_a_spreadsheet(name, cell):
    RowWriter(file := io.BytesIO()).header(["first", name, "last"])
    assert list(csv.reader(io.StringIO(file.getvalue().decode()))) == [["first", cell, "last"]]


def test_bed_cells_are_never_quoted():
    RowWriter(file := io.BytesIO(), ".bed").header(["=a,b", "c\td"])
    assert file.getvalue() == b"=a,b\tc d\n"

import csv
import io
import random

import pytest

from markovx._core.errors import DataError, FormatError
from markovx.io.columns import NamedSymbols
from markovx.io.records import whole_records
from markovx.io.table import Table, table_batches
from markovx.io.values import Numbers, Symbols
from markovx.io.vocabulary import Vocabulary

ONE = Numbers(1)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("notes", [["plain"], ["plain", "", 'a "b",;|', "two\n\nlines"]])
def test_rows_survive_any_cut(write, records, block_size, separator, notes):
    rng = random.Random(0)
    expected = {
        f"s{n}": [[rng.choice([None, 1.5, -20]), t] for t in range(rng.choice([1, 2, 40]))]
        for n in range(20)
    }
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(["y", "note", "id", "x"])
    for key, steps in expected.items():
        writer.writerows([y, rng.choice(notes), key, x] for x, y in steps)
    batches = table_batches(write(file.getvalue()), Numbers(2), values=["x", "y"], by="id")
    assert records(batches) == expected


@pytest.mark.parametrize(
    "content",
    [
        "t,x\n1,1.5\n2,\n3,-2",
        'Report, 2024\n\n" T ", X \n1, "1.5"\n\n,\n2,NA\n3,-2,,\n,\n',
        "x\nt;x\n1;1,5\n2;\n3;-2\n",
        't,x\n1,"1,5"\n2,?\n3,-2\n',
        'x\n1,5\n""\n-2\n\n\n',
    ],
)
def test_forms_of_one_table(write, records, content):
    found = records(table_batches(write(content), ONE, values=["x"]))
    assert list(found.values()) == [[[1.5], [None], [-2]]]


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,2.5\n,\n3,4",
        "1,2.5\n,\n3,4",
        "Title;\na;b\n1;2,5\n;\n3;4",
        ",a,b\n0,1,2.5\n1,,\n2,3,4",
    ],
)
def test_without_names_every_column_is_a_value(write, records, content):
    found = records(table_batches(write(content), Numbers(2)))
    assert list(found.values()) == [[[1, 2.5], [None, None], [3, 4]]]


@pytest.mark.parametrize("values", [None, ["b", "a"]])
def test_features_are_matched_by_name(write, records, values):
    batches = table_batches(write("B,c,A\n1,2,3\n"), Numbers(2, ["a", "b"]), values=values)
    assert records(batches) == {"A,B": [[3, 1]]}


def test_symbols(write, records):
    batches = table_batches(write("id,roll\na,6\na ,\nb,1.0\n"), Symbols(range(1, 7)), by="ID")
    assert records(batches) == {"a": [5, None], "b": [0]}


ROWS = "id,x\n" + "a,1\n" * 50
X = {"values": ["x"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "line 1: the file holds no sequences"),
        ("id,x\n", X, "line 1: the file holds no sequences"),
        (ROWS, {}, "line 1: the model takes 1 .* 'id', 'x'; choose"),
        (ROWS, {"values": ["y"]}, "line 1: no column is named 'y'; the columns are 'id', 'x'"),
        ("x,x\n1,2\n", X, "line 1: 2 columns are named 'x'"),
        (ROWS + "b,1\na,1\n", {"by": "id"}, "line 53, column 'id': sequence 'a' comes back"),
        (ROWS + ",1\n", {"by": "id"}, "line 52, column 'id': the cell is empty"),
        (ROWS + "a,1,5\nb\n", X, "line 52: found 3 cell"),
        (ROWS + "a\n", X, "line 52: found 1 cell"),
        (ROWS + '"a,1\n' + "a,1\n" * 50, X, "line 52: a quote is never closed"),
        (ROWS + 'a,"1,234"\n', X, "line 52, column 'x': the comma in '1,234'"),
        (ROWS + "Total,50\n", X, "line 52: 'Total,50' looks like a row of totals"),
        ("t;x\n1;1,5\n2;1.234\n", X, "line 3, column 'x': at '1.234'"),
        ("x\n1\n" + "\n" * 200 + "2\n", {}, "line 3: .* write NA there"),
        ("0\n0.5\n", {}, "line 1: '0' may be a header or data"),
    ],
)
def test_errors_name_the_place(write, block_size, content, options, message):
    with pytest.raises(FormatError, match="data, " + message):
        list(table_batches(write(content), ONE, **options))


@pytest.mark.parametrize(
    ("expected", "values", "message"),
    [
        (ONE, ["x"], "line 5, column 'x': 'oops' is not a number"),
        (Symbols([1]), ["x"], "line 5, column 'x': 'oops' does not name"),
        (ONE, ["x", "id"], "the model takes 1 value"),
        (Numbers(1, ["y"]), ["x"], "are not the model's features 'y'"),
    ],
)
def test_data_that_does_not_suit_the_model(write, expected, values, message):
    with pytest.raises(DataError, match=message):
        list(table_batches(write('id,x\n"a\nb",1\n\nc,oops\n'), expected, values=values))


def test_earthquakes(data):
    (batch,) = table_batches(data / "hmm" / "earthquakes.csv", ONE, values=["Count"])
    assert (batch.keys, batch.values.shape, batch.values.sum()) == (["count"], (107, 1), 2072)


def test_one_decimal_mark_serves_all_columns(write):
    with pytest.raises(FormatError, match=r"line 2, column 'y': at '1\.200'"):
        list(table_batches(write("x;y\n0,5;1.200\n"), Numbers(2)))


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999"])
def test_an_infinite_cell_is_refused_at_its_place(write, cell):
    with pytest.raises(DataError, match=f"data, line 3, column 'x': '{cell}' is not finite"):
        list(table_batches(write(f"x\n1\n{cell}\n"), ONE))


def test_columns_are_read_in_one_pass_and_then_by_kind(write, block_size):
    rows = "".join(f'"a b";{n},5;{n % 2};{"x" if n == 40 else n}\n' for n in range(50))
    table = Table(write("id;Dose;arm;site\n" + rows), ["dose", "site"], ["arm", "absent"])
    assert ("arm" in table, "absent" in table) == (True, False)
    assert table.read_either("dose").tolist() == [n + 0.5 for n in range(50)]
    assert table.read_either("site").tolist()[39:41] == ["39", "x"]
    assert table.read("arm", Vocabulary()).tolist() == [0, 1] * 25
    assert table.locate(40, "site").endswith("data, line 42, column 'site'")


def test_a_long_sequence_of_names_is_gathered_whole(write, block_size):
    path = write("w\n" + "to\nbe\n" * 99)
    batches = table_batches(path, NamedSymbols([], is_open=True), values="w")
    assert [x.n_steps for x in whole_records(batches, "sequence", "data")] == [198]


@pytest.mark.parametrize(
    "content",
    [
        'word\tx\n"\t1\nhi\t2\n\n"\t3\n',
        'word\tx\n"Oh\t1\nhi\t2\n\nyou"\t3\n',
        'word,x\n",1\nhi,2\n\n",3\n',
        'x,word\n1,"\n2,hi\n\n3,"\n',
        'x\n"\n1\n\n"\n',
    ],
)
def test_quotes_that_are_data_swallow_no_rows(write, content):
    with pytest.raises(FormatError, match="line 2: a quote here closes only on line 5"):
        list(table_batches(write(content), Vocabulary(), values=["x"]))


@pytest.mark.parametrize("row", ["{0},{1}", "{1},{0}", "{1}"])
@pytest.mark.parametrize("symbols", [["a", " ", " a"], ["a", " ", "\n"]])
def test_a_space_may_be_a_symbol(write, records, row, symbols):
    cells = ["x", *(symbol.replace("\n", '"\n"') for symbol in symbols)]
    path = write("\n".join(row.format("t", cell) for cell in cells))
    assert records(table_batches(path, Symbols(symbols), values=["x"])) == {"x": [0, 1, 2]}


def test_accents_match_however_they_are_stored(write, records):
    path = write("e\u0301te\u0301\nE\u0301\ne\u0301\n")
    assert list(records(table_batches(path, Symbols("éÉ"), values=["été"])).values()) == [[1, 0]]


def test_a_joined_table_keeps_its_sequence_whole(write, records):
    path = write("\ufeffid,x\na,1\n\ufeffa,2\n")
    assert records(table_batches(path, ONE, by="id")) == {"a": [[1], [2]]}

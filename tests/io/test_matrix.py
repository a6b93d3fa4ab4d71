import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx

WEATHER = mx.examples.weather()


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "chain.csv").write_text(text)
        return mx.load(tmp_path / "chain.csv")

    return load


@pytest.mark.parametrize(
    "text",
    [
        "from,sunny,rainy\nsunny,0.9,0.1\nrainy,0.5,0.5",
        ";sunny;rainy\nsunny;0,9;0,1\nrainy;0,5;0,5",
        '"sunny","rainy"\n"sunny",0.9,0.1\n"rainy",0.5,0.5',
        ',sunny,rainy\nsunny,"0,9","0,1"\nrainy,"0,5","0,5"',
        "Weather, by day\n\n\tRainy \tsunny\nsunny\t10 %\t90%\nrainy\t50%\t50%\nSource: a diary",
        "Weather,,,\nExported,2024-01-31,,\n,sunny,rainy,Total\nsunny,90,10,100\nrainy,50,50,100",
        ",,,\n,from,sunny,rainy,\n,sunny,.9,.1,\n,rainy,.5,.5,\n,Total,1.4,.6,",
        "sunny,rainy\n0.9,0.1\n0.5,0.5",
        "sunny,0.9,0.1\nrainy,0.5,0.5",
        "       sunny rainy\nsunny  0.9   0.1\nrainy  0.5   0.5",
    ],
)
def test_a_matrix_as_people_save_it(load, text):
    chain = load(text)
    assert chain.states == WEATHER.states
    assert_allclose(chain.transitions, WEATHER.transitions)


@pytest.mark.parametrize(
    ("text", "states", "matrix"),
    [
        (",1,2\n2,0,1\n1,0.25,0.75", [2, 1], [[1, 0], [0.75, 0.25]]),
        (",0,1\n0,0,1\n1,1,0", [0, 1], [[0, 1], [1, 0]]),
        ("0,1\n0,1\n1,0", [0, 1], [[0, 1], [1, 0]]),
        ("0,1\n1,0", [0, 1], [[0, 1], [1, 0]]),
        (",0.5,0.5\n0.5,,0.5\n1,-,", [0, 1, 2], [[0, 0.5, 0.5], [0.5, 0, 0.5], [1, 0, 0]]),
        (",NA,EU\nEU,1,0\nNA,0,1", ["EU", "NA"], [[0, 1], [1, 0]]),
        (",part,total\npart,0,1\ntotal,0,1", ["part", "total"], [[0, 1], [0, 1]]),
        ("1", [0], [[1]]),
        ("from,a\na,1", ["a"], [[1]]),
    ],
)
def test_labels_that_look_like_something_else(load, text, states, matrix):
    assert load(text) == mx.MarkovChain(matrix, states=states)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        (",a,b\na,0.5,0.5\nb,0.5,x", "line 3, column 'b': 'x' is not a number"),
        (",a,b\na,0.5,0.5\nb,0.5,NA", "line 3, column 'b': 'NA'"),
        (",a,b\na,0.5,0.5\nc,0.5,0.5", "row 'c' has no column"),
        (",a,b\na,0.5,0.5\nb,1", "line 3: found 2 cell"),
        (",a,b\na,0.5,0.4\nb,0.5,0.5", "Row 'a' .* sums to 0.9"),
        (",a,b\na,0.9,0.5\nb,0.1,0.5", "transpose"),
        ("total", "'total' is not a number"),
        ("x,a,total\na,2,2\ntotal,x,1", "sums to 2"),
        ("1e308,1e308\n1e308,1e308", "sums to"),
        (",a,b\na,1,0\na,0,1", "'a' is given 2 times"),
        ("1,0,0,0\n1,0,0,0", "2 rows and"),
        ("1,0e-400\n1e-400,1", "line 2, column 1: '1e-400' is too small"),
        ("100%,-\n1.5E-400%,100%", "line 2, column 1: .* is too small"),
        ("a,b,state\n0.9,0.1,a\n0.5,0.5,b", "column 3: found labels"),
        ("from,to,p\na,a,.9\na,b,.1\nb,a,1", "column 2: found labels"),
        ("from,a,b\nunit,%,%\na,90,10\nb,50,50", "row of units"),
    ],
)
def test_faults_are_named(load, text, message):
    with pytest.raises(mx.FormatError, match=message):
        load(text)


def test_saving_keeps_everything_or_refuses(tmp_path):
    path = tmp_path / "chain.csv.gz"
    for chain in (WEATHER.replace(states=["a;1", 'b,"2"']), mx.examples.wright_fisher(9, 0.1)):
        mx.save(chain, path)
        assert mx.load(path) == chain
    for lossy in (WEATHER.replace(states="12"), WEATHER.replace(initial=[1, 0])):
        with pytest.raises(mx.ModelError, match=r"use \.json"):
            mx.save(lossy, path)


def test_courtois(data):
    exact = np.loadtxt(data / "chain/courtois_stationary.txt")
    assert_allclose(mx.load(data / "chain/courtois.csv").stationary(), exact, rtol=1e-14)


def test_credit_ratings(data):
    ratings = mx.load(data / "chain/credit_jlt.csv")
    assert ratings.hitting_time("D", start="AAA") == pytest.approx(80.095, abs=5e-4)
    assert ratings.distribution(5, start="BBB")[-1] == pytest.approx(0.044746, abs=5e-7)

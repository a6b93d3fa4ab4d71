from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import markovx as mx


def test_florence_is_fitted_and_sampled(markovx, data):
    ties = data / "mrf" / "florentine_marriage_edges.csv", "--value", "a", "--value", "b"
    nodes = "--nodes", data / "mrf" / "florentine_nodes.csv", "--node", "family"
    terms = "--term", "edges", "--term", "nodecov(wealth)"
    result = markovx("fit", "--kind", "ergm", *ties, *nodes, *terms, "-o", "m.json")
    assert "nodecov(wealth)     0.010546     0.00467" in result.out
    model = mx.load("m.json")
    assert_allclose(model.coefficients, [-2.594929, 0.010546], atol=5e-7)
    assert markovx("sample", "m.json", "-c", 3, "--seed", 0, "-o", "ties.csv").status == 0
    assert pd.read_csv("ties.csv").to_numpy().tolist() == [
        [number, model.nodes[i], model.nodes[j]]
        for number, network in enumerate(model.sample(count=3, rng=0))
        for i, j in network.ties
    ]
    assert markovx("fit", "ties.csv", "--kind", "ergm", *terms).status != 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b\nb,c\nb,a", "'a' and 'b' is on several rows"),
        ("a,\u00eb\ne\u0308,a", "is on several rows"),
        ("a,b\nc,c", "'c' is tied to itself"),
        ("a,b\nc,", "ties.csv, line 3, column 'target': the node has no name"),
    ],
)
def test_bad_lists_of_ties(markovx, rows, message):
    Path("ties.csv").write_text(f"source,target\n{rows}\n", encoding="utf-8")
    result = markovx("fit", "ties.csv", "--kind", "ergm", "--term", "edges")
    assert result.status != 0
    assert message in result.err


def test_nodes_without_a_tie_are_counted_or_asked_for(markovx):
    Path("ties.csv").write_text("source,target\na,b\nb,c\n")
    command = "fit", "ties.csv", "--kind", "ergm", "--term", "edges"
    assert "the ties name 3 nodes" in markovx(*command).err
    Path("nodes.csv").write_text("node\nd\nc\nb\na\n")
    result = markovx(*command, "--nodes", "nodes.csv")
    assert "-0.69315" in result.out
    assert not result.err
    Path("nodes.csv").write_text("node\nb\na\n")
    assert "line 3, column 'target': the node 'c'" in markovx(*command, "--nodes", "nodes.csv").err


def test_a_row_of_weight_zero_is_no_tie(markovx):
    command = "fit", "ties.csv", "--kind", "ergm", "--term", "edges"
    Path("ties.csv").write_text("source,target,Weight\na,b,1\nb,c,2.5\nc,d,0\nd,d,0\nd,c,0\n")
    result = markovx(*command)
    assert "-0.69315" in result.out  # two ties among six pairs
    assert "counts as one tie" in result.err
    Path("ties.csv").write_text("source,target,weight\na,b,1\nb,c,\n")
    assert "line 3, column 'weight': the weight is nan" in markovx(*command).err

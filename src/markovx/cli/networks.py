"""``markovx fit`` and ``markovx sample`` for random graph models, whose data is a list of ties."""

from __future__ import annotations

from itertools import repeat
from typing import Any, BinaryIO
from unicodedata import normalize

import click
import numpy as np

from markovx._core.errors import DataError
from markovx._core.names import Names
from markovx.chain.graphs import Mask
from markovx.cli.data import DataFile
from markovx.io.rows import RowWriter
from markovx.io.table import Table
from markovx.io.values import Numbers
from markovx.io.vocabulary import Vocabulary
from markovx.mrf.ergm.attributes import Attributes
from markovx.mrf.ergm.fitting import NetworkFit
from markovx.mrf.ergm.model import ERGM, TIME_LIMIT
from markovx.mrf.ergm.network import Network, refuse_loops
from markovx.mrf.ergm.terms import attributes_in


def fit_options(command: Any) -> Any:
    """Add the options that only ``--kind ergm`` takes."""
    for option in [
        click.option("--time-limit", type=float, help=f"In seconds.  [default: {TIME_LIMIT:g}]"),
        click.option("--pseudolikelihood", is_flag=True, default=None, help="Do not simulate."),
        click.option("--node", metavar="COLUMN", help="Its column of names.  [default: node]"),
        click.option("--nodes", metavar="FILE", help="A CSV table of all nodes, with attributes."),
        click.option("--term", multiple=True, help="Of an ERGM, such as edges or 'gwesp(0.5)'."),
    ]:
        command = option(command)
    return command


def fit(
    data: DataFile,
    *,
    term: tuple[str, ...] = (),
    nodes: str | None = None,
    node: str = "node",
    pseudolikelihood: bool = False,
    time_limit: float = TIME_LIMIT,
    seed: int | None = None,
) -> NetworkFit:
    """Return the model of the graph that has a tie on each row of the data."""
    if not term or len(data.values) not in (0, 2) or data.by is not None:
        raise click.UsageError(
            "An ERGM needs each --term, and takes no --by. If the columns of a tie's ends are not "
            "source and target, give --value for each."
        )
    columns = data.values or ("source", "target")
    table = data.table(columns, optional=["weight"])
    pairs = zip(*(_names(table, column) for column in columns), strict=True)
    ends = [end for pair in pairs for end in pair]
    wanted, attributes = attributes_in(term), Attributes()
    if nodes is None:
        if wanted:
            raise click.UsageError(f"Give --nodes, a table with the column {next(iter(wanted))}.")
        listed = list(dict.fromkeys(ends))
        click.echo(
            f"markovx: the ties name {len(listed):,} nodes. If there are others, with no tie, the "
            "fit is wrong without them: list all nodes with --nodes.",
            err=True,
        )
    else:
        people = Table(nodes, [node, *wanted])
        listed = _names(people, node)
        for name, is_number in wanted.items():
            values = people.read(name, Numbers(1) if is_number else Vocabulary())
            attributes[name] = tuple(values.tolist())
    names = Names(listed, len(listed), "node")
    ties = np.fromiter(map(names.positions.get, ends, repeat(-1)), np.int32).reshape(-1, 2)
    for row, side in np.argwhere(ties < 0)[:1]:
        raise DataError(
            f"{table.locate(row, columns[side])}: the node {ends[2 * row + side]!r} is not in the "
            f"column {node!r} of {nodes}; list every node there"
        )
    if "weight" in table and "weight" not in columns:
        ties = ties[_are_ties(table)]
    refuse_loops(ties, names)
    network = Network._of(names, ties, attributes)
    for i, j in network.ties[1:][~np.diff(network.ties, axis=0).any(axis=1)][:1]:
        raise DataError(
            f"The tie between {listed[i]!r} and {listed[j]!r} is on several rows. "
            "Ties are undirected: list each once."
        )
    method = "pseudolikelihood" if pseudolikelihood else "likelihood"
    return ERGM.fit(network, term, method=method, time_limit=time_limit, rng=seed)


def write_graphs(file: BinaryIO, model: ERGM, count: int, seed: int | None, ending: str) -> None:
    """Write a row for each tie of `count` random graphs."""
    networks, writer = model.sample(count=count, rng=seed), RowWriter(file, ending)
    assert isinstance(networks, list)
    labels = writer.labels(model.nodes)
    writer.header(["graph", "source", "target"])
    for number, network in enumerate(networks):
        writer.write(np.full(len(network.ties), number), *map(labels.at, network.ties.T))


def _are_ties(table: Table) -> Mask:
    """Return which rows have a weight above 0."""
    weights = table.read("weight", Numbers(1))
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise DataError(
            f"{table.locate(row, 'weight')}: the weight is {weights[row]:g}, and unobserved or "
            "negative ties are not modelled; write 1 for a tie, or 0 for none"
        )
    if not np.isin(weights, (0, 1)).all():
        click.echo("markovx: an ERGM has no weights, so each above 0 counts as one tie.", err=True)
    return weights > 0


def _names(table: Table, column: str) -> list[str]:
    """Read names as text, since one column may have only numbers where another has words too."""
    names = table.read(column, Vocabulary())
    for row in np.flatnonzero(np.ma.getmaskarray(names))[:1]:
        raise DataError(
            f"{table.locate(row, column)}: the node has no name; give it one other than NA, NaN or "
            "?, which mean a missing value"
        )
    # macOS may store accents apart.
    return [normalize("NFC", str(name)) for name in names.tolist()]

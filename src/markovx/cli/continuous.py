"""``markovx fit`` and ``markovx sample`` for chains in continuous time."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any, BinaryIO

import click
import numpy as np

from markovx._core.errors import DataError
from markovx._core.progress import progress
from markovx.cli.data import DataFile, reading_states
from markovx.cli.simulation import BLOCK_VALUES
from markovx.ctmc.birth_death import BirthDeath
from markovx.ctmc.estimates import Estimate, RateFit
from markovx.ctmc.generator import Move
from markovx.ctmc.model import CTMC
from markovx.io.rows import RowWriter, exact
from markovx.io.values import Numbers
from markovx.io.vocabulary import Vocabulary

_OPTIONS = [
    click.option("--time", metavar="COLUMN", help="The CSV column of times.  [default: time]"),
    click.option(
        "--move",
        nargs=2,
        multiple=True,
        metavar="FROM TO",
        help="A possible direct move. With these, a CTMC's rows are visits, not jumps.",
    ),
    click.option(
        "--exact-entry", multiple=True, metavar="STATE", help="Its time of entry is exact."
    ),
    click.option("--no-exact-entry", is_flag=True, default=None, help="No such time is exact."),
    click.option("--covariate", multiple=True, metavar="COLUMN", help="It acts on every rate."),
]


def fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `fit` to a command."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def fit(
    data: DataFile,
    *,
    time: str = "time",
    move: tuple[tuple[str, str], ...] = (),
    exact_entry: tuple[str, ...] = (),
    no_exact_entry: bool = False,
    absorbing: tuple[str, ...] = (),
    covariate: tuple[str, ...] = (),
) -> RateFit:
    """Return the fit that the command's options ask for."""
    if len(data.values) > 1 or (exact_entry and no_exact_entry):
        raise click.UsageError("Give one --value, and not both --exact-entry and --no-exact-entry.")
    if (exact_entry or no_exact_entry) and not move:
        raise click.UsageError("Exact entry applies to visits; list the moves with --move.")
    if absorbing and move:
        raise click.UsageError(
            "With --move, a state absorbs if no move leaves it; drop --absorbing."
        )
    state = data.values[0] if data.values else "state"
    table = data.table([*covariate, *filter(None, [data.by]), state, time])
    columns = {name: table.read_either(name) for name in covariate}
    if data.by:
        columns[data.by] = table.read(data.by, Vocabulary())
    with reading_states() as states:
        columns[state] = table.read(state, states)
    columns[time] = table.read(time, Numbers(1))
    options: dict[str, Any] = {"by": data.by, "time": time, "state": state, "covariates": covariate}
    are_numbers = columns[state].dtype.kind in "iu"

    def name(word: str) -> Hashable:
        return int(word) if are_numbers and word.removeprefix("-").isdecimal() else word

    try:
        if not move:
            return CTMC.fit(columns, absorbing=[*map(name, absorbing)], **options)
        moves = [(name(source), name(target)) for source, target in move]
        sources = {source for source, _ in moves}
        if not (exact_entry or no_exact_entry) and any(end not in sources for _, end in moves):
            raise click.UsageError(
                "A state absorbs. Pass --exact-entry STATE if its time of entry is known, as for "
                "deaths, or else --no-exact-entry."
            )
        return CTMC.fit_panel(
            columns, moves=moves, exact_entry=[*map(name, exact_entry)], **options
        )
    except DataError as error:
        message = str(error).replace("absorbing=", "--absorbing").replace("by=.", "--by.")
        if row := re.search(r"(?:^Row|\brows) (\d+)", message):
            message += f" (Row {row[1]} is {table.locate(int(row[1]))}.)"
        raise DataError(message) from None


def describe(found: RateFit) -> Iterator[str]:
    """Yield a line for each rate and each hazard ratio, with its 95% interval."""

    def lines(title: str, estimates: dict[Move, Estimate]) -> Iterator[str]:
        for (source, target), (value, lower, upper) in estimates.items():
            yield f"{title} {source} > {target}: {value:.6g} ({lower:.4g} to {upper:.4g})"

    yield from lines("rate", found.estimates())
    for term, ratios in found.hazard_ratios().items():
        yield from lines(f"hazard ratio of {term},", ratios)


def write_paths(
    file: BinaryIO,
    model: CTMC | BirthDeath,
    duration: float,
    count: int,
    seed: int | None,
    ending: str,
) -> None:
    """Simulate paths a few at a time, and write a row for each state that is entered."""
    writer, rng, first, height = RowWriter(file, ending), np.random.default_rng(seed), 0, 1
    numbered = model.replace(states=None) if isinstance(model, CTMC) else model
    spell = writer.labels(model.states).at if isinstance(model, CTMC) else exact
    with progress(count, "Sampling", " paths") as advance:
        while first < count:
            paths = numbered.sample(duration, count=min(height, count - first), rng=rng)
            if not first:
                writer.header(["path", "time", "state"])
            table = paths.columns()
            for start in range(0, len(table["time"]), BLOCK_VALUES):
                path, time, state = (x[start : start + BLOCK_VALUES] for x in table.values())
                writer.write(first + path, exact(time), spell(state))
            advance(len(paths))
            first += len(paths)
            height = max(min(16 * height, BLOCK_VALUES * len(paths) // len(table["time"])), 1)

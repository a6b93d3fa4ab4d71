"""``markovx sample``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click
import numpy as np

from markovx._core.errors import ModelError
from markovx._core.options import options
from markovx._core.progress import progress
from markovx.chain.inhomogeneous import InhomogeneousChain
from markovx.chain.model import MarkovChain
from markovx.chain.ngram import NGram
from markovx.cli import nested, sample_chain, sample_hmm
from markovx.cli.continuous import write_paths
from markovx.cli.data import FORMATS
from markovx.cli.networks import write_graphs
from markovx.cli.shared import (
    open_output,
    output_option,
    refuse_to_replace,
    seed_option,
    table_ending,
    threads_option,
)
from markovx.cli.simulation import WRITERS, Simulation
from markovx.ctmc.birth_death import BirthDeath, RandomWalk
from markovx.ctmc.model import CTMC
from markovx.hierarchy.hhmm.model import HHMM
from markovx.hierarchy.hsmm.model import HSMM
from markovx.hierarchy.infinite.model import InfiniteHHMM
from markovx.hmm.model import HMM
from markovx.io.files import ending, load
from markovx.mrf.ergm.model import ERGM

# What simulates each kind of model, given (model, length, count, rng).
KINDS: dict[type, Callable[[Any, int, int, np.random.Generator], Simulation]] = {
    HMM: sample_hmm.simulate,
    HHMM: nested.simulate,
    HSMM: sample_hmm.simulate,
    InfiniteHHMM: nested.simulate,
    InhomogeneousChain: sample_chain.chain,
    MarkovChain: sample_chain.chain,
    NGram: sample_chain.ngram,
    RandomWalk: sample_chain.random_walk,
}


@click.command("sample")
@click.argument("model_path", metavar="MODEL")
@click.option("-l", "--length", type=click.IntRange(min=1), help="Steps in each sequence.")
@click.option(
    "--duration", type=float, metavar="T", help="Instead, the time in each path of a CTMC."
)
@click.option("-c", "--count", type=click.IntRange(min=1), default=1, help="[default: 1]")
@output_option
@click.option(
    "--format",
    "data_format",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    help="Only csv has the hidden states.  [default: by the output's ending, or else lines]",
)
@seed_option
@threads_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
def command(
    model_path: str,
    length: int | None,
    duration: float | None,
    count: int,
    output: str,
    data_format: str | None,
    seed: int | None,
    quiet: bool,
) -> None:
    """Simulate sequences from the model in a .json, .npz or .csv file.

    The other subcommands read the output back: CSV with --by sequence --value value.
    """
    refuse_to_replace(output, model_path)
    model = load(model_path)
    if isinstance(model, CTMC | BirthDeath):
        if duration is None or length is not None or data_format not in (None, "csv"):
            raise click.UsageError("A CTMC takes --duration instead of --length, and writes CSV.")
        with (
            open_output(output) as file,
            options(progress=False if quiet or file.isatty() else None),
        ):
            write_paths(file, model, duration, count, seed, table_ending(output))
        return
    if isinstance(model, ERGM):
        if (length, duration) != (None, None) or data_format not in (None, "csv"):
            raise click.UsageError("An ERGM takes no --length or --duration, and writes CSV.")
        with open_output(output) as file, options(progress=False if quiet else None):
            write_graphs(file, model, count, seed, table_ending(output))
        return
    if type(model) not in KINDS:
        raise ModelError(
            f"{model_path} holds {type(model).__name__}, but this command takes "
            f"{' or '.join(kind.__name__ for kind in [*KINDS, CTMC, BirthDeath, ERGM])}"
        )
    if length is None or duration is not None:
        raise click.UsageError("Give the number of steps with --length; --duration is for a CTMC.")
    simulation = KINDS[type(model)](model, length, count, np.random.default_rng(seed))
    make_writer = WRITERS[data_format or FORMATS.get(ending(output), "lines")]
    with (
        open_output(output) as file,
        options(progress=False if quiet or file.isatty() else None),
        progress(length * count, "Sampling", " steps") as advance,
    ):
        writer = make_writer(file, simulation, table_ending(output))
        for block in simulation.blocks:
            writer.write(block)
            advance(block.n_steps)

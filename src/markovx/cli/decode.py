"""``markovx decode``."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any, TypeVar, cast

import click
import numpy as np

from markovx._core.options import options
from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx.cli import nested, reports
from markovx.cli.data import DataFile, by_option, format_option, value_option
from markovx.cli.readers import reader_of
from markovx.cli.shared import (
    load_model,
    open_output,
    output_option,
    refuse_to_replace,
    table_ending,
    threads_option,
)
from markovx.hierarchy.hhmm.model import HHMM
from markovx.hierarchy.hsmm import inference
from markovx.hierarchy.hsmm.blocks import VisitBlocks
from markovx.hierarchy.hsmm.model import HSMM
from markovx.hierarchy.infinite.model import InfiniteHHMM
from markovx.hmm.blocks import Blocks
from markovx.hmm.forward_backward import log_likelihood
from markovx.hmm.model import HMM
from markovx.hmm.viterbi import best_log_prob
from markovx.io.records import Records
from markovx.io.rows import Labels, RowWriter
from markovx.io.values import Numbers, Symbols

Hidden = TypeVar("Hidden", bound=HMM | HSMM)

_SKIP_IT = "Pass --skip-impossible to go on without it."


@click.command("decode")
@click.argument("model_path", metavar="MODEL")
@click.argument("data_path", metavar="DATA")
@click.option(
    "-w",
    "--write",
    "report",
    type=click.Choice(["segments", "states", "posteriors", "scores"]),
    help="What to write.  [default: segments, as BED, for FASTA; otherwise states]",
)
@output_option
@format_option
@value_option
@by_option
@click.option("--skip-impossible", is_flag=True, help="Leave out sequences of probability 0.")
@click.option("--level", type=click.IntRange(min=0), help="Of an HHMM, from 0.  [default: all]")
@click.option("--digits", type=click.IntRange(1, 15), default=6, help="Decimals.  [default: 6]")
@threads_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar and no summary.")
def command(
    model_path: str,
    data_path: str,
    report: str | None,
    output: str,
    data_format: str | None,
    values: tuple[str, ...],
    by: str | None,
    skip_impossible: bool,
    level: int | None,
    digits: int,
    quiet: bool,
) -> None:
    """Find the hidden states of each sequence in a file.

    MODEL is an HMM, HSMM, HHMM or InfiniteHHMM in a .json or .npz file. DATA is FASTA, CSV, or
    text with a sequence on each line; it may be gzipped, and - is standard input. Steps count
    from 0.
    """
    refuse_to_replace(output, model_path, data_path)
    data = DataFile(data_path, data_format, values, by)
    loaded: Any = load_model(model_path, HMM, HSMM, HHMM, InfiniteHHMM)
    if level is not None and level >= (depth := getattr(loaded, "depth", 0)):
        raise click.UsageError(f"--level is {level}, but {model_path} has {depth or 'no'} levels.")
    model, expected = (
        nested.as_read(loaded) if isinstance(loaded, nested.Nested) else as_read(loaded)
    )
    report = report or ("segments" if data.format == "fasta" else "states")
    is_bed = report == "segments" and data.format == "fasta"
    summary = _Summary(
        "log-likelihood" if report in ("posteriors", "scores") else "Viterbi log probability"
    )

    with (
        open_output(output) as file,
        options(progress=False if quiet or file.isatty() else None),
        progress(None, "Decoding", " steps") as advance,
    ):
        stream = data.records(expected)
        first = next(stream)  # so that a file that cannot be read leaves no header behind
        writer = RowWriter(file, ".bed" if is_bed else table_ending(output), digits=digits)
        if isinstance(model, nested.Nested):
            advice = None if skip_impossible else _SKIP_IT
            decoder = nested.Decoder(model, report, level, writer, advice)
            header, write = decoder.header, decoder.write
        else:
            header, states = reports.header(report, model.states), writer.labels(model.states)
            write = partial(_write, report, model, writer, states, skip_impossible)
        if not is_bed:
            writer.header(header)
        for records in chain([first], stream):
            summary.add(records, write(records))
            advance(records.n_steps)
    for line in summary.lines(digits, quiet):
        click.echo(line, err=True)


def as_read(model: Hidden) -> tuple[Hidden, Symbols | Numbers]:
    """Return the model that takes what the readers give, and what they should look for."""
    emissions, reader = reader_of(model.emissions)
    if emissions is model.emissions:
        return model, reader
    return cast(Hidden, model.replace(emissions=emissions)), reader


def _write(
    report: str, model: HMM | HSMM, writer: RowWriter, states: Labels, skip: bool, records: Records
) -> Floats:
    """Write the rows of some records, and return their log probabilities."""
    keys = writer.labels(records.keys)
    if report == "scores":
        totals, best = _scores(model, records)
        writer.write(keys.at(np.arange(len(totals))), records.lengths, totals, best)
        return totals
    make = partial(Blocks, model._engine) if isinstance(model, HMM) else partial(VisitBlocks, model)
    blocks = make(
        records,
        best=report != "posteriors",
        on_impossible="mask" if skip else "raise",
        advice=_SKIP_IT,
    )
    write = reports.write_segments if report == "segments" else reports.write_steps
    write(writer, blocks, keys, states)
    return blocks.totals()


def _scores(model: HMM | HSMM, records: Records) -> tuple[Floats, Floats]:
    """Return the log-likelihoods, and the best paths' log probabilities."""
    if isinstance(model, HMM):
        return log_likelihood(model._engine, records), best_log_prob(model._engine, records)
    totals = model._solve(inference.log_likelihood, records)
    return totals, model._by_step(inference.decode, records, "mask")[1]


class _Summary:
    """Counts what was decoded, and adds up the log probabilities."""

    def __init__(self, measure: str) -> None:
        self._measure, self._total = measure, 0.0
        self._n_sequences = self._n_steps = self._n_impossible = 0
        self._first_impossible = ""

    def add(self, records: Records, totals: Floats) -> None:
        possible = totals > -np.inf
        if not self._n_impossible and not possible.all():
            self._first_impossible = records.name(int(possible.argmin()))
        self._n_impossible += int((~possible).sum())
        self._n_sequences += int(possible.sum())
        self._n_steps += int(records.lengths[possible].sum())
        self._total += float(totals[possible].sum())

    def lines(self, digits: int, quiet: bool) -> Iterable[str]:
        if self._n_impossible:
            yield f"impossible sequences: {self._n_impossible:,}, from {self._first_impossible}"
        if not quiet:
            yield (
                f"sequences: {self._n_sequences:,}; steps: {self._n_steps:,}; "
                f"{self._measure}: {self._total:.{digits}f}"
            )

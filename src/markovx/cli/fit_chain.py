"""``markovx fit`` for Markov chains and n-gram models."""

from __future__ import annotations

import re
from typing import Any

import click

from markovx._core.fit import Fit
from markovx.chain.fitting import Unset
from markovx.chain.model import MarkovChain
from markovx.chain.ngram import KNESER_NEY, NGram
from markovx.cli.data import DataFile, reading_states
from markovx.io.vocabulary import Vocabulary


def chain(
    data: DataFile,
    *,
    absorbing: tuple[str, ...] = (),
    end: str | None = None,
    still_going: bool = False,
    smoothing: float = 0.0,
) -> Fit[MarkovChain]:
    """Return the chain of the moves in the data."""
    if end is not None and still_going:
        raise click.UsageError("Give --end or --still-going, not both.")
    with reading_states() as states:
        x = data.read(states)
    are_numbers = x.values.dtype.kind == "i"

    def name(word: str) -> Any:
        return int(word) if are_numbers and word.lstrip("-").isdecimal() else word

    ending = None if still_going else Unset.UNSET if end is None else name(end)
    try:
        return MarkovChain.fit(x, absorbing=map(name, absorbing), end=ending, smoothing=smoothing)
    except ValueError as error:
        raise type(error)(_as_options(str(error))) from None


def ngram(
    data: DataFile,
    *,
    memory: int = 2,
    smoothing: float | None = None,
    kneser_ney: bool = False,
    no_boundaries: bool = False,
) -> Fit[NGram]:
    """Return the n-gram model of the data."""
    if kneser_ney and smoothing is not None:
        raise click.UsageError("Give --smoothing or --kneser-ney, not both.")
    return NGram.fit(
        data.read(Vocabulary()),
        memory=memory,
        smoothing=KNESER_NEY if kneser_ney else smoothing,
        boundaries=not no_boundaries,
    )


def _as_options(message: str) -> str:
    """Spell the arguments that an error suggests as the command's options."""
    message = re.sub(r"absorbing=\[(.*)\] if", r"--absorbing \1 if", message)
    return re.sub(r"(end|smoothing)= ?", r"--\1 ", message.replace("end=None", "--still-going"))

"""``markovx analyze``."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import click
import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats
from markovx.chain.base import FiniteChain
from markovx.chain.evolution import MAX_SQUARED
from markovx.chain.model import MarkovChain
from markovx.cli.shared import threads_option
from markovx.ctmc.birth_death import BirthDeath, RandomWalk
from markovx.hmm.model import HMM
from markovx.io.files import load


@click.command("analyze")
@click.argument("path", metavar="MODEL")
@click.option("--epsilon", type=float, default=0.25, help="For the mixing time.  [default: 0.25]")
@click.option("--digits", type=click.IntRange(1, 17), default=6, help="Significant.  [default: 6]")
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, help="Items in each list.  [default: 20]"
)
@threads_option
def command(path: str, epsilon: float, digits: int, limit: int) -> None:
    """Show a chain's classes, stationary distributions, absorption and mixing time.

    MODEL is a matrix in a .csv file, or a chain or an HMM in a .json or .npz file.
    """
    model = load(path)
    chain = model.chain if isinstance(model, HMM) else model
    if isinstance(chain, BirthDeath | RandomWalk):
        lines = _verdicts(chain, digits, limit)
    elif isinstance(chain, FiniteChain):
        lines = _Report(chain, digits, limit).lines(epsilon)
    else:
        raise click.ClickException(f"{path} holds {type(model).__name__}, which is not a chain")
    for line in lines:
        click.echo(line)


def _verdicts(chain: BirthDeath | RandomWalk, digits: int, limit: int) -> Iterator[str]:
    yield f"States: 0, 1, 2, ...; {chain.recurrence}"
    if isinstance(chain, BirthDeath):
        yield f"Explodes: {'yes' if chain.explodes else 'no'}"
    try:
        law = chain.stationary(tolerance=10.0 ** -(digits + 1))
    except ModelError as error:
        yield f"\n{error}"
    else:
        yield "\nStationary distribution"
        yield f"  {_shares(range(len(law)), law, digits, limit)}"


class _Report:
    def __init__(self, chain: FiniteChain, digits: int, limit: int) -> None:
        self._chain, self._digits, self._limit = chain, digits, limit

    def lines(self, epsilon: float) -> Iterator[str]:
        chain = self._chain
        closed = [found.states for found in chain.classes if found.recurrent]
        yield f"States: {chain.n_states:,}; classes: {len(chain.classes):,}"
        yield from self._listed(chain.classes, self._class)
        yield f"\nStationary distribution{'s, one for each closed class' * (len(closed) > 1)}"
        yield from self._listed(closed, self._stationary)
        if len(closed) < len(chain.classes):
            yield "\nAbsorption"
            yield from self._absorption()
        if isinstance(chain, MarkovChain):
            yield f"\nMixing time (epsilon {epsilon:g}): {_mixing(chain, len(closed), epsilon)}"

    def _class(self, found: Any) -> str:
        period = f", period {found.period}" if found.period else ""
        return (
            f"{'recurrent' if found.recurrent else 'transient'}{period}: {self._set(found.states)}"
        )

    def _stationary(self, states: Sequence[Hashable]) -> str:
        mass = self._chain._within_classes[[self._chain.index(state) for state in states]]
        return _shares(states, mass, self._digits, self._limit)

    def _absorption(self) -> Iterator[str]:
        found = self._chain.absorption()
        ends = [self._set(end) if isinstance(end, tuple) else end for end in found.absorbing]

        def line(i: int) -> str:
            time, spread = found.time[i], np.sqrt(found.time_variance[i])
            shares = _shares(ends, found.probabilities[i], self._digits, self._limit)
            return (
                f"from {found.transient[i]}: time {time:.{self._digits}g} "
                f"(sd {spread:.{self._digits}g}); ends in {shares}"
            )

        return self._listed(range(len(found.transient)), line)

    def _set(self, states: Sequence[Hashable]) -> str:
        shown = [*map(str, states[: self._limit]), *_rest(states, self._limit)]
        return f"{{{', '.join(shown)}}}"

    def _listed(self, items: Sequence[Any], line: Callable[[Any], str]) -> Iterator[str]:
        shown = [*map(line, items[: self._limit]), *_rest(items, self._limit)]
        return (f"  {text}" for text in shown)


def _shares(names: Sequence[Hashable], shares: Floats, digits: int, limit: int) -> str:
    """List the largest shares, in the order of the names."""
    shown = np.sort(np.argsort(-shares, kind="stable")[:limit]).tolist()
    items = [f"{names[i]} = {shares[i]:.{digits}g}" for i in shown]
    return ", ".join(items + _rest(names, limit, "smaller"))


def _rest(items: Sequence[Any], limit: int, word: str = "more") -> list[str]:
    return [f"and {len(items) - limit:,} {word}"] * (len(items) > limit)


def _mixing(chain: MarkovChain, n_closed: int, epsilon: float) -> str:
    if n_closed > 1:
        return "never, since the chain has several closed classes"
    if chain.period > 1:
        return "never, since the chain is periodic"
    if chain.n_states > MAX_SQUARED:
        return f"left out past {MAX_SQUARED:,} states; in Python, use mixing_time(start=...)"
    return f"{chain.mixing_time(epsilon=epsilon):,} step(s)"

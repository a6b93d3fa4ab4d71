"""``markovx demo``."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

import click
import numpy as np

from markovx._core.options import build_info
from markovx.cli.shared import threads_option
from markovx.examples import casino
from markovx.hmm.model import HMM
from markovx.reference import hmm as reference

_LINE, _N_LINES = 70, 3
_GAMES, _ROLLS = 2000, 1000
_REFERENCE_GAMES = 20


@click.command("demo")
@click.option("--seed", type=click.IntRange(min=0), default=1, help="Roll other dice.")
@threads_option
def command(seed: int) -> None:
    """Decode rolls of a fair and a loaded die, and time it."""
    model, rng = casino(), np.random.default_rng(seed)
    _show_game(model, rng)
    _show_speed(model, rng)


def _show_game(model: HMM, rng: np.random.Generator) -> None:
    game = model.sample(_LINE * _N_LINES, rng=rng)
    decoded = model.viterbi(game.observations).path
    click.echo("A casino switches between a fair die (.) and one loaded towards six (L).")
    click.echo("The Viterbi algorithm sees only the rolls.\n")
    rows = {
        "rolls": game.observations,
        "true": np.where(game.states == "loaded", "L", "."),
        "decoded": np.where(decoded == "loaded", "L", "."),
    }
    for start in range(0, len(decoded), _LINE):
        for name, row in rows.items():
            click.echo(f"{name:<9}{''.join(row[start : start + _LINE])}")
        click.echo()


def _show_speed(model: HMM, rng: np.random.Generator) -> None:
    sample = model.sample(_ROLLS, count=_GAMES, rng=rng)
    games = sample.observations
    right = np.mean(model.viterbi(games).path == sample.states)
    click.echo(f"Over {games.size:,} more rolls, it names the right die for {right:.0%}.\n")
    few = [model.emissions.log_emissions(game) for game in games[:_REFERENCE_GAMES]]
    initial, transitions = model.initial, np.asarray(model.transitions)
    fast = games.size / _least_time(lambda: model.viterbi(games))
    seconds = _least_time(lambda: [reference.viterbi(initial, transitions, x) for x in few])
    slow = _REFERENCE_GAMES * _ROLLS / seconds
    build = build_info()
    click.echo(f"Rolls decoded a second, in games of {_ROLLS:,} rolls:")
    click.echo(f"  markovx           {fast:>15,.0f}  {build['isa']}, {build['threads']} thread(s)")
    click.echo(f"  markovx.reference {slow:>15,.0f}  pure Python, {fast / slow:,.0f} times slower")


def _least_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)

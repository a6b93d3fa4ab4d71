"""``markovx solve``."""

from __future__ import annotations

import warnings
from typing import Any

import click
import numpy as np

from markovx._core.errors import ConvergenceWarning
from markovx.cli.shared import load_model, open_output, output_option, threads_option
from markovx.io.rows import RowWriter
from markovx.mdp.discounted import METHODS
from markovx.mdp.model import MDP

_NOT_CONVERGED = 3


@click.command("solve")
@click.argument("model", type=click.Path(dir_okay=False))
@click.option("--method", metavar="NAME", help=f"One of {', '.join(METHODS)}.  [default: auto]")
@click.option("--tolerance", type=float, help="The greatest error in a value.  [default: 1e-6]")
@click.option("--discount", type=float, help="Use this discount instead of the model's.")
@click.option("--digits", type=click.IntRange(1, 15), default=6, help="Decimals.  [default: 6]")
@click.option("-q", "--quiet", is_flag=True, help="Leave out the summary on standard error.")
@output_option
@threads_option
def command(
    model: str, discount: float | None, digits: int, quiet: bool, output: str, **settings: Any
) -> int:
    """Find the best policy of the decision process in MODEL.

    Writes CSV with each state's action and value. The exit status is 3 if the tolerance is missed.
    """
    mdp = load_model(model, MDP)
    if discount is not None:
        mdp = mdp.replace(discount=discount)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        solution = mdp.solve(**{name: x for name, x in settings.items() if x is not None})
    with open_output(output) as file:
        writer = RowWriter(file, digits=digits)
        writer.header(["state", "action", "value"])
        states = writer.labels(mdp.states).at(np.arange(mdp.n_states))
        writer.write(states, writer.labels(mdp.actions).at(solution.indices), solution.values)
    for warning in caught:
        click.echo(f"markovx: {warning.message}", err=True)
    if not quiet:
        click.echo(
            f"states: {mdp.n_states:,}; actions: {mdp.n_actions:,}; "
            f"error bound: {solution.error_bound:.1e}",
            err=True,
        )
    return 0 if solution.converged else _NOT_CONVERGED

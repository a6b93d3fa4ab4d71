"""``markovx solve``."""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from markovx.cli.shared import (
    advising_flags,
    load_model,
    open_output,
    output_option,
    refuse_to_replace,
    seed_option,
    table_ending,
    threads_option,
)
from markovx.cli.solve_pomdp import solve_pomdp
from markovx.io.rows import RowWriter
from markovx.mdp.discounted import METHODS
from markovx.mdp.hierarchy import OptionsMDP
from markovx.mdp.model import MDP
from markovx.pomdp.model import POMDP
from markovx.pomdp.solvers import METHODS as POMDP_METHODS

_NOT_CONVERGED = 3


@click.command("solve")
@click.argument("model", type=click.Path(dir_okay=False))
@click.option(
    "--method",
    metavar="NAME",
    help=f"For an MDP: {', '.join(METHODS)}. For a POMDP: {', '.join(POMDP_METHODS)}.  "
    "[default: the first]",
)
@click.option(
    "--tolerance",
    type=float,
    help="The greatest error in a value.  [default: 1e-6, or 1e-3 for a POMDP]",
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="For a POMDP.  [default: 60]")
@click.option("--memory-limit", type=float, metavar="BYTES", help="For a POMDP, such as 2e9.")
@click.option("--horizon", type=int, help="For a POMDP: the number of steps.  [default: no end]")
@seed_option
@click.option("--discount", type=float, help="Use this discount instead of the model's.")
@click.option("--digits", type=click.IntRange(1, 15), default=6, help="Decimals.  [default: 6]")
@click.option("-q", "--quiet", is_flag=True, help="Leave out the summary on standard error.")
@output_option
@threads_option
def command(
    model: str, discount: float | None, digits: int, quiet: bool, output: str, **settings: Any
) -> int:
    """Find the best policy of the decision process in MODEL.

    For an MDP, with options or without, writes CSV with each state's action and value. For a POMDP,
    writes the first action and bounds on the value, and saves the policy if --output ends in
    .alpha, .pg, .policy, .json or .npz. The exit status is 3 if the tolerance is missed.
    """
    refuse_to_replace(output, model)
    process: Any = load_model(model, MDP, OptionsMDP, POMDP)
    if discount is not None and isinstance(process, OptionsMDP):
        process = process.replace(mdp=process.mdp.replace(discount=discount))
    elif discount is not None:
        process = process.replace(discount=discount)
    settings["rng"] = settings.pop("seed")
    given = {name: x for name, x in settings.items() if x is not None}
    if isinstance(process, POMDP):
        summary, converged = solve_pomdp(process, output, digits, **given)
    else:
        summary, converged = _solve_mdp(process, output, digits, **given)
    if not quiet:
        click.echo(summary, err=True)
    return 0 if converged else _NOT_CONVERGED


def _solve_mdp(
    mdp: MDP | OptionsMDP, output: str, digits: int, **settings: Any
) -> tuple[str, bool]:
    if settings.keys() - {"method", "tolerance"}:
        raise click.UsageError(
            "--time-limit, --memory-limit, --horizon and --seed are for a POMDP; leave them out."
        )
    with advising_flags():
        solution = mdp.solve(**settings)
    with open_output(output) as file:
        writer = RowWriter(file, table_ending(output), digits=digits)
        writer.header(["state", "action", "value"])
        states = writer.labels(mdp.states).at(np.arange(mdp.n_states))
        writer.write(states, writer.labels(mdp.actions).at(solution.indices), solution.values)
    return (
        f"states: {mdp.n_states:,}; actions: {mdp.n_actions:,}; "
        f"error bound: {solution.error_bound:.1e}",
        solution.converged,
    )

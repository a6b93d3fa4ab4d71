"""``markovx fit``."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import click

from markovx._core.fit import Fit
from markovx._core.gibbs import SampledFit
from markovx._core.options import options
from markovx._core.variational import VariationalFit
from markovx.cli import continuous, fit_chain, fit_hmm, networks
from markovx.cli.data import DataFile, by_option, format_option, value_option
from markovx.cli.shared import refuse_to_replace, seed_option, threads_option
from markovx.ctmc.estimates import RateFit
from markovx.hierarchy.hdp.model import HDPFit
from markovx.hierarchy.infinite.model import InfiniteHHMM
from markovx.io.files import check_can_save, save
from markovx.mrf.ergm.fitting import NetworkFit

# What fits each kind of model. It takes the DataFile and, by name, the options that apply to it.
KINDS: dict[str, Callable[..., Fit[Any]]] = {
    "ctmc": continuous.fit,
    "ergm": networks.fit,
    "hmm": fit_hmm.fit,
    "hdp": fit_hmm.hdp,
    "hhmm": fit_hmm.hhmm,
    "infinite": fit_hmm.infinite,
    "hsmm": partial(fit_hmm.fit, is_semi_markov=True),
    "chain": fit_chain.chain,
    "ngram": fit_chain.ngram,
}


@click.command("fit")
@click.argument("data_path", metavar="DATA")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False),
    help="Save the model to this .json or .npz file.  [default: only show it]",
)
@click.option("--kind", type=click.Choice(list(KINDS)), default="hmm", show_default=True)
@format_option
@value_option
@by_option
@click.option("-n", "--states", type=click.IntRange(min=1), metavar="N", help="Hidden states.")
@click.option(
    "--shape",
    type=click.IntRange(min=1),
    multiple=True,
    metavar="N",
    help="An HHMM's states on a level. Repeat it for each, from the top.",
)
@click.option(
    "-e",
    "--emissions",
    type=click.Choice(list(fit_hmm.FAMILIES), case_sensitive=False),
    help="What a state emits.  [default: categorical for FASTA]",
)
@click.option(
    "--covariance",
    type=click.Choice(["diagonal", "spherical", "full", "tied"]),
    help="Of Gaussian or mixture emissions.  [default: diagonal]",
)
@click.option(
    "--components", type=click.IntRange(min=1), metavar="K", help="Of a mixture.  [default: 2]"
)
@click.option("--unknown", type=click.Choice(["suffix"]), help="Also learn to score new words.")
@click.option(
    "--topology", type=click.Choice(["ergodic", "left-to-right"]), help="[default: ergodic]"
)
@click.option(
    "--durations",
    type=click.Choice(list(fit_hmm.DURATIONS), case_sensitive=False),
    help="Of visits.  [default: negative-binomial, or none in an HHMM]",
)
@click.option("--max-duration", type=click.IntRange(min=1), metavar="D", help="Of a table.")
@click.option("--restarts", type=click.IntRange(min=1), metavar="N", help="The number of starts.")
@click.option(
    "--method",
    type=click.Choice(["em", "variational", "gibbs"]),
    help="Maximum likelihood, or a posterior mean.  [default: em]",
)
@click.option("--samples", type=click.IntRange(min=1), metavar="N", help="Draws to keep.")
@click.option("--burn-in", type=click.IntRange(min=0), metavar="N", help="Sweeps to discard.")
@click.option("--no-sticky", is_flag=True, default=None, help="An HDP does not favour staying.")
@click.option("--label", metavar="COLUMN", help="The CSV column of the states, where known.")
@click.option("--start", metavar="MODEL", help="Refit this model.")
@click.option("--fixed", multiple=True, metavar="PART", help="What a refit leaves alone.")
@click.option(
    "--absorbing", multiple=True, metavar="STATE", help="A state that a chain never leaves."
)
@click.option("--end", metavar="STATE", help="Append this to each path that stops unabsorbed.")
@click.option("--still-going", is_flag=True, default=None, help="Such paths have not ended.")
@click.option("--memory", type=click.IntRange(min=0), help="Of an n-gram model.  [default: 2]")
@click.option("--kneser-ney", is_flag=True, default=None, help="Smooth n-grams this way.")
@click.option("--no-boundaries", is_flag=True, default=None, help="Model no start and no stop.")
@click.option("--smoothing", type=float, metavar="X", help="Pseudo-counts.  [default: 0]")
@click.option("--max-iter", type=click.IntRange(min=0), metavar="N", help="The most iterations.")
@click.option("--tolerance", type=float, metavar="X", help="The least gain per observation.")
@continuous.fit_options
@networks.fit_options
@seed_option
@threads_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar and no summary.")
def command(
    data_path: str,
    output: str | None,
    kind: str,
    data_format: str | None,
    values: tuple[str, ...],
    by: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Learn a model from the sequences in a file.

    DATA is FASTA, CSV, or text with a sequence on each line; it may be gzipped, and - is standard
    input. An HMM or HSMM needs --states and --emissions, or --label and --emissions, or --start.
    An ERGM takes a CSV file with a tie on each row, and needs --term.
    --kind hhmm needs --shape and --emissions, or --start.
    --kind hdp infers the number of states of an HMM, and needs only --emissions.
    --kind infinite also infers a hierarchy of time scales.
    """
    given = {name: value for name, value in settings.items() if value not in (None, ())}
    if unused := [name for name in given if name not in signature(KINDS[kind]).parameters]:
        raise click.UsageError(f"--{unused[0].replace('_', '-')} does not apply to --kind {kind}.")
    if output is not None:
        refuse_to_replace(output, data_path)
        check_can_save(output)
        Path(output).parent.stat()  # a missing folder should not cost a whole fit
    with options(progress=False if quiet else None), warnings.catch_warnings(record=True) as caught:
        fit = KINDS[kind](DataFile(data_path, data_format, values, by), **given)
    if output is None:
        click.echo(fit.model)
    else:
        save(fit.model, output)
    if not quiet:
        click.echo("\n".join(_summary(fit)))
    if fit.converged or isinstance(fit, RateFit | NetworkFit | SampledFit):
        for warning in caught:
            click.echo(f"markovx: {warning.message}", err=True)
    else:
        click.echo("markovx: not converged; raise --max-iter, or go on with --start.", err=True)


def _summary(fit: Fit[Any]) -> Iterator[str]:
    if isinstance(fit, RateFit):
        yield from continuous.describe(fit)
    if isinstance(fit, NetworkFit):
        yield from fit.table()
    if isinstance(fit, HDPFit):
        yield f"states: {fit.model.n_states}"
        yield f"stickiness: {fit.stickiness.mean():.3f}"
    if isinstance(fit.model, InfiniteHHMM):
        yield f"levels: {fit.model.depth}"
        yield f"states, from the top: {' '.join(map(str, fit.model.shape))}"
    if isinstance(fit, VariationalFit):
        yield f"lower bound: {fit.lower_bound:.6f}"
    for name, value in [("log-likelihood", fit.log_likelihood), ("AIC", fit.aic), ("BIC", fit.bic)]:
        if value is not None:
            yield f"{name}: {value:.6f}"
    iterations = "" if fit.history is None else f"; iterations: {len(fit.history) - 1:,}"
    if isinstance(fit, SampledFit):
        iterations = f"; samples: {len(fit.samples):,}"
    yield f"converged: {'yes' if fit.converged else 'no'}{iterations}"

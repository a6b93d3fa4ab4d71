"""Run a lattice model at several temperatures, one task each."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.bag import from_delayed

from markovx._core.arguments import generator_of, one_of, whole_number
from markovx._core.errors import ModelError
from markovx.distributed.partitions import tasks
from markovx.mrf.model import SpinModel
from markovx.mrf.run import Run
from markovx.mrf.sampling import METHODS

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


def sample(
    model: SpinModel, sweeps: int, *, betas: Iterable[float], rng: Seed = None, **options: Any
) -> Any:
    """Return a lazy bag with a `Run` of the model at each inverse temperature.

    Parameters
    ----------
    model : Ising or Potts
    sweeps : int
    betas : iterable of float
    rng : int or numpy.random.Generator, optional
        Run i has the stream ``numpy.random.default_rng(rng).spawn(len(betas))[i]``.
    **options
        Any others of `Ising.sample`. A `schedule` must be a name.

    Examples
    --------
    >>> import markovx as mx
    >>> ising = mx.Ising((16, 16), beta=0.4, periodic=True)
    >>> runs = mx.distributed.sample(ising, 500, betas=[0.2, 0.8], rng=0)
    >>> [abs(run.magnetization).mean() > 0.9 for run in runs.compute(scheduler="threads")]
    [np.False_, np.True_]
    """
    if not isinstance(model, SpinModel):
        raise ModelError(f"sample needs an Ising or a Potts model, not {model!r}.")
    listed = list(betas) if np.iterable(betas) else []
    if not listed:
        raise ValueError(f"betas is {betas!r}, but must list inverse temperatures.")
    _check(model, sweeps, listed, options)
    streams = generator_of(rng).spawn(len(listed))
    # Seeds, unlike generators, give the same run when a task is computed again.
    plans = [(b, each.bit_generator.seed_seq) for b, each in zip(listed, streams, strict=True)]
    return from_delayed(tasks(partial(_run, model, sweeps, options), plans))


def _check(model: SpinModel, sweeps: int, betas: list[float], options: dict[str, Any]) -> None:
    """Refuse here the mistakes that would otherwise wait for a worker."""
    signature(model.sample).bind(whole_number(sweeps, "sweeps", least=1), **options)
    if "method" in options:
        one_of(options["method"], METHODS, "method")
    if not isinstance(options.get("schedule"), str | None):
        raise ValueError(
            "A schedule of numbers would take the place of betas, in every run. Give 'geometric' "
            "or 'linear', which end at each run's own beta."
        )
    for beta in betas:
        model.replace(beta=beta)


def _run(
    model: SpinModel, sweeps: int, options: dict[str, Any], plan: tuple[Any, Any]
) -> list[Run]:
    beta, seed = plan
    return [model.replace(beta=beta).sample(sweeps, rng=np.random.default_rng(seed), **options)]

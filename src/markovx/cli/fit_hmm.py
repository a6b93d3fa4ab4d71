"""``markovx fit`` for hidden Markov models: from data alone, with labels, or from a model."""

from __future__ import annotations

from inspect import signature
from typing import Any

import click

import markovx.emissions
from markovx._core.em import MAX_ITER, TOLERANCE
from markovx._core.fit import Fit
from markovx.cli.data import DataFile
from markovx.cli.decode import as_read
from markovx.cli.shared import load_model
from markovx.hmm.model import HMM
from markovx.io.values import Numbers
from markovx.io.vocabulary import Vocabulary

FAMILIES = {
    "bernoulli": "Bernoulli",
    "categorical": "Categorical",
    "gaussian": "Gaussian",
    "mixture": "GaussianMixture",
    "multinomial": "Multinomial",
    "poisson": "Poisson",
}


def fit(
    data: DataFile,
    *,
    states: int | None = None,
    emissions: str | None = None,
    covariance: str | None = None,
    components: int | None = None,
    unknown: str | None = None,
    topology: Any = None,
    restarts: int | None = None,
    label: str | None = None,
    start: str | None = None,
    fixed: tuple[str, ...] | None = None,
    smoothing: float = 0.0,
    max_iter: int = MAX_ITER,
    tolerance: float = TOLERANCE,
    seed: int | None = None,
) -> Fit[HMM]:
    """Return the fit that the command's options ask for."""
    common: dict[str, Any] = {"smoothing": smoothing, "max_iter": max_iter, "tolerance": tolerance}
    search = {"states": states, "topology": topology, "restarts": restarts}
    form = {"covariance": covariance, "components": components, "unknown": unknown}
    if start is not None:
        _refuse("with --start", emissions=emissions, label=label, **form, **search)
        model = load_model(start, HMM)
        return model.refit(data.read(as_read(model)[1]), fixed=fixed or (), **common)

    _refuse("without --start", fixed=fixed)
    if emissions is None and data.format != "fasta":
        raise click.UsageError(f"Say what a state emits with --emissions: {', '.join(FAMILIES)}.")
    emissions = emissions or "categorical"
    family = _family(emissions, **form)
    expected = (
        Vocabulary() if emissions == "categorical" else Numbers(len(data.values) or 1, data.values)
    )
    if label is not None:
        _refuse("with --label", **search)
        labels = data.read_labels(label)
        x = data.read(expected)
        return HMM.fit_labeled(x, x.with_values(labels.values), family, **common)
    if states is None:
        raise click.UsageError("Give the number of states with --states, or --label, or --start.")
    x, topology = data.read(expected), topology or "ergodic"
    return HMM.fit(x, states, family, topology=topology, restarts=restarts, rng=seed, **common)


def _family(name: str, **options: Any) -> Any:
    make = getattr(markovx.emissions, FAMILIES[name]).family
    known = signature(make).parameters
    _refuse(f"to {name} emissions", **{key: options[key] for key in options.keys() - known})
    return make(**{key: value for key, value in options.items() if value is not None})


def _refuse(circumstance: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise click.UsageError(f"--{name} does not apply {circumstance}; leave it out.")

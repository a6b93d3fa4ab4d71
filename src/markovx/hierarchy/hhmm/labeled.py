"""Fit a hierarchy to data whose states are known, at every step or only at some.

The labels' tuples give the tree. Counting gives a start for EM, in which a labelled step can be in
no other state. The likelihood is that of the observations and the labels together.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from markovx._core.em import Limits, Run
from markovx._core.errors import DataError
from markovx._core.fit import Fit
from markovx._core.kinds import is_frame, is_missing
from markovx.emissions.family import as_family
from markovx.hierarchy.hhmm.learning import NestedEM, Updates
from markovx.hierarchy.hhmm.model import HHMM
from markovx.hierarchy.hhmm.starts import nest
from markovx.hmm import labeled
from markovx.hmm.given_paths import encode_paths, read_paths
from markovx.hmm.starts import SMOOTHING
from markovx.hmm.training_data import kept_encoded, read_weights


def fit_labeled(
    x: Any,
    labels: Any,
    emissions: Any,
    *,
    censored: bool,
    states: Iterable[Hashable] | None,
    weights: Any,
    smoothing: Any,
    limits: Limits,
) -> Fit[HHMM]:
    """Return the fit to observations and their labels, of which any may be missing."""
    if is_frame(labels) and len(labels.columns) > 1:
        raise DataError(
            f"The labels are a frame of {len(labels.columns)} columns, but must be a tuple for "
            "each step. Join a column for each level, as in list(zip(words, letters))."
        )
    family, counting, labels = as_family(emissions), Limits(0, None), _rows_as_tuples(labels)
    flat = labeled.fit_labeled(
        x, labels, family, states=states, weights=weights, smoothing=SMOOTHING, limits=counting
    ).model
    ways = _read_ways(flat.states)
    model = HHMM(nest(np.asarray(flat.transitions), ways, flat.emissions), censored=censored)
    data, tree = model._read(x), model._tree
    codes = encode_paths(read_paths(labels, x, data, "the labels"), model._outline.states)
    weights, updates = read_weights(weights, x, data), Updates(tree, family, (), smoothing)
    data = kept_encoded(data, tree.parameters.emissions)
    run = Run(NestedEM(model._compiler, data, weights, updates, codes), tree.parameters, limits)
    run.advance()
    return run.result(model._with(run.model), updates.n_parameters(run.start))  # type: ignore[arg-type, return-value]


def _rows_as_tuples(labels: Any) -> Any:
    """Return labels in which each array with a column for each level has become a list."""
    n_axes = labels.ndim if isinstance(labels, np.ndarray) else 0
    is_listed = isinstance(labels, list | tuple) and labels and isinstance(labels[0], np.ndarray)
    if n_axes == 3 or is_listed:
        return list(map(_rows_as_tuples, labels))
    # An array of tuples is a batch.
    if n_axes != 2 or any(isinstance(name, tuple) for name in labels.flat):
        return labels
    return [None if all(map(is_missing, row)) else tuple(row) for row in labels.tolist()]


def _read_ways(names: Sequence[Any]) -> dict[int, tuple[Hashable, ...]]:
    """Return each label by its position, if together they make a tree."""
    for name in names:
        if not isinstance(name, tuple) or not name:
            raise DataError(
                f"The label {name!r} must be a tuple with a name for each level, such as "
                "('word', 'c'). For one level, use HMM.fit_labeled."
            )
        if any(map(is_missing, name)):
            raise DataError(
                f"The label {name!r} lacks a name on some level. Name every level of a step, or "
                "give None in place of its whole tuple."
            )
    above = {name[:k]: name for name in names for k in range(1, len(name))}
    for name in names:
        if name in above:
            raise DataError(
                f"The labels have both {name!r} and {above[name]!r}, but a state either emits or "
                "has a sub-model. Name every level of a step, or give None for it."
            )
    if above and len({name[0] for name in names}) == 1:
        raise DataError(f"Every label begins with {names[0][0]!r}, which adds nothing. Drop it.")
    return dict(enumerate(names))

"""Decode and score sequences where they lie. Nothing runs until the result is computed."""

from __future__ import annotations

from functools import partial
from typing import Any

from markovx._core.errors import ModelError
from markovx.distributed.partitions import Job
from markovx.distributed.reading import partitions_of
from markovx.hmm.batch import OnImpossible, check_on_impossible


def viterbi(model: Any, x: Any, *, on_impossible: OnImpossible = "raise") -> Any:
    """Return each sequence's most probable path, lazily.

    Parameters
    ----------
    model : HMM, HSMM or HHMM
    x : Dask bag, array of shape (n, T, ...), or `from_frame`'s result
        The sequences.
    on_impossible : {"raise", "mask"}
        As for `HMM.viterbi`.

    Returns
    -------
    A bag of `Decoding`; for an array, one decoding whose fields are Dask arrays; or the frame with
    a column ``state``.

    Examples
    --------
    >>> import dask.bag, markovx as mx
    >>> rolls = dask.bag.from_sequence(["123", "666"])
    >>> found = mx.distributed.viterbi(mx.examples.casino(), rolls)
    >>> [each.path.tolist() for each in found.compute(scheduler="threads")]
    [['fair', 'fair', 'fair'], ['loaded', 'loaded', 'loaded']]
    """
    check_on_impossible(on_impossible)
    job = _call(model, "viterbi", on_impossible=on_impossible)
    return partitions_of(x).paths(job, model.states)


def posteriors(model: Any, x: Any, *, on_impossible: OnImpossible = "raise") -> Any:
    """Return each state's probability at each step, lazily.

    A bag gives a bag of (T, N) arrays, an array gives (n, T, N), and a frame gains a column for
    each state.

    Examples
    --------
    >>> import dask.array, markovx as mx
    >>> rolls = dask.array.full((4, 3), "6", chunks=2)
    >>> mx.distributed.posteriors(mx.examples.casino(), rolls)[0, 0].compute().round(2)
    array([0.06, 0.94])
    """
    check_on_impossible(on_impossible)
    job = _call(model, "posteriors", on_impossible=on_impossible)
    return partitions_of(x).by_step(job, model.states)


def log_likelihood(model: Any, x: Any) -> Any:
    """Return each sequence's log probability under a hidden model, a chain or an n-gram, lazily.

    A bag gives a bag of floats, an array gives (n,), and a frame gives its ``by`` columns and
    ``log_likelihood``.

    Examples
    --------
    >>> import dask.bag, markovx as mx
    >>> scores = mx.distributed.log_likelihood(mx.examples.casino(), dask.bag.from_sequence(["66"]))
    >>> round(scores.sum().compute(scheduler="threads"), 2)
    -1.99
    """
    return partitions_of(x).by_sequence(_call(model, "log_likelihood"), "log_likelihood")


def _call(model: Any, name: str, **options: Any) -> Job[Any]:
    if isinstance(model, type) or not callable(getattr(model, name, None)):
        raise ModelError(f"The first argument must be a model that has {name}(), not {model!r}.")
    return partial(getattr(model, name), **options)

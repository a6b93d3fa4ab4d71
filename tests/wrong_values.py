"""Values that a user might give in place of a good argument."""

import dataclasses
from collections.abc import Mapping
from functools import cache

import numpy as np
import scipy.sparse

import markovx as mx

HUGE = {"huge": 10**15, "past 64 bits": 2**70, "past floats": 10**400}
PLAIN = {
    "None": None,
    "True": True,
    "zero": 0,
    "negative": -1,
    "fraction": 1.5,
    "tiny": 5e-324,
    "NaN": np.nan,
    "infinite": np.inf,
    "complex": 1j,
    "text": "no",
    "object": object(),
}
OTHERS = {
    "empty text": "",
    "bytes": b"\0\xff",
    "empty list": [],
    "empty dict": {},
    "empty rows": np.empty((0, 2)),
    "ragged": [[0, 1], [0]],
    "dict": {"no": 1},
    "set": {0, 1},
    "no axes": np.array(1),
    "vector": np.array([0, 7, -1]),
    "cube": np.ones((2, 2, 2)),
    "class": dict,
}


def wrong_values(good, *, huge=True):
    """Return, by description, values to try in place of `good`."""
    return PLAIN | OTHERS | (HUGE if huge else {}) | dict(spoilt(good))


def spoilt(good):
    """Yield descriptions and copies of `good`, each changed in one way."""
    if isinstance(good, mx.Sequences):
        yield from ((f"values {how}", bad) for how, bad in _resized(good.values))
    elif type(good).__module__.startswith("markovx"):
        yield from ((f"another {type(bad).__name__}", bad) for bad in _foreign())
        if dataclasses.is_dataclass(good):
            yield from _tampered(good)
    elif isinstance(good, Mapping) and good:
        first = next(iter(good))
        for how, bad in [*(PLAIN | HUGE).items(), *spoilt(good[first])]:
            yield f"first value {how}", {**good, first: bad}
    elif scipy.sparse.issparse(good):
        yield from _arrays(good.toarray())
    elif isinstance(good, np.ndarray) and good.dtype.kind in "biuf" and good.ndim and good.size:
        yield from _arrays(good)
    elif isinstance(good, list | tuple) and good:
        yield from _resized(list(good))
        for how, bad in [*(PLAIN | HUGE).items(), *spoilt(good[0])]:
            yield f"first item {how}", [bad, *good[1:]]


@cache
def _foreign():
    """Return models, policies and results that are larger than the good ones, or of other kinds."""
    rows, casino = np.full((9, 9), 1 / 9), mx.examples.casino()
    return [
        casino,
        casino.statistics("126"),
        casino.viterbi("126"),
        mx.examples.gene_finder(),
        mx.examples.corridor(),
        mx.examples.forest().solve(),
        mx.emissions.Poisson(rows),
        mx.durations.Table(rows),
        mx.Level(rows[0], rows, 0.5, mx.emissions.Categorical(rows)),
        mx.Option([8], {8: 8}, [7]),
        mx.AlphaPolicy(rows, range(9)),
        mx.PolicyGraph([0] * 9, np.full((9, 9), 8)),
        mx.Potts((9, 9), 9, 1.0, True),
        mx.Factor((8, 1), rows),
    ]


def _resized(good):
    yield "shorter", good[:-1]
    yield "empty", good[:0]
    yield "longer", good * 9 if isinstance(good, list) else np.concatenate([good] * 9)


def _arrays(good):
    yield from _resized(good)
    yield "narrower", good[..., :-1]
    yield "wider", np.tile(good, 9)
    yield "transposed", good.T
    yield "another axis", good[np.newaxis]
    yield "flat", good.ravel()
    yield "zeros", np.zeros_like(good)
    yield "strided", np.repeat(good, 2, axis=-1)[..., ::2]
    yield "backwards", good[::-1].copy()[::-1]
    yield "by columns", np.asfortranarray(good)
    yield "one cell", np.broadcast_to(good.flat[0], good.shape)
    yield "read-only", np.frombuffer(good.tobytes(), good.dtype).reshape(good.shape)
    yield "unaligned", np.ndarray(good.shape, good.dtype, bytearray(b" " + good.tobytes()), 1)
    yield "swapped bytes", good.astype(good.dtype.newbyteorder())
    yield "masked", np.ma.masked_array(good, True)
    for dtype in "?", "i1", "u8", "f2", "f4", "g", "c16", "O", "U", "m8[s]":
        with np.errstate(all="ignore"):
            yield f"as {dtype}", good.astype(dtype)
    for cell in -1, 99, 2**31, 2**63 - 1, -(2**63), np.nan, np.inf, -np.inf, 1e308, 5e-324:
        bad = good.astype(np.result_type(good, np.array(cell)))
        bad.flat[-1] = cell
        yield f"holding {cell}", bad
    if good.ndim == 2 and good.any():
        yield from _sparse(good)
    if good.ndim == 3 and good[0].any():
        rest = [scipy.sparse.csr_array(matrix) for matrix in good[1:]]
        yield from ((how, [bad, *rest]) for how, bad in _sparse(good[0]))


def _sparse(good):
    """scipy lets anyone write to a matrix's arrays, and does not look at them again."""
    for form, parts in ("csr", "indices indptr"), ("csc", "indices indptr"), ("coo", "row col"):
        make = getattr(scipy.sparse, f"{form}_array")
        yield form, make(good)
        for part in parts.split():
            for place, index in (0, -(10**9)), (1, 10**9), (-1, 10**9), (-1, max(good.shape) + 9):
                bad = make(good)
                getattr(bad, part)[place % len(getattr(bad, part))] = index
                yield f"{form} with {part}[{place}] = {index}", bad
        bad = make(good)
        bad.data = bad.data[:-1].copy()
        yield f"{form} short of data", bad


def _tampered(good):
    for field in dataclasses.fields(good):
        for how, bad in [("None", None), *spoilt(getattr(good, field.name))]:
            if not field.name.startswith("_"):
                try:
                    yield f"{field.name} {how}", dataclasses.replace(good, **{field.name: bad})
                except (ValueError, TypeError):
                    continue

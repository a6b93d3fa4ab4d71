"""Data as a fit holds it: encoded once if that is cheap, and sampled if it is large."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import read_vector
from markovx._core.names import Names
from markovx._core.observations import BadObservation, EndToEnd, Observations, Raw
from markovx._core.sequences import Sequences
from markovx._kernels.layout import Floats, Indices
from markovx.emissions.base import Emissions, Encoded

MAX_WEIGHT = 1e15
CHUNK_STEPS = 1 << 14
_MOST_KEPT = 1 << 20  # numbers in an encoded copy of the data
_N_SPOTS = 64


class EncodedData(EndToEnd):
    """Sequences that are encoded already. `name` says which of the user's each one is."""

    is_encoded = True

    def __init__(self, values: Encoded, lengths: Indices, name: Callable[[int], str]) -> None:
        super().__init__(values, lengths)
        self._name = name

    def name(self, sequence: int) -> str:
        """Say which sequence this is, for an error."""
        return self._name(sequence)


class RawChunks:
    """All the steps, a lot at a time, as often as they are asked for."""

    def __init__(self, data: Observations) -> None:
        self._data = data
        self.offset = 0  # of the latest lot

    def __iter__(self) -> Iterator[Raw]:
        for offset, raw in self._data.chunks(4 * CHUNK_STEPS):
            self.offset = offset
            yield raw


def encoded_chunks(
    data: Observations, encode: Callable[[Raw], Encoded], size: int = CHUNK_STEPS
) -> Iterator[tuple[slice, Encoded]]:
    """Yield all the steps, encoded, each lot after its place among them."""
    for offset, raw in data.chunks(size):
        try:
            encoded = data.encoded(raw, encode)
        except BadObservation as error:
            raise data.locate(error, offset) from None
        yield slice(offset, offset + len(raw)), encoded


def kept_encoded(data: Observations, emissions: Emissions) -> Observations:
    """Return the data, encoded once for all the iterations unless that takes much memory."""
    if not 0 < data.n_steps * max(emissions.shape, default=1) <= _MOST_KEPT:
        return data
    parts = [encoded for _, encoded in encoded_chunks(data, emissions._encode_checked, _MOST_KEPT)]
    return EncodedData(
        parts[0] if len(parts) == 1 else np.concatenate(parts), data.lengths, data.name
    )


def take_sample(
    data: Observations, weights: Floats | None, emissions: Emissions, n_steps: int
) -> tuple[EncodedData, Floats | None]:
    """Return about `n_steps` of the data that has weight, from spots all over it, or all of it."""
    lengths = data.lengths if weights is None else data.lengths * (weights > 0)
    ends = np.cumsum(lengths)
    span = int(ends[-1]) if ends[-1] <= 2 * n_steps else n_steps // _N_SPOTS
    spots = np.arange(_N_SPOTS if span < ends[-1] else 1) * (ends[-1] // _N_SPOTS)
    sample, origins = _take_spans(data, emissions, lengths, spots, span)
    if span < ends[-1] and emissions._present(sample.values).mean() < 0.5:
        spots = _observed_spots(data, emissions, lengths, span)
        sample, origins = _take_spans(data, emissions, lengths, spots, span)
    return sample, None if weights is None else weights[origins]


def _observed_spots(
    data: Observations, emissions: Emissions, lengths: Indices, span: int
) -> Indices:
    """Return spots that are spread evenly over the steps which are not missing."""
    skipped = np.cumsum(data.lengths - lengths)
    counts = np.zeros(int(lengths.sum()) // span + 1, dtype=np.intp)
    for steps, encoded in encoded_chunks(data, emissions._encode_checked):
        seen = steps.start + np.flatnonzero(emissions._present(encoded))
        owners = data.sequence_at(seen)
        np.add.at(counts, (seen - skipped[owners])[lengths[owners] > 0] // span, 1)
    marks = (np.arange(_N_SPOTS) + 0.5) * counts.sum() / _N_SPOTS
    spots: Indices = np.unique(np.cumsum(counts).searchsorted(marks)) * span
    return spots


def _take_spans(
    data: Observations, emissions: Emissions, lengths: Indices, spots: Indices, span: int
) -> tuple[EncodedData, Indices]:
    """Return the steps from each spot on, and their sequences. Those of length 0 do not count."""
    ends = np.cumsum(lengths)
    taken: list[tuple[int, int, int]] = []  # sequence, start, stop
    for spot in spots.tolist():
        first, last = ends.searchsorted([spot, spot + span - 1], side="right").tolist()
        for i in first + np.flatnonzero(lengths[first : last + 1]):
            origin, length = int(ends[i] - lengths[i]), int(lengths[i])
            start = 0 if length <= span else max(spot - origin, 0)
            stop = length if length <= span else min(spot + span - origin, length)
            taken.append((int(i), start, stop))
    parts = []
    for sequence, start, stop in taken:
        try:
            raw = data.stretch(sequence, start, stop)
            parts.append(data.encoded(raw, emissions._encode_checked))
        except BadObservation as error:
            raise data.locate(error, int(data.offsets[sequence]) + start) from None
    origins, starts, stops = np.array(taken, dtype=np.intp).T
    sample = EncodedData(np.concatenate(parts), stops - starts, lambda i: data.name(origins[i]))
    return sample, origins


def read_weights(weights: Any, x: Any, data: Observations) -> Floats | None:
    """Return a weight for each sequence. Labelled ones are matched to the sequences' keys."""
    if weights is None:
        return None
    names = Names(x.keys if isinstance(x, Sequences) else None, len(data.lengths), "sequence")
    try:
        vector = read_vector(weights, names, "weights", default=np.nan)
    except ModelError as error:
        raise DataError(*error.args) from None
    if not (valid := (vector >= 0) & (vector <= MAX_WEIGHT)).all():
        i = int(valid.argmin())
        raise DataError(
            f"The weight of {data.name(i)} is {vector[i]}, but must be from 0 to {MAX_WEIGHT:g}."
        )
    return vector


def require_steps(data: Observations, weights: Floats | None) -> None:
    """Raise a DataError if there is nothing to fit."""
    if not (data.lengths if weights is None else data.lengths * weights).any():
        which = "" if weights is None else " with a positive weight"
        raise DataError(f"There is no step{which} in the data, so there is nothing to fit.")

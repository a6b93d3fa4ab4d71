"""A column of text held as a number for each step, so that no step needs a Python string."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from markovx._kernels.words import number_distinct


class Coded:
    """Stands for the array ``labels[codes]``. A null is None, and a label may go unused."""

    def __init__(self, labels: NDArray[Any], codes: NDArray[np.unsignedinteger[Any]]) -> None:
        self.labels, self.codes = labels, codes

    @classmethod
    def of(cls, labels: NDArray[Any], codes: NDArray[np.signedinteger[Any]]) -> Coded:
        """Copy codes in which -1 marks a null into the narrowest type that kernels read."""
        has_nulls = bool(codes.min() < 0)
        if has_nulls:
            labels = np.concatenate([np.array([None]), labels.astype(object)])
        narrow = np.uint8 if len(labels) <= 256 else np.uint32
        return cls(labels, np.add(codes, has_nulls, dtype=narrow, casting="unsafe"))

    @classmethod
    def of_strings(cls, values: NDArray[Any]) -> Coded:
        """Return an array of fixed-width strings, with its labels in the order met."""
        bounds = np.arange(len(values) + 1) * values.itemsize
        codes, originals = np.empty((2, len(values)), dtype=np.intp)
        count = number_distinct(values.tobytes(), bounds[:-1], bounds[1:], codes, originals)
        return cls.of(values[originals[:count]], codes)

    def used_labels(self) -> NDArray[Any]:
        """Return the labels of the steps, with as few repeats as is quick to arrange."""
        if len(self.labels) > len(self):
            return np.asarray(self)
        return self.labels[np.flatnonzero(np.bincount(self.codes))]

    def tolist(self) -> Any:
        """Return the steps as Python objects."""
        return np.asarray(self).tolist()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, steps: Any) -> Any:
        codes = self.codes[steps]
        return Coded(self.labels, codes) if codes.ndim else self.labels[codes]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.labels.take(self.codes), dtype)

"""Scores for words outside a vocabulary, from their shapes and endings.

This follows the suffix model of Brants's TnT tagger (2000). Words fall into nested classes: all
words, those of one shape, those of that shape with one last letter, with two, and so on. A word
belongs to the narrowest class that the model has. By Bayes' rule, for a class c and a state s,

    score(c | s) = P(new word) P(c | new word) P(s | c) / P(s)

New words resemble rare ones, so each word of the vocabulary counts once, however often it occurs.
P(s | c) is interpolated with the estimate for the class around c.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.names import Names
from markovx._core.value import Value
from markovx._kernels.layout import Floats
from markovx._kernels.symbols import add_by_code
from markovx.emissions.parameters import read_rows, require, row_count

LONGEST_SUFFIX = 5
_LEAST_WORDS = 2  # in a class
_PARENT_WORDS = 5.0  # how many words the estimate for the class around one is worth


class Suffixes(Value):
    """The score of an unknown word in each state. ``Categorical.family(unknown="suffix")`` fits it.

    Parameters
    ----------
    scores : array_like of shape (N, C)
        What stands for the probability of a word of each class, from 0 to 1.
    classes : iterable of str
        Each is a shape and then an ending in lower case, and ``""`` takes all other words. The
        shapes are ``a`` (lower case), ``C`` (capitalised), ``A`` (all capitals), ``9`` (with a
        digit), ``@`` (an address), ``-`` (with a hyphen) and ``.`` (no letter or digit).

    Examples
    --------
    >>> from markovx.emissions import Categorical, Suffixes
    >>> endings = Suffixes([[0.1, 0.01], [0.01, 0.1]], ["", "aing"])
    >>> words = Categorical([[1, 0], [0, 1]], symbols=["cat", "run"], unknown=endings)
    >>> words.log_emissions(["dog", "barking"]).argmax(axis=1).tolist()
    [0, 1]
    """

    def __init__(self, scores: Any, classes: Iterable[str]) -> None:
        listed = list(classes)
        if "" not in listed or not all(isinstance(name, str) for name in listed):
            raise ModelError('classes must be strings, among them "" for words that fit no other.')
        self._classes = Names(listed, len(listed), "class")
        states = Names(None, row_count(scores, "scores"), "state")
        self._scores = read_rows(scores, states, self._classes, "scores")
        if self._scores.ndim != 2:
            raise ModelError("scores needs a row for each state and a column for each class.")
        # The kernels rescale only upward, so greater scores would overflow on a long text.
        valid = (self._scores >= 0) & (self._scores <= 1)
        require(valid, self._scores, states, "scores", "be from 0 to 1")

    @property
    def scores(self) -> Floats:
        """The score of each class in each state, of shape (N, C)."""
        return self._scores

    @property
    def classes(self) -> Sequence[Hashable]:
        """The names of the classes, in the order of the columns."""
        return self._classes.values

    def classify(self, words: Iterable[str]) -> NDArray[np.intp]:
        """Return the position of each word's class."""
        return np.fromiter(map(self._narrowest, map(_class_of, words)), np.intp)

    def _narrowest(self, name: str) -> int:
        positions = self._classes.positions
        while name not in positions:
            name = _around(name)
        return positions[name]

    def _with(self, scores: Floats) -> Suffixes:
        """Return this model with other scores, without reading the classes again."""
        changed = Suffixes.__new__(Suffixes)
        scores.flags.writeable = False
        vars(changed).update(vars(self), _scores=scores)
        return changed

    @cached_property
    def _levels(self) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Some classes and those around them, from the widest to the narrowest."""
        names = list(map(str, self._classes))
        parents = np.array([self._narrowest(_around(name)) for name in names], dtype=np.intp)
        lengths = np.array(list(map(len, names)))
        levels = (np.flatnonzero(lengths == length) for length in np.unique(lengths)[1:])
        return [(level, parents[level]) for level in levels]

    def _parameters(self) -> dict[str, Any]:
        return {"scores": self.scores, "classes": self.classes}


def blank_suffixes(words: Iterable[str]) -> Suffixes:
    """Return a model for one state, with the classes that several of these words share."""
    sizes = Counter(map(_class_of, words))
    for length in range(LONGEST_SUFFIX + 1, 0, -1):
        for name in [name for name in sizes if len(name) == length]:
            sizes[_around(name)] += sizes[name]
    classes = sorted({"", *(name for name, size in sizes.items() if size >= _LEAST_WORDS)})
    return Suffixes(np.full((1, len(classes)), 1 / len(classes)), classes)


def fit_suffixes(old: Suffixes, classes: NDArray[np.intp], counts: Floats) -> Suffixes:
    """Refit to (K, N) counts of words in these classes. A state without data keeps its scores."""
    totals = counts.sum(axis=1)
    if not (seen := totals > 0).any():
        return old
    shares = counts.sum(axis=0) / totals.sum()
    by_class = np.zeros(old.scores.shape[::-1])
    add_by_code(classes[seen], counts[seen] / totals[seen, np.newaxis], by_class)
    own = by_class.sum(axis=1) + 1

    for level, parents in reversed(old._levels):
        add_by_code(parents, by_class[level], by_class)
    sizes = by_class.sum(axis=1, keepdims=True) + _PARENT_WORDS
    states = (by_class + _PARENT_WORDS * shares) / sizes
    for level, parents in old._levels:
        states[level] = (by_class[level] + _PARENT_WORDS * states[parents]) / sizes[level]

    # Good and Turing: a new word is as likely as one of those that were seen once.
    novelty = totals[totals < 1.5 * totals[seen].min()].sum() / totals.sum()
    joint = states * (novelty * own / own.sum())[:, np.newaxis]
    live = shares[:, np.newaxis] > 1e-200
    scores = np.divide(joint.T, shares[:, np.newaxis], out=old.scores.copy(), where=live)
    return old._with(np.minimum(scores, 1))


def _class_of(word: str) -> str:
    """Return the narrowest class that a word could have."""
    return _shape_of(word) + word[-LONGEST_SUFFIX:].lower()[-LONGEST_SUFFIX:]


def _around(name: str) -> str:
    """Return the class that has one letter less, or after the last letter no shape."""
    return name[0] + name[2:] if len(name) > 1 else ""


def _shape_of(word: str) -> str:
    if not word.isalpha():
        if len(word) > 4 and ("@" in word or "://" in word):
            return "@"
        if any(map(str.isdigit, word)):
            return "9"
        if not any(map(str.isalpha, word)):
            return "."
        if "-" in word:
            return "-"
    if word[0].isupper():
        return "A" if word.isupper() else "C"
    return "a"

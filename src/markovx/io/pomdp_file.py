"""POMDPs in Cassandra's text format."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from markovx._core.errors import FormatError, ModelError
from markovx._core.labelled import Floats
from markovx._core.stochastic import TEXT_SUM_TOLERANCE, allow_rounding
from markovx.chain.graphs import Graph, as_graph, sources_of
from markovx.io.atomic import write_atomically
from markovx.io.pomdp_entries import Entries
from markovx.io.pomdp_header import Header
from markovx.io.text import FilePath
from markovx.io.tokens import Tokens
from markovx.pomdp.model import POMDP

# A model is dense if it has at most so many cells, or if more than this share are not zero.
_DENSE_CELLS = 250_000
_DENSE_SHARE = 0.25
_LINES_PER_WRITE = 1 << 16
_NAME = re.compile(r"(?!(uniform|start)$)[^\W\d][^\s:#\x00-\x1f]{0,999}")


def read_pomdp(path: FilePath) -> POMDP:
    """Read a model, which is sparse if it is large and mostly zeros."""
    tokens = Tokens(path)
    bounds = tokens.statement_starts()
    starts, stops = bounds[:-1], bounds[1:]
    is_of = {letter: tokens.kinds[starts] == tokens.kind_of(letter) for letter in "TOR"}
    is_header = ~(is_of["T"] | is_of["O"] | is_of["R"])
    header = Header(tokens, starts[is_header], stops[is_header])
    actions, states, observations = header.actions, header.states, header.observations

    def entries(letter: str, *axes: Any) -> Entries:
        chosen = is_of[letter]
        return Entries(
            tokens, letter, starts[chosen], stops[chosen], (actions, states, *axes), header.initial
        )

    moves = _stochastic(tokens, header, "T", entries("T", states))
    signals = _stochastic(tokens, header, "O", entries("O", observations))
    rewards = _expected_rewards(header, entries("R", states, observations), moves, signals)
    n_cells = moves.shape[0] * (len(states) + len(observations))
    is_dense = n_cells <= _DENSE_CELLS or moves.nnz + signals.nnz > _DENSE_SHARE * n_cells
    try:
        with allow_rounding():
            return POMDP(
                _by_action(moves, len(states), is_dense),
                _by_action(signals, len(states), is_dense),
                rewards,
                header.discount,
                initial=header.initial,
                states=states.values,
                actions=actions.values,
                observations=observations.values,
                minimize=header.minimize,
            )
    except ModelError as error:
        raise FormatError(f"{path}: {error}") from None


def write_pomdp(model: Any, path: FilePath) -> None:
    """Write a model, a non-zero to a line, with enough digits to read it back exactly."""
    if not isinstance(model, POMDP):
        raise ModelError(f"{path} is for a POMDP, not {type(model).__name__}; use .json or .npz")
    lines = _lines(model)
    with write_atomically(path) as file:
        while text := "".join(islice(lines, _LINES_PER_WRITE)):
            file.write(text.encode())


def _stochastic(tokens: Tokens, header: Header, letter: str, entries: Entries) -> Graph:
    """Return the rows of all the actions, one below another, once each sums to about 1."""
    from scipy.sparse import csr_array

    flat, values, places = entries.nonzeros()
    n_actions, n_states, width = entries.shape
    rows, columns = np.divmod(flat, width)
    sums = np.bincount(rows, values, minlength=n_actions * n_states)
    if (is_off := ~(abs(sums - 1) <= TEXT_SUM_TOLERANCE + 1e-12)).any():
        row = int(is_off.argmax())
        action, state = header.actions.values[row // n_states], header.states.values[row % n_states]
        raise tokens.error(
            places[rows == row].max(initial=0) or header.place_of("states"),
            f"{letter} for action {action!r} and state {state!r} sums to {sums[row]:.6g}, not 1; "
            + ("correct that row" if sums[row] else "add that row"),
        )
    return csr_array((values, (rows, columns)), shape=(len(sums), width))


def _expected_rewards(header: Header, entries: Entries, moves: Graph, signals: Graph) -> Floats:
    """Look the rewards up for each move and observation that can happen, where they matter."""
    n_actions, n_states = entries.shape[:2]
    rows = np.arange(n_actions * n_states)
    chances, arrivals, seen = np.ones(len(rows)), np.zeros_like(rows), np.zeros_like(rows)
    if entries.depends_on(2) or entries.depends_on(3):
        rows, arrivals = sources_of(moves).astype(np.intp), moves.indices.astype(np.intp)
        chances = moves.data
        seen = np.zeros_like(rows)
    if entries.depends_on(3):
        emitters = rows - rows % n_states + arrivals
        counts = np.diff(signals.indptr)[emitters]
        entries.claim(int(counts.sum()), header.place_of("observations"))
        emitted = signals[emitters]
        shares = emitted.data / emitted.sum(axis=1).repeat(counts)
        rows, arrivals = rows.repeat(counts), arrivals.repeat(counts)
        seen = emitted.indices.astype(np.intp)
        chances = chances.repeat(counts) * shares
    cells = (*np.divmod(rows, n_states), arrivals, seen)
    totals = np.bincount(rows, chances * entries.at(cells)[0]) / np.bincount(rows, chances)
    return totals.reshape(n_actions, n_states).T


def _by_action(stacked: Graph, n_states: int, is_dense: bool) -> Any:
    if is_dense:
        return stacked.toarray().reshape(-1, n_states, stacked.shape[1])
    return [stacked[first : first + n_states] for first in range(0, stacked.shape[0], n_states)]


def _lines(model: POMDP) -> Iterator[str]:
    yield f"discount: {model.discount!r}\nvalues: {'cost' if model.minimize else 'reward'}\n"
    for what in ("states", "actions", "observations"):
        yield f"{what}: {_declaration(getattr(model, what), what)}\n"
    yield f"start: {' '.join(map(repr, model.initial.tolist()))}\n"
    states = model.states
    for letter, matrices, columns in (
        ("T", model.transitions, states),
        ("O", model.emissions, model.observations),
    ):
        yield "\n"
        for action, graph in zip(model.actions, map(as_graph, matrices), strict=True):
            cells = sources_of(graph).tolist(), graph.indices.tolist(), graph.data.tolist()
            for row, column, chance in zip(*cells, strict=True):
                yield f"{letter}: {action} : {states[row]} : {columns[column]} {chance!r}\n"
    yield "\n"
    for action, rewards in zip(model.actions, model.rewards.T.tolist(), strict=True):
        for state, reward in zip(states, rewards, strict=True):
            if reward:
                yield f"R: {action} : {state} : * : * {reward!r}\n"


def _declaration(names: Sequence[Hashable], what: str) -> str:
    if isinstance(names, range):
        return str(len(names))
    for name in names:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ModelError(
                f"A .pomdp file cannot hold the name {name!r}. There, a name starts with a letter, "
                f"has no space, colon or #, and is no keyword. Save model.replace({what}=None), "
                "or use .json."
            )
    return " ".join(map(str, names))

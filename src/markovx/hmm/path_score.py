"""The joint probability of a given path and its sequence."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.encoding import Codes, Encoder
from markovx._core.names import Names
from markovx._core.observations import BadObservation, EndToEnd, Observations, Raw
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.batch import Part, for_each_part, prepare
from markovx.hmm.engine import Block, Engine


def path_log_prob(engine: Engine, data: Observations, paths: Observations, states: Encoder) -> Any:
    """Return the log probability of each sequence together with its path."""
    totals = np.zeros(len(data.lengths))

    def read_path(raw: Raw, offset: int) -> Codes:
        try:
            codes = states.encode(raw)
            if (gaps := codes == states.missing).any():
                raise BadObservation(int(gaps.argmax()), "The path has no state here.")
        except BadObservation as error:
            raise data.locate(error, offset) from None
        return codes

    def score_whole(part: Part) -> None:
        block, pieces = prepare(engine, data, part.first, part.last)
        path = read_path(paths.sequences(part.first, part.last), block.steps.start)
        steps = np.arange(len(path)) - np.repeat(pieces.starts, pieces.lengths)
        terms = _terms(engine, block, np.append(0, path), steps)
        filled = np.flatnonzero(pieces.lengths)
        starts, ends = pieces.starts[filled], (pieces.starts + pieces.lengths)[filled]
        totals[part.first + filled] = np.add.reduceat(terms, starts) + _end(engine, path[ends - 1])

    def score_long(sequence: int) -> None:
        length, path = int(data.lengths[sequence]), np.zeros(1, dtype=np.intp)
        for start in range(0, length, engine.usual_steps):
            stop = min(start + engine.usual_steps, length)
            block = engine.stretch(data, sequence, start, stop)
            states = read_path(paths.stretch(sequence, start, stop), block.steps.start)
            path = np.append(path[-1], states)
            totals[sequence] += _terms(engine, block, path, np.arange(start, stop)).sum()
        totals[sequence] += _end(engine, path[-1:])[0]

    def work(part: Part) -> None:
        with np.errstate(over="ignore"):
            return score_long(part.first) if part.is_long else score_whole(part)

    for_each_part(engine, data, work, "Scoring")
    return data.by_sequence(totals)


def positions_log_prob(engine: Engine, data: Observations, path: NDArray[Any]) -> Any:
    """Do the same for paths that lie end to end, as positions among the states."""
    positions = Encoder(Names(None, engine.n_states, "state"))
    return path_log_prob(engine, data, EndToEnd(np.asarray(path), data.lengths), positions)


def _terms(engine: Engine, block: Block, path: Codes, steps: Indices) -> Floats:
    """Return each step's log factor. `path` begins with the state before the block."""
    states = path[1:]
    if engine.lookup_table is None:
        emitted = engine.log_emissions(block)[np.arange(len(states)), states]
    else:
        emitted = engine.lookup_table[block.encoded, states]
    moved = np.where(steps > 0, engine.log_transitions(path, steps), engine.log_initial[states])
    terms: Floats = emitted + moved
    return terms


def _end(engine: Engine, states: Codes) -> Floats:
    return engine.log_final[states] + engine.final_shift

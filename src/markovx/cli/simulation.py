"""Simulated sequences that come a block at a time, and the formats in which they are written."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Indices
from markovx.io.columns import Columns
from markovx.io.rows import Column, RowWriter, exact
from markovx.io.values import Numbers, Symbols
from markovx.io.words import Words

BLOCK_VALUES = 1 << 16


class Block(NamedTuple):
    """Steps from `start` on, of sequences from `first` on. Only a lone sequence is ever cut."""

    first: int
    start: int
    values: NDArray[Any]
    """Positions among the symbols, or numbers: (sequences, steps, ...)."""
    states: NDArray[Any] | None = None
    lengths: NDArray[np.intp] | None = None
    """If given, the sequences are whole, and each is padded past its length."""

    @property
    def n_steps(self) -> int:
        """The number of steps in all its sequences."""
        return int(self.values.shape[0] * self.values.shape[1])


class Simulation(NamedTuple):
    """Sequences of `length` steps, with the names of their hidden states, if they have any."""

    length: int
    values: Symbols | Numbers
    states: Sequence[Hashable] | None
    blocks: Iterator[Block]


class Table:
    """A row for each step. Numbers keep every digit, so they read back exactly."""

    def __init__(self, file: BinaryIO, simulation: Simulation, ending: str) -> None:
        self._writer = writer = RowWriter(file, ending)
        values, states = simulation.values, simulation.states
        self._states = None if states is None else writer.labels(states)
        self._symbols = writer.labels(values.names) if isinstance(values, Symbols) else None
        names: Sequence[str] = ["value"]
        if isinstance(values, Numbers) and (values.names or values.count > 1):
            names = values.names or [f"value{i}" for i in range(values.count)]
        writer.header(["sequence", "step", *["state"] * (states is not None), *names])

    def write(self, block: Block) -> None:
        """Write the rows of a block."""
        if not block.n_steps:
            return
        sequences, steps = np.divmod(np.arange(block.n_steps), block.values.shape[1])
        real = slice(None) if block.lengths is None else steps < block.lengths[sequences]
        columns: list[Any] = [block.first + sequences[real], block.start + steps[real]]
        if self._states is not None and block.states is not None:
            columns.append(self._states.at(block.states.ravel()))
        values = block.values.reshape(block.n_steps, -1)[real].T
        self._writer.write(
            *columns, *map(self._symbols.at if self._symbols else self._cells, values)
        )

    def _cells(self, values: NDArray[Any]) -> Column:
        if values.dtype.kind in "iuf":
            return exact(values)
        items = values.tolist()  # a column of a model that has symbols in some
        positions = {item: i for i, item in enumerate(dict.fromkeys(items))}
        if set(map(type, positions)) <= {int, float}:
            return exact(values)
        return self._writer.labels(list(positions)).at(np.array([*map(positions.get, items)]))


class Lines:
    """A line for each sequence."""

    def __init__(self, file: BinaryIO, simulation: Simulation, ending: str) -> None:
        self._file, self._length, values = file, simulation.length, simulation.values
        self._words, self._separator = None, b" "
        if isinstance(values, Columns):
            raise click.UsageError("A model with columns of symbols needs --format csv.")
        if isinstance(values, Symbols):
            self._words = Words.of(values.spellings)
            self._separator = b"" if values.are_characters else b" "
            for word in values.spellings:
                is_one_word = word.split() == [word] and "\0" not in word
                if not is_one_word and (self._separator or word != " "):
                    raise click.UsageError(f"The symbol {word!r} needs --format csv.")

    def write(self, block: Block) -> None:
        """Write a block, and end its lines if their sequences end."""
        values = block.values.reshape(len(block.values), block.values[0].size)
        if block.lengths is None:
            real, counts = values.ravel(), np.full(len(values), values.shape[1])
        else:
            counts = block.lengths
            real = values[np.arange(values.shape[1]) < counts[:, np.newaxis]]
        text = self._titled(block, self._rows(real, counts)).joined(b"\n")
        is_last = block.lengths is not None or block.start + block.values.shape[1] == self._length
        self._file.write(text if is_last else text[:-1] + self._separator)

    def _rows(self, values: NDArray[Any], counts: Indices) -> Words:
        if self._words is None:
            return Words.spelling(values).in_lines(counts, self._separator)
        if self._separator or self._words.sizes.max() > 1:
            return self._words[values].in_lines(counts, self._separator)
        letters = np.frombuffer(self._words.joined(b""), np.uint8).take(values)
        return Words(letters.tobytes(), counts.cumsum() - counts, counts.cumsum())

    def _titled(self, block: Block, rows: Words) -> Words:
        return rows


class Fasta(Lines):
    """A record for each sequence, named by its number."""

    def __init__(self, file: BinaryIO, simulation: Simulation, ending: str) -> None:
        values = simulation.values
        if isinstance(values, Numbers) or not all(
            len(word) == 1 and (word.isalpha() or word in "*-") for word in values.spellings
        ):
            raise click.UsageError("FASTA needs a model of letters; use --format csv or lines.")
        super().__init__(file, simulation, ending)

    def _titled(self, block: Block, rows: Words) -> Words:
        if block.start:
            return rows
        return Words.of([f">{i}\n{row}" for i, row in enumerate(rows, block.first)])


WRITERS: dict[str, type[Table | Lines]] = {"csv": Table, "fasta": Fasta, "lines": Lines}

"""The DATA argument: choosing a reader for it, and the options that do so."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
import numpy as np

from markovx._core.errors import DataError, FormatError
from markovx._core.sequences import Sequences
from markovx.io.batch import Batch, join_records
from markovx.io.columns import NamedSymbols
from markovx.io.fasta import fasta_batches, read_fasta
from markovx.io.files import ending
from markovx.io.lines import line_batches
from markovx.io.records import Records, whole_records
from markovx.io.table import Table, table_batches
from markovx.io.text import STANDARD_INPUT
from markovx.io.values import Numbers, Symbols
from markovx.io.vocabulary import Vocabulary, join_values

FORMATS = {
    **dict.fromkeys([".fa", ".faa", ".fas", ".fasta", ".fna"], "fasta"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
}
_NOUNS = {"fasta": "record", "lines": "line", "csv": "sequence"}

format_option = click.option(
    "--format",
    "data_format",
    type=click.Choice(list(_NOUNS), case_sensitive=False),
    help="How to read DATA.  [default: by its ending, or else a sequence on each line]",
)
value_option = click.option(
    "--value",
    "values",
    multiple=True,
    metavar="COLUMN",
    help="The CSV column of the observations; repeat it for vectors.",
)
by_option = click.option(
    "--by", metavar="COLUMN", help="The CSV column that names each row's sequence."
)


@contextmanager
def reading_states() -> Iterator[Vocabulary]:
    """Give a vocabulary to read states with, and then point out two that may be meant as one."""
    states = Vocabulary()
    yield states
    if pair := states.look_alikes():
        click.echo(
            f"markovx: {pair[0]!r} and {pair[1]!r} count as two states. If they are one, spell "
            "them alike.",
            err=True,
        )


class DataFile:
    """A file of sequences, or ``-`` for standard input, with the options above."""

    def __init__(
        self, path: str, data_format: str | None, values: Sequence[str], by: str | None
    ) -> None:
        has_columns = bool(values) or by is not None
        chosen = data_format or FORMATS.get(ending(path), "csv" if has_columns else None)
        self.format, self._is_guess = chosen or "lines", chosen is None
        if has_columns and self.format != "csv":
            raise click.UsageError(f"--value and --by choose CSV columns, but DATA is {chosen}.")
        self._path = STANDARD_INPUT if path == "-" else path
        self.values, self.by = values, by

    def records(self, expected: Symbols | Numbers) -> Iterator[Records]:
        """Stream the sequences, with symbols as their positions."""
        return whole_records(self._batches(expected), _NOUNS[self.format], self._path)

    def read(self, expected: Symbols | Numbers) -> Sequences:
        """Read the whole file, with symbols by name. A `Vocabulary` takes whatever it has."""
        if isinstance(expected, Vocabulary) and self.format == "fasta":
            return read_fasta(self._path)
        if isinstance(expected, Vocabulary) and self.format == "csv" and not self.values:
            raise click.UsageError("Name the column of the symbols with --value.")
        batches = list(self._batches(expected))
        keys, lengths = join_records(batches)
        steps = join_values([batch.values for batch in batches], expected)
        if isinstance(expected, Numbers):
            steps = steps[:, 0] if expected.count == 1 else steps
        elif np.ma.is_masked(steps) and np.ma.getmaskarray(steps).all():
            raise DataError(f"{self._path} has no symbol that is not missing; check the file.")
        whole = Sequences(steps, lengths, keys=keys if len(set(keys)) == len(keys) else None)
        if isinstance(expected, Numbers) and expected.count > 1:
            return whole.with_values(steps, columns=expected.names)
        return whole

    def read_labels(self, column: str) -> Sequences:
        """Read another column of the same table, as symbols."""
        if self.format != "csv" or not self.values:
            raise click.UsageError("--label needs a table, and --value to name its observations.")
        if self._path == STANDARD_INPUT or not os.path.isfile(self._path):
            raise click.UsageError("--label reads DATA twice, so save it to a file first.")
        with reading_states() as states:
            return DataFile(self._path, "csv", [column], self.by).read(states)

    def table(self, names: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """Read some columns of a table."""
        if self.format != "csv" and not self._is_guess:
            raise click.UsageError(f"This kind of model needs a table, but DATA is {self.format}.")
        return Table(self._path, names, optional)

    def _batches(self, expected: Symbols | Numbers) -> Iterator[Batch]:
        if self.format == "csv":
            return table_batches(self._path, expected, values=self.values, by=self.by)
        if self.format == "lines":
            batches = line_batches(self._path, expected)
            return self._checking_guess(batches) if self._is_guess else batches
        if isinstance(expected, Numbers | NamedSymbols):
            taken = "numbers" if isinstance(expected, Numbers) else "words"
            raise DataError(f"{self._path} is FASTA, but the model takes {taken}, not letters.")
        return fasta_batches(self._path, expected, distinct=False)

    def _checking_guess(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        try:
            first = next(batches)
        except (DataError, FormatError) as error:
            raise type(error)(f"{error}. If it is FASTA or CSV, say so with --format.") from None
        if len(first.keys) > 1 and first.lengths.max() == 1:
            raise FormatError(
                f"{self._path} has one step on each line. Pass --format csv to read it as one "
                "sequence, or --format lines to read each line as a sequence of one step."
            )
        yield first
        yield from batches

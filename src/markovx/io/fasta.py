"""FASTA: each record is a ``>`` header, whose first word is its key, and lines of letters.

Blank lines and ``;`` comments are skipped, as are spaces and position numbers among the letters.
"""

from __future__ import annotations

import string
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from markovx._core.errors import FormatError
from markovx._kernels.layout import Indices
from markovx._kernels.words import split_fasta
from markovx.io.batch import Batch, Piece, first_repeat, join_records, link
from markovx.io.text import FilePath, count_lines, locate_line, read_joined
from markovx.io.values import Symbols
from markovx.io.words import Words

if TYPE_CHECKING:
    from markovx._core.sequences import Sequences

_BASES = "ACGTU"
_AMBIGUOUS_BASES = "NRYSWKMBDHVX"
_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_AMBIGUOUS_AMINO_ACIDS = "BJXZ"
_GAPS = "-.?"
_LETTERS = string.ascii_uppercase + _GAPS + "*"


def fasta_batches(path: FilePath, symbols: Symbols, *, distinct: bool = True) -> Iterator[Batch]:
    """Stream a FASTA file, gzipped or not, as positions in a model's symbols.

    Gaps are missing, and so are the ambiguity codes of the model's alphabet: ``N``, ``R``, ``Y``
    and so on for bases, and ``B``, ``J``, ``X`` and ``Z`` for amino acids. A letter that is one of
    the symbols is never missing.

    Parameters
    ----------
    path : str or path
    symbols : Symbols
    distinct : bool, default True
        Refuse a repeated key, which takes memory for every record.

    Yields
    ------
    Batch
        With values of shape (T,).
    """
    return link(_pieces(path, symbols, set() if distinct else None), path)


def read_fasta(path: FilePath, *, symbols: Iterable[Hashable] | None = None) -> Sequences:
    r"""Read a whole FASTA file, gzipped or not.

    Parameters
    ----------
    path : str or path
    symbols : iterable, optional
        The alphabet, which settles what is missing as in `fasta_batches`. By default the letters
        of the whole file tell nucleotides from protein.

    Returns
    -------
    Sequences
        Keyed records of upper-case letters (or of `symbols`), masked if any is missing.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "reads.fa")
    ...     _ = path.write_text(">first read\nacNt\n")
    ...     read_fasta(path).values.tolist()
    ['A', 'C', None, 'T']
    """
    from markovx._core.sequences import Sequences

    alphabet = Symbols(_LETTERS if symbols is None else symbols)
    batches = list(fasta_batches(path, alphabet))
    keys, lengths = join_records(batches)
    names = np.array(alphabet.names)
    codes = np.concatenate([np.asarray(batch.values) for batch in batches])
    if symbols is None:
        counts = sum(np.bincount(batch.values, minlength=len(names)) for batch in batches)
        unknown = _missing_by_content(dict(zip(_LETTERS, np.asarray(counts).tolist(), strict=True)))
        missing = np.isin(names, list(unknown))[codes]
    else:
        missing = np.concatenate([np.ma.getmaskarray(batch.values) for batch in batches])
    values = names[codes]
    return Sequences(
        np.ma.MaskedArray(values, missing) if missing.any() else values, lengths, keys=keys
    )


def _missing_by_alphabet(symbols: Symbols) -> str:
    letters = {spelling.upper() for spelling in symbols.spellings}
    if letters >= set(_AMINO_ACIDS):
        return _GAPS + _AMBIGUOUS_AMINO_ACIDS
    if set("ACG") <= letters <= set(_BASES + _AMBIGUOUS_BASES + _GAPS):
        return _GAPS + _AMBIGUOUS_BASES
    return _GAPS


def _missing_by_content(counts: dict[str, int]) -> str:
    """Tell nucleotides from protein, in which a third of the residues are no nucleotide code."""
    found = {letter for letter, count in counts.items() if count and letter not in _GAPS}
    share = sum(counts[base] for base in _BASES + "N") / max(sum(counts[x] for x in found), 1)
    plausible = share >= 0.5 or found >= set("ACGT") or found >= set("ACGU")
    if share >= 0.9 or (plausible and found <= set(_BASES + _AMBIGUOUS_BASES)):
        return _GAPS + _AMBIGUOUS_BASES
    return _GAPS + _AMBIGUOUS_AMINO_ACIDS


def _pieces(path: FilePath, symbols: Symbols, seen: set[str] | None) -> Iterator[Piece]:
    missing = _missing_by_alphabet(symbols)
    has_digits = any(spelling.isdigit() for spelling in symbols.spellings)
    layout = string.whitespace + ("" if has_digits else string.digits)
    is_letter = bytes(chr(byte) not in layout for byte in range(256))
    has_begun, starts_line = False, True
    for line, text in read_joined(path):
        if starts_line and not text.endswith("\n") and text.lstrip().startswith((">", ";")):
            raise FormatError(
                f"{path}, line {line}: a header or comment runs past {len(text):,} characters; "
                "put the sequence on a line of its own"
            )
        content = text.replace("\xa0", " ").encode()
        out, totals = np.empty(len(content), np.uint8), np.empty(count_lines(content) + 1, np.intp)
        headers = np.empty((len(totals), 3), np.intp)
        size, n_headers = split_fasta(content, starts_line, is_letter, out, totals, headers)
        headers = headers[:n_headers]
        keys, starts = Words(content, headers[:, 1], headers[:, 2]), totals[headers[:, 0]]
        letters, locate = str(out[:size].data, "utf-8"), partial(locate_line, path, line, totals)
        if not has_begun and (starts[0] if keys else letters):
            stray = text.split("\n")[totals.searchsorted(1)].strip()
            raise FormatError(
                f"{locate(0)}: found {stray[:30]!r} before any header; start each record with >name"
            )
        _check_keys(keys, seen, path, line + headers[:, 0])
        has_begun, starts_line = has_begun or bool(keys), text.endswith("\n")
        codes = symbols.parse_characters(letters, locate, missing=missing)
        yield Piece(keys, codes, starts)


def _check_keys(keys: Words, seen: set[str] | None, path: FilePath, lines: Indices) -> None:
    if not keys.sizes.all():
        position, problem = int(keys.sizes.argmin()), "the header has no name"
    elif seen is not None and (repeat := first_repeat(list(keys), seen)) is not None:
        position, problem = repeat, f"an earlier record is also named {keys[repeat]!r}"
    else:
        return
    raise FormatError(
        f"{path}, line {lines[position]}: {problem}; give each header a first word of its own"
    )

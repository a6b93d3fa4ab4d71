"""FASTA: each record is a ``>`` header, whose first word is its key, and lines of letters.

Blank lines and ``;`` comments are skipped, as are spaces and position numbers among the letters.
"""

from __future__ import annotations

import re
import string
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from markovx._core.errors import FormatError
from markovx.io.batch import Batch, Piece, first_repeat, join_records, link
from markovx.io.text import Block, FilePath, read_blocks
from markovx.io.values import Symbols

if TYPE_CHECKING:
    from markovx._core.sequences import Sequences

_BASES = "ACGTU"
_AMBIGUOUS_BASES = "NRYSWKMBDHVX"
_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_AMBIGUOUS_AMINO_ACIDS = "BJXZ"
_GAPS = "-.?"
_LETTERS = string.ascii_uppercase + _GAPS + "*"

# Each pattern starts at the line feed before its line: a literal prefix makes the search fast.
_HEADER = re.compile(r"\n[ \t\ufeff]*>[^\S\n]*(\S*).*")
_COMMENT = re.compile(r"\n[ \t]*;.*")
# Stands in for a header among the letters; `read_blocks` lets no NUL through.
_BOUNDARY = "\0"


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
    has_begun = False
    for block in _sequence_blocks(path):
        parts = _HEADER.split(block.text) if ">" in block.text else [block.text]
        keys, bodies = parts[1::2], parts[::2]
        if not has_begun and bodies[0].strip():
            stray = bodies[0].lstrip()
            raise FormatError(
                f"{path}, line {block.line_at(len(bodies[0]) - len(stray))}: found "
                f"{stray.splitlines()[0][:30]!r} before any header; start each record with >name"
            )
        _check_keys(keys, seen, block, path)
        has_begun = has_begun or bool(keys)

        letters = _BOUNDARY.join(bodies).encode().translate(None, layout.encode()).decode()
        records = letters.split(_BOUNDARY)
        starts = np.fromiter(map(len, records), np.intp, len(keys)).cumsum()
        locate = partial(_locate, path, block, layout)
        yield Piece(
            keys, symbols.parse_characters("".join(records), locate, missing=missing), starts
        )


def _sequence_blocks(path: FilePath) -> Iterator[Block]:
    """Empty the comments, and give a block that starts a line the line feed before it."""
    starts_line = True
    for line, text in read_blocks(path):
        if starts_line:
            if not text.endswith("\n") and text.lstrip().startswith((">", ";")):
                raise FormatError(
                    f"{path}, line {line}: a header or comment runs past {len(text):,} characters; "
                    "put the sequence on a line of its own"
                )
            line, text = line - 1, "\n" + text
        starts_line = text.endswith("\n")
        yield Block(line, _COMMENT.sub("\n", text) if ";" in text else text)


def _check_keys(keys: list[str], seen: set[str] | None, block: Block, path: FilePath) -> None:
    if "" in keys:
        position, problem = keys.index(""), "the header has no name"
    elif seen is not None and (repeat := first_repeat(keys, seen)) is not None:
        position, problem = repeat, f"an earlier record is also named {keys[repeat]!r}"
    else:
        return
    header = next(islice(_HEADER.finditer(block.text), position, None))
    raise FormatError(
        f"{path}, line {block.line_at(header.end())}: {problem}; "
        "give each header a first word of its own"
    )


def _locate(path: FilePath, block: Block, layout: str, position: int) -> str:
    lines = _HEADER.sub("\n", block.text).split("\n")
    skip = str.maketrans("", "", layout)
    ends = np.cumsum([len(line.translate(skip)) for line in lines])
    return f"{path}, line {block.line + ends.searchsorted(position, side='right')}"

import random
import textwrap

import numpy as np
import pytest

from markovx._core.errors import DataError, FormatError
from markovx.io.fasta import fasta_batches, read_fasta
from markovx.io.values import Symbols

DNA = Symbols("ACGT")
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"


def spelled(sequence):
    return "".join(letter or "_" for letter in sequence.tolist())


@pytest.mark.parametrize("width", [1, 60, 10_000])
def test_records_survive_any_cut(write, records, block_size, width):
    rng = random.Random(width)
    reads = {
        f"read{n}": "".join(rng.choices("ACGTacgtN", k=rng.choice([0, 1, 5, 64, 700])))
        for n in range(60)
    }
    path = write(
        "".join(f">{key} a; b\n{textwrap.fill(read, width)}\n" for key, read in reads.items())
    )
    codes = dict(zip("ACGT", range(4), strict=True))
    found = records(fasta_batches(path, DNA))
    assert list(found.items()) == [(k, [*map(codes.get, v.upper())]) for k, v in reads.items()]
    whole = read_fasta(path)
    assert list(whole.keys) == list(reads)
    assert list(map(spelled, whole)) == [read.upper().replace("N", "_") for read in reads.values()]


def test_layout_is_skipped(write, records):
    path = write("\n; about >it\n> one\tfirst\n  1 ac gt\n\n;note\n;more\n  5 T-r\n>two")
    assert records(fasta_batches(path, DNA)) == {"one": [0, 1, 2, 3, 3, None, None], "two": []}


@pytest.mark.parametrize(
    ("symbols", "letters", "codes"),
    [
        ("tgca", "AcN", [3, 2, None]),
        ("ACGTN", "NR", [4, None]),
        ("ACGTacgt", "Aan", [0, 4, None]),
        (PROTEIN, "NX", [11, None]),
        (range(1, 7), "61", [5, 0]),
    ],
)
def test_the_alphabet_settles_what_is_missing(write, records, symbols, letters, codes):
    assert records(fasta_batches(write(f">x\n{letters}"), Symbols(symbols))) == {"x": codes}


@pytest.mark.parametrize(
    ("content", "symbols", "expected"),
    [
        ("acgun", None, "ACGU_"),
        ("NNNN", None, "____"),
        ("ACGTRYSWKMBDHVN", None, "ACGT" + "_" * 11),
        ("MKNNLEX-*", None, "MKNNLE__*"),
        ("MKVNH", None, "MKVNH"),
        ("NNNN\n>y\nMEEPQLF", None, "NNNN"),
        ("GANX", PROTEIN, "GAN_"),
    ],
)
def test_nucleotides_are_told_from_protein(write, content, symbols, expected):
    assert spelled(read_fasta(write(f">x\n{content}"), symbols=symbols)[0]) == expected


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ("", FormatError, "line 1: the file holds no sequences"),
        ("\n;c\nACGT\n>x\n", FormatError, "line 3: found 'ACGT' before any header"),
        (">x 1\n" + "ACGT\n" * 50 + ">x 2\n", FormatError, "line 52: an earlier record .* 'x'"),
        (">x\nA\n>\nC\n", FormatError, "line 3: the header has no name"),
        (">x\n" + "1 AC\n;c\n" * 50 + ">y\nE\n", DataError, "line 103: 'E'"),
        (">x\n" + "A" * 300 + ">y\n", DataError, "line 2: '>'"),
        (">x\nACé\n", DataError, "line 2: 'é'"),
    ],
)
def test_errors_name_the_file_and_line(write, block_size, content, error, message):
    with pytest.raises(error, match="data, " + message):
        list(fasta_batches(write(content), DNA))


def test_an_endless_header_is_refused(write):
    with pytest.raises(FormatError, match="line 1: a header or comment runs past"):
        read_fasta(write(">x " + "ACGT" * 600_000))


def test_lambda_phage(data):
    path = data / "hmm" / "lambda_phage.fa"
    genome, (batch,) = read_fasta(path), fasta_batches(path, DNA)
    assert list(genome.keys) == list(batch.keys) == ["gi|9626243|ref|NC_001416.1|"]
    assert (type(genome.values), genome.values.dtype) == (np.ndarray, "U1")
    assert spelled(genome[0]) == "".join(path.read_text().splitlines()[1:])
    assert np.bincount(batch.values).tolist() == [12334, 11362, 12820, 11986]


def test_letters_beyond_ascii_and_files_joined_end_to_end(write, records):
    path = write(">é\xa0note\n↑↓↑\n\ufeff>b\n↓\n")
    assert records(fasta_batches(path, Symbols("↑↓"))) == {"é": [0, 1, 0], "b": [1]}

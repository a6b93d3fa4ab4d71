"""Options and arguments that subcommands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TypeVar

import click

from markovx._core.errors import ModelError
from markovx._core.options import options
from markovx.io.atomic import write_atomically
from markovx.io.files import ending, load

T = TypeVar("T")

threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    expose_value=False,
    callback=lambda context, _, threads: context.with_resource(options(threads=threads)),
    help="The most threads to use.  [default: all cores]",
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    default="-",
    help="Write to this file, whole or not at all; .gz compresses.  [default: standard output]",
)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), help="Makes the run repeatable.  [default: random]"
)


def refuse_to_replace(output: str, *inputs: str) -> None:
    """Stop if the output file is one of the input files."""
    if os.path.isfile(output) and any(
        os.path.exists(path) and os.path.samefile(path, output) for path in inputs
    ):
        raise click.UsageError(f"--output would replace the input {output}; choose another name.")


def load_model(path: str, *kinds: type[T]) -> T:
    """Load a model that must be of one of these classes."""
    model = load(path)
    if not isinstance(model, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ModelError(
            f"{path} holds {type(model).__name__}, but this command takes {wanted}; "
            "check the order of the arguments"
        )
    return model


def table_ending(output: str) -> str:
    """Return the kind of table that an output's name asks for."""
    return ".tsv" if ending(output) == ".tsv" else ".csv"


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Open the value of `output_option` for bytes."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with write_atomically(path) as file:
            yield file

"""Options and arguments that subcommands share."""

from __future__ import annotations

import os
import re
import sys
import warnings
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


@contextmanager
def advising_flags() -> Iterator[None]:
    """Spell the arguments that a solver's errors and warnings suggest as the command's options."""
    show = warnings.showwarning
    warnings.showwarning = lambda message, *rest: show(_with_flags(message), *rest)
    try:
        yield
    except ModelError as error:
        raise ModelError(_with_flags(error)) from None
    finally:
        warnings.showwarning = show


def _with_flags(message: object) -> str:
    text = str(message).replace(
        "a discount below 1, solve_finite() or solve_average()", "--discount below 1"
    )
    for option in click.get_current_context().command.params:
        if isinstance(option, click.Option):
            name, flag = option.name, option.opts[-1]
            text = re.sub(rf"\b{name}='?([\w.+-]*\w)'?", rf"{flag} \1", text)
            text = re.sub(rf"\b([Rr]aise|or) (?:the )?{name}\b", rf"\1 {flag}", text)
    return re.sub(r"(--method \w+ or) '(\w+)'", r"\1 \2", text)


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

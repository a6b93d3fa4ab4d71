"""``markovx infer``."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import islice
from math import log
from typing import Any

import click

from markovx._core.errors import DataError
from markovx._core.names import Names
from markovx.cli.shared import (
    advising_flags,
    load_model,
    open_output,
    output_option,
    refuse_to_replace,
    seed_option,
    threads_option,
)
from markovx.io.uai_file import read_evidence
from markovx.mrf.ising import Ising
from markovx.mrf.network.junction import MEMORY
from markovx.mrf.network.model import MRF
from markovx.mrf.network.results import Answer, LogPartition, Marginals, Mode
from markovx.mrf.potts import Potts

# Each task's call, and the methods that it has beside "auto", "exact" and "bp".
_TASKS = {
    "MAR": ("marginals", ["gibbs"]),
    "PR": ("log_partition", ["ais"]),
    "MAP": ("map", []),
    "MPE": ("map", []),
}
_METHODS = ["auto", "exact", "bp"]
_FILE = click.Path(dir_okay=False, readable=False)


@click.command("infer")
@click.argument("path", metavar="MODEL", type=_FILE)
@click.argument("evidence", type=_FILE, required=False)
@click.option(
    "--task",
    type=click.Choice(list(_TASKS), case_sensitive=False),
    default="MAR",
    help="MAR: marginals. PR: the partition function. MAP or MPE: the most probable assignment.  "
    "[default: MAR]",
)
@click.option("--given", multiple=True, metavar="NAME=VALUE", help="An observation. Repeat it.")
@click.option(
    "--method",
    type=click.Choice([*_METHODS, "gibbs", "ais"]),
    default="auto",
    show_default=True,
    help="auto is exact if that fits in --memory. gibbs is for MAR, and ais for PR.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "uai"]),
    default="text",
    show_default=True,
    help="uai is the competitions' result format, in which PR is a logarithm to base 10.",
)
@click.option(
    "--memory",
    type=click.FloatRange(0, 2**20),
    default=MEMORY / 2**30,
    show_default=True,
    metavar="GIB",
    help="The most for exact inference.",
)
@click.option("--damping", type=click.FloatRange(0, 1, max_open=True), help="For bp.")
@click.option("--max-iter", type=click.IntRange(min=1), help="For bp.")
@click.option("--sweeps", type=click.IntRange(min=1), help="For gibbs and ais.")
@click.option("--moves", type=click.IntRange(min=1), help="For the search of a wide MAP.")
@seed_option
@output_option
@threads_option
def command(
    path: str,
    evidence: str | None,
    task: str,
    given: tuple[str, ...],
    method: str,
    form: str,
    memory: float,
    seed: int | None,
    output: str,
    **tuning: Any,
) -> None:
    """Answer a question about a Markov random field, given a .evid file of EVIDENCE."""
    call, samplers = _TASKS[task]
    if method not in _METHODS + samplers:
        choices = ", ".join(_METHODS + samplers)
        raise click.UsageError(f"--task {task} has no --method {method}; use one of {choices}.")
    if tuning["sweeps"] is not None and not (samplers and method in ("auto", *samplers)):
        raise click.UsageError(
            "--sweeps is for --method gibbs or ais; choose one, or leave it out."
        )
    if tuning["moves"] is not None and call != "map":
        raise click.UsageError("--moves is for --task MAP; leave it out.")
    refuse_to_replace(output, path, *([evidence] if evidence else []))
    loaded: Any = load_model(path, MRF, Ising, Potts)
    model = loaded if isinstance(loaded, MRF) else loaded.to_mrf()
    options = {name: value for name, value in tuning.items() if value is not None}
    options |= {"rng": seed} if samplers else {}
    observed = _read_observations(model, evidence, given)
    with open_output(output) as file, advising_flags():
        answer = getattr(model, call)(
            evidence=observed, method=method, memory=int(memory * 2**30), **options
        )
        lines = [task, " ".join(map(repr, _as_uai(answer)))] if form == "uai" else _as_text(answer)
        file.write("".join(f"{line}\n" for line in lines).encode())
    if form == "uai" and not answer.exact:
        click.echo(f"markovx: the answer is {_standing(answer)}", err=True)


def _read_observations(model: MRF, path: str | None, given: tuple[str, ...]) -> dict[Any, Any]:
    """Return the evidence by name. A file gives positions, and an option gives names as text."""
    variables, observed = model.variables, {}
    for i, value in read_evidence(path).items() if path else ():
        if i >= len(variables) or value >= variables.sizes[i]:
            raise DataError(
                f"{path} gives variable {i} the value {value}, which the model does not have; "
                "check that the files belong together"
            )
        observed[variables.names.values[i]] = variables.values_of(i).values[value]
    spelled = _spellings(variables.names) if given else {}
    for text in given:
        left, equals, right = text.partition("=")
        if not equals:
            raise click.UsageError(f"--given {text} has no '='; write --given NAME=VALUE.")
        name = spelled.get(_squeezed(left), left)
        values = variables.values_of(model.index(name))
        found = _spellings(values).get(_squeezed(right), right)
        if observed.setdefault(name, found) != found:
            raise click.UsageError(f"The variable {name} is given two values; keep one.")
    return observed


def _spellings(names: Names) -> dict[str, Hashable]:
    return {_squeezed(name): name for name in names}


def _squeezed(name: Hashable) -> str:
    """Return a name as text, so that ``3,4`` spells the tuple ``(3, 4)``."""
    return str(name).strip().removeprefix("(").removesuffix(")").replace(", ", ",")


def _as_uai(answer: Marginals | LogPartition | Mode) -> list[float]:
    if isinstance(answer, LogPartition):
        return [answer.value / log(10)]
    if isinstance(answer, Mode):
        return [len(answer.indices), *answer.indices.tolist()]
    shares, sizes = iter(answer._shares.tolist()), answer.variables.sizes.tolist()
    return [len(sizes), *(x for size in sizes for x in (size, *islice(shares, size)))]


def _as_text(answer: Marginals | LogPartition | Mode) -> Iterator[str]:
    if isinstance(answer, LogPartition):
        error = f" +- {answer.error:.2g}" if answer.error else ""
        yield f"Partition function ({_standing(answer)})"
        yield f"ln Z     {answer.value:.13g}{error}"
        yield f"log10 Z  {answer.value / log(10):.13g}"
        return
    if isinstance(answer, Mode):
        yield f"Most probable assignment ({_standing(answer)}), log weight {answer.log_weight:.13g}"
        rows = {name: str(value) for name, value in answer.assignment.items()}
    else:
        yield f"Marginals ({_standing(answer)})"
        # Each variable takes as many of the shares as it has values.
        shares, values_of = iter(answer._shares.tolist()), answer.variables.values_of
        rows = {
            name: "  ".join(map("{}: {:.6g}".format, values_of(i).values, shares))
            for i, name in enumerate(answer)
        }
    width = max(len(str(name)) for name in rows)
    yield from (f"{name!s:<{width}}  {text}" for name, text in rows.items())


def _standing(answer: Answer) -> str:
    if answer.exact:
        return "exact"
    return f"approximate, by {answer.method}{'' if answer.converged else ', not converged'}"

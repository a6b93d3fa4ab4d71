"""``markovx info``."""

import platform
from importlib.metadata import version

import click

from markovx._core.options import build_info


@click.command("info")
def command() -> None:
    """Show versions, the instruction set and the number of threads."""
    build = build_info()
    facts = {
        "markovx": version("markovx"),
        "Python": platform.python_version(),
        "numpy": version("numpy"),
        "machine": f"{platform.system()} {platform.machine()}",
        "instruction set": f"{build['isa']} (this CPU runs {', '.join(build['available_isas'])})",
        "threads": build["threads"],
    }
    for name, fact in facts.items():
        click.echo(f"{name:<17}{fact}")

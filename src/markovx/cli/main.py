"""Finds the subcommand, runs it, and turns whatever stops it into one line and an exit status."""

from __future__ import annotations

import signal
import warnings
from collections.abc import Sequence
from importlib import import_module

import click

from markovx._core.errors import ConvergenceWarning

# Each is the `command` in the module of its name, which is imported only when it is wanted.
COMMANDS = [
    "analyze",
    "decode",
    "demo",
    "denoise",
    "explore",
    "fit",
    "infer",
    "info",
    "solve",
    "sample",
]


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"markovx.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="markovx")
def markovx() -> None:
    """Fast, exact Markov models."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. Click itself ends quietly at a closed pipe."""
    try:
        with warnings.catch_warnings(action="always", category=ConvergenceWarning):
            warnings.showwarning = lambda message, *_, **__: _say(str(message))
            return markovx.main(arguments, "markovx", standalone_mode=False) or 0
    except (click.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except MemoryError as error:
        return _fail(f"There is not enough memory. {error}")
    except (ValueError, ModuleNotFoundError) as error:
        return _fail(str(error))


def _fail(message: str, status: int = 1) -> int:
    _say(message)
    return status


def _say(message: str) -> None:
    click.echo(f"markovx: {' '.join(message.splitlines())}", err=True)

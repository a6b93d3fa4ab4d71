import subprocess
import sys

import markovx as mx
from markovx.cli.main import COMMANDS


def test_info_shows_the_instruction_set(markovx):
    assert mx.build_info()["isa"] in markovx("info").out


def test_info_loads_no_model():
    command = [sys.executable, "-v", "-m", "markovx", "info"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "import 'markovx.cli.info'" in imports
    assert "import 'markovx.hmm'" not in imports


def test_help_lists_every_subcommand(markovx):
    listing = markovx("--help").out
    assert all(f"  {name} " in listing for name in COMMANDS)


def test_a_usage_error_is_one_line(markovx):
    assert markovx("shared") == (2, "", "markovx: No such command 'shared'.\n")


def test_the_demo_shows_true_and_decoded_states_and_speed(markovx):
    status, out, _ = markovx("demo", "--threads", 1)
    assert status == 0
    assert all(part in out for part in ["\ntrue ", "\ndecoded ", "1 thread", "markovx.reference"])

"""However the command is stopped, it leaves no half-written file and no traceback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import markovx as mx
from markovx.io.files import WRITERS

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")

PROGRAM = [sys.executable, "-m", "markovx"]
WRITING = [
    "decode casino.json rolls.txt -o old.csv",
    "denoise image.png -o old.png",
    "fit rolls.txt --kind chain -o old.json",
    "infer field.uai -o old.txt",
    "sample casino.json -l 100 -o old.csv.gz",
    "solve forest.json -o old.csv",
    "solve tiger.pomdp --method qmdp -o old.alpha",
]
PRINTING = ["analyze casino.json", "demo", "explore --no-browser", "info", "--help"]
FIELD = mx.Ising((2, 2), beta=1, periodic=False).to_mrf()


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("casino.json", "forest.json", "tiger.pomdp"):
        mx.save(getattr(mx.examples, Path(name).stem)(), name)
    mx.save(FIELD, "field.uai")
    Path("rolls.txt").write_text("1626" * 10)
    Image.fromarray(np.tri(9, dtype=bool)).save("image.png")


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def on_a_full_disk(call):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4, limits[1]))
    try:
        return call()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("command", WRITING)
def test_a_full_disk_leaves_the_old_output(markovx, command):
    Path(output := command.split()[-1]).write_text("old")
    before = files()
    result = on_a_full_disk(lambda: markovx(*command.split()))
    assert (result.status, result.err) == (1, f"markovx: {output}: File too large\n")
    assert files() == before


@pytest.mark.parametrize("ending", WRITERS)
def test_a_full_disk_leaves_the_old_save(ending):
    tiger = mx.examples.tiger().replace(discount=0.1)
    values = {".csv": mx.examples.weather(), ".pomdp": tiger, ".uai": FIELD, ".evid": {0: 1}}
    value = values.get(ending) or tiger.solve(method="exact").policy
    Path(name := f"old{ending}").write_text("old")
    before = files()
    with pytest.raises(OSError, match=name):
        on_a_full_disk(lambda: mx.save(value, name))
    assert files() == before


@pytest.mark.parametrize("command", [*PRINTING, *(c.partition(" -o")[0] for c in WRITING)])
def test_a_full_or_closed_standard_output(command):
    reader, closed = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full, open(closed, "wb") as pipe:
        children = [
            subprocess.Popen([*PROGRAM, *command.split()], stdout=out, stderr=subprocess.PIPE)
            for out in (full, pipe)
        ]
    assert [(child.communicate()[1], child.returncode) for child in children] == [
        (b"markovx: No space left on device\n", 1),
        (b"", 1),
    ]


def test_a_short_write_is_an_error_without_buffering():
    command = [sys.executable, "-u", "-m", "markovx", "sample", "casino.json", "-l", "99"]
    with open("out.txt", "wb") as out:
        done = on_a_full_disk(lambda: subprocess.run(command, stdout=out, stderr=subprocess.PIPE))
    assert (done.returncode, done.stderr) == (1, b"markovx: File too large\n")


# The hash stands for any call into compiled code that never looks for a signal.
ENDLESS = """
import hashlib, os, signal, threading
import markovx as mx
from markovx.cli.process import main

def endless(*_, **__):
    threading.Timer(0.1, os.kill, [os.getpid(), {number}]).start()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

mx.MRF.marginals = endless
signal.signal({number}, signal.SIG_DFL)
main()
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_ends_a_long_call_into_compiled_code(name):
    before, number = files(), getattr(signal, name).value
    command = [sys.executable, "-c", ENDLESS.format(number=number), "infer", "field.uai", "-oout"]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (128 + number, b"")
    assert files() == before


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("decode casino.json - <&-", 1),
        ("sample casino.json -l 9 >&-", 1),
        ("sample casino.json -l 9 -o new.csv >&-", 0),
    ],
)
def test_a_closed_stream_is_no_hang_and_no_traceback(command, status):
    shell = ["sh", "-c", f'exec "$@" {command}', "sh", *PROGRAM]
    done = subprocess.run(shell, capture_output=True, timeout=60, check=False)
    assert done.returncode == len(done.stderr.splitlines()) == status

import os
import pickle
import subprocess
import sys
import threading

import pytest

from markovx._core import errors
from markovx._core import progress as progress_module
from markovx._core.options import build_info, options, progress_wanted, thread_count
from markovx._core.progress import progress


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    monkeypatch.delenv("MARKOVX_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize("kind", [errors.ModelError, errors.DataError, errors.FormatError])
def test_errors_are_public_value_errors(kind, monkeypatch):
    monkeypatch.setattr(f"markovx.{kind.__name__}", kind, raising=False)
    assert issubclass(kind, ValueError)
    assert kind.__module__ == "markovx"
    assert type(pickle.loads(pickle.dumps(kind("x")))) is kind


def test_thread_count_takes_the_most_specific_setting(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "nonsense")
    assert 1 <= thread_count() <= os.cpu_count()
    monkeypatch.setenv("OMP_NUM_THREADS", "41,2")
    assert thread_count() == 41
    monkeypatch.setenv("MARKOVX_NUM_THREADS", "7")
    assert thread_count() == 7
    with options(threads=3):
        assert build_info()["threads"] == 3


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_bad_thread_variable(monkeypatch, text):
    monkeypatch.setenv("MARKOVX_NUM_THREADS", text)
    with pytest.raises(ValueError, match="MARKOVX_NUM_THREADS"):
        thread_count()


@pytest.mark.parametrize(
    "bad", [{"threads": 0}, {"threads": 1.5}, {"threads": True}, {"progress": "no"}]
)
def test_bad_options(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))), options(**bad):
        pass


def test_options_nest_and_stay_in_their_thread():
    seen = []
    with options(threads=999, progress=True):
        with options(progress=False):
            assert (thread_count(), progress_wanted()) == (999, False)
        assert progress_wanted()
        other = threading.Thread(target=lambda: seen.append(thread_count()))
        other.start()
        other.join()
    assert seen == [thread_count()]


@pytest.mark.parametrize(
    ("delay", "wanted", "shown"),
    [(0, True, True), (0, False, False), (0, None, False), (1e9, True, False)],
)
def test_only_the_outermost_long_work_shows_a_bar(monkeypatch, capsys, delay, wanted, shown):
    monkeypatch.setattr(progress_module, "DELAY_SECONDS", delay)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    with options(progress=wanted), progress(2, "outer", "it"), progress(5, "inner", "it") as step:
        step(5)
    text = capsys.readouterr().err
    assert ("outer" in text and "0/2" in text) == shown
    assert "inner" not in text


def test_plain_use_loads_only_numpy():
    code = """
import sys
from markovx._core import names, sequences, stochastic, threads, value
states = names.Names("ab", 2, "state")
stochastic.StochasticMatrix([[1, 0], [0.5, 0.5]], states, states, "transitions")
sequences.Sequences([[1], "ab"])
threads.run_chunks(str, 1, description="")
heavy = "scipy narwhals tqdm threadpoolctl concurrent.futures numpy.ma numpy.random".split()
assert not set(heavy) & set(sys.modules), set(heavy) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)

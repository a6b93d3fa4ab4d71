"""Decoding among threads, forks, signals and imports."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import numpy as np
import pytest
from hmm_cases import change_point
from support import random_model

import markovx as mx
from markovx.hmm.engine import Pieces


def python(code, **environment):
    command = [sys.executable, "-c", dedent(code)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def workload(family):
    rng = np.random.default_rng(1)
    model = random_model(rng, 5, "holes", family)
    lengths = [*rng.integers(0, 80, 1500), 90_000, 7]
    return model, mx.Sequences(model.sample(sum(lengths), rng=rng).observations, lengths)


def all_bits(model, x):
    best = model.viterbi(x)
    paths = best.indices, model.posterior_decode(x).indices, model.sample_paths(x, rng=0)
    by_step = [found.values for found in (*paths, model.posteriors(x), model.filter(x))]
    return [hash(array.tobytes()) for array in (best.log_prob, model.log_likelihood(x), *by_step)]


@pytest.mark.parametrize("family", ["categorical", "far"])
def test_any_number_of_threads_gives_the_same_bits(isa, family):
    model, x = workload(family)
    found = []
    for threads in (1, 2, 5):
        with mx.options(threads=threads):
            found.append(all_bits(model, x))
    assert found[0] == found[1] == found[2]


def test_python_threads_share_a_fresh_model():
    model, x = workload("far")
    expected, fresh = all_bits(model, x), model.replace()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(all_bits, [fresh] * 4, [x] * 4)) == [expected] * 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gives_the_same_bits():
    code = """
        import os, signal, markovx as mx
        model = mx.examples.casino()
        x = model.sample(200, count=3000, rng=0).observations
        expected = model.posteriors(x).tobytes()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(model.posteriors(x).tobytes() != expected)
        print(os.wait()[1])
    """
    assert python(code, MARKOVX_NUM_THREADS="3").stdout == "0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("shape", [(10**8,), (10**5, 1000)])
@pytest.mark.parametrize("call", ["log_likelihood", "viterbi"])
def test_ctrl_c_stops_a_call_that_would_take_many_minutes(call, shape):
    code = f"""
        import signal, numpy as np, markovx as mx
        signal.signal(signal.SIGINT, signal.default_int_handler)
        emissions = mx.emissions.Categorical(np.ones((500, 1)))
        model = mx.HMM(np.ones(500), np.ones((500, 500)), emissions, normalize=True)
        model.{call}([0])
        try:
            print("started", flush=True)
            model.{call}(np.broadcast_to(0, {shape}))
        except KeyboardInterrupt:
            print("stopped", model.log_likelihood([0, 0]) > -1)
    """
    with subprocess.Popen([sys.executable, "-c", dedent(code)], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"started\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == b"stopped True\n"
        finally:
            child.kill()


@pytest.mark.parametrize(
    "call", ["viterbi", "log_likelihood", "posteriors", "filter", "posterior_decode", "trellis"]
)
def test_the_floating_point_mode_is_left_alone(isa, call):
    model, x = change_point()
    with np.errstate(all="raise"):
        getattr(model, call)(x)
    assert (sys.float_info.min / 4).hex() == "0x0.4000000000000p-1022"


def test_the_environment_chooses_the_instruction_set(isa):
    code = """
        import sys, markovx as mx
        emissions = mx.emissions.Categorical([[1]] * 8)
        mx.HMM([1] * 8, [[1] * 8] * 8, emissions, normalize=True).viterbi([0])
        print(mx.build_info()["isa"], *(name for name in sys.modules if "_kernels.hmm_" in name))
    """
    assert python(code, MARKOVX_ISA=isa).stdout.split() == [isa, f"markovx._kernels.hmm_{isa}"]


def test_an_instruction_set_that_the_cpu_lacks():
    failed = python("import markovx; markovx.HMM", MARKOVX_ISA="avx1024")
    assert "MARKOVX_ISA asks for 'avx1024'" in failed.stderr


def test_a_first_decode_loads_only_numpy():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import markovx as mx
        mx.examples.casino().viterbi("1266").path
        mx.HMM([1], [[1]], mx.emissions.Gaussian([0], variances=1)).posteriors([0.5, None])
        print(*set(sys.modules) - before)
    """
    loaded = set(python(code).stdout.split())
    packages = {name.partition(".")[0] for name in loaded if "cython" not in name}
    assert packages - sys.stdlib_module_names <= {"markovx", "numpy"}
    assert "markovx.hmm.model" in loaded
    assert not loaded & {"numpy.ma", "numpy.random", "concurrent.futures"}


def test_what_working_space_held_before_does_not_matter(small_chunks, monkeypatch):
    model = mx.examples.casino()
    x = model.sample(900, rng=0).observations
    expected = model.posteriors(x)
    monkeypatch.setattr(Pieces, "empty_table", lambda _, *shape: np.full(shape, np.nan))
    assert (model.posteriors(x) == expected).all()

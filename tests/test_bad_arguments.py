"""No argument may crash a call, or get an error that points into markovx rather than at itself.

Each parameter of each public call gets a few wrong values. ``WRONG_VALUES=1000`` gives it all.
"""

import dataclasses
import inspect
import os
import random
import traceback
from contextlib import contextmanager, suppress

import dask
import numpy as np
import pytest
import scipy.sparse
from matplotlib import pyplot
from public_calls import COINS, ROWS, STEPS, SUBJECTS, calls_of
from wrong_values import PLAIN, wrong_values

import markovx as mx

pytestmark = pytest.mark.filterwarnings("ignore")

N_TRIED = int(os.environ.get("WRONG_VALUES", "4"))
# numpy refuses a huge array at once, with its shape and size.
REFUSALS = ValueError, TypeError, KeyError, OverflowError, MemoryError
EXAMPLES = "classic_models", "simulator"  # kept short, so Python may refuse in its own words
# These count work that needs no memory, so a huge one is a fair request for an endless job.
WORK = {
    "birth",
    "interval",
    "burn_in",
    "generations",
    "k",
    "restarts",
    "samples",
    "simulations",
    "steps",
    "thin",
}


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dask.config.set(scheduler="synchronous"):
        yield
    pyplot.close("all")


@contextmanager
def refusal(*, in_our_words):
    """Allow a refusal. One in our words comes from a ``raise`` in markovx, not from numpy."""
    try:
        yield
    except REFUSALS as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        is_ours = last.filename.startswith(tuple(mx.__path__)) and last.line.startswith("raise")
        if in_our_words and not is_ours:
            raise


def cases(name):
    """Yield each call of a subject: its name, function and good arguments, and a parameter."""
    for call, (function, good) in calls_of(name).items():
        yield from ((call, function, good, parameter) for parameter in good)


def use(made, name):
    """Call the methods of what a constructor has accepted. They may refuse, but not crash."""
    subject = SUBJECTS[name]()[0]
    for call, (function, good) in calls_of(name).items():
        if getattr(function, "__self__", None) is subject:
            with suppress(Exception):
                getattr(made, call)(**good)


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_wrong_argument_gives_a_result_or_a_refusal(name):
    for call, (function, good) in calls_of(name).items():
        missing = [key for key in good if good[key] is inspect.Parameter.empty]
        assert not missing, f"Give {call} a good value for each of {missing} in public_calls.py."
        function(**good)
    for call, function, good, parameter in cases(name):
        values = wrong_values(good[parameter], huge=parameter not in WORK)
        # Nothing checks the fields of a result that its user has changed.
        is_result = dataclasses.is_dataclass(good[parameter]) or parameter == "runs"
        if is_result and name == "plots":  # which run no kernel, and would only test scipy
            values = PLAIN
        chooser = random.Random(f"{name}.{call}.{parameter}")
        for how in ["True", *chooser.sample(list(values), min(N_TRIED, len(values)))]:
            print(f"{call}({parameter}: {how})")
            is_unchecked = dataclasses.is_dataclass(function) or (is_result and how not in PLAIN)
            is_plain = how in PLAIN and name not in EXAMPLES
            with suppress(Exception) if is_unchecked else refusal(in_our_words=is_plain):
                made = function(**good | {parameter: values[how]})
                if call == "new":
                    use(made, name)
                elif dask.is_dask_collection(made):
                    made.compute()


def test_every_public_class_is_a_subject():
    tried = {mx.HDPHMM, *(kind for make in SUBJECTS.values() for kind in type(make()[0]).__mro__)}
    modules = mx, mx.emissions, mx.durations, mx.estimators, mx.priors
    public = {getattr(module, name) for module in modules for name in module.__all__}
    classes = {kind for kind in public if inspect.isclass(kind) and not issubclass(kind, Exception)}
    # Only markovx makes these.
    results = {"ConvergenceMonitor", "Fit", "MatchedAccuracy", "Suffixes"}
    assert {kind.__name__ for kind in classes - tried} == results


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_flag_is_true_or_false(name):
    for _, function, good, parameter in cases(name):
        declared = inspect.signature(function).parameters.get(parameter)
        if declared and declared.annotation in (bool, "bool", "bool | None"):
            with pytest.raises(ValueError, match=f"{parameter} .*True or False"):
                function(**good | {parameter: "no"})


@pytest.mark.parametrize(
    "call", [mx.pagerank, mx.MarkovChain, mx.Network, lambda bad: mx.Option([0], bad, [1])]
)
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
@pytest.mark.parametrize(
    ("indices", "starts", "message"),
    [
        ([1, 10**9], [0, 1, 2], "index 1000000000 is outside 0 to 1"),
        ([-1, 0], [0, 1, 2], "index -1 is outside 0 to 1"),
        ([1, 0], [0, 10**9, 2], "indptr must be 3 numbers that rise from 0 to 2"),
    ],
)
def test_a_damaged_sparse_matrix_is_refused(call, kind, indices, starts, message):
    with pytest.raises(ValueError, match=message):
        call(kind(([1.0, 1.0], indices, starts), shape=(2, 2)))


@pytest.mark.parametrize("model", [COINS, mx.durations.Table(ROWS)])
@pytest.mark.parametrize("states", [[2], [-1], [2**31], [0.5], [[0]]])
def test_states_to_sample_or_take_must_be_positions(model, states):
    with pytest.raises(ValueError, match="positions from 0 to 1"):
        model.sample(states, np.random.default_rng(0))
    with pytest.raises(ValueError, match="positions from 0 to 1"):
        model.take(states)


def test_a_policy_refuses_beliefs_of_another_width():
    with pytest.raises(mx.DataError, match=r"shape \(B, 2\)"):
        mx.AlphaPolicy(ROWS, [0, 1]).best(np.ones((3, 1)))


def test_a_stream_does_not_take_a_semi_markov_model_for_an_hmm():
    with pytest.raises(TypeError, match=r"not HSMM. Use model.stream"):
        mx.Stream(mx.examples.activities())


@pytest.mark.parametrize("rng", [-1, 1.5, "seed"])
def test_a_bad_seed_is_named(rng):
    with pytest.raises(ValueError, match=f"rng is {rng!r}, but must be a whole number"):
        mx.examples.weather().sample(3, rng=rng)


def test_a_kernel_gets_an_aligned_copy_of_a_misaligned_array():
    codes, numbers = (wrong_values(good)["unaligned"] for good in (STEPS, ROWS[0]))
    assert not codes.flags.aligned
    assert COINS._encode(codes).flags.aligned
    assert mx.emissions.Gaussian([0.0], variances=1.0)._encode(numbers).flags.aligned


def test_a_prior_made_by_hand_takes_lists_and_refuses_a_negative_count():
    prior = mx.priors.PoissonPrior(mx.emissions.Poisson([1, 1]), [[2], [6]], [[1], [2]])
    assert prior.mean().rates == pytest.approx([2, 3])
    assert prior.expected_log_emissions([]).shape == (0, 2)
    with pytest.raises(mx.ModelError, match="concentrations has -1"):
        mx.priors.Dirichlet([-1, 2])

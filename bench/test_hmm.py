"""Hidden Markov models, beside hmmlearn, dynamax and deeptime."""

import math
import subprocess
import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from harness import machine
from harness.processes import in_fresh_process
from markovx.reference import gaussian as reference_gaussian
from markovx.reference import hmm as reference_hmm
from peers.hmm import Work, deeptime, dynamax, hmmlearn

SYMBOLS, FEATURES = 32, 13
STEPS = {4: 200_000, 16: 100_000, 64: 25_600, 256: 12_800}  # by the number of states

# With many states the slow contestants are timed on a slice of the data.
PEER_MOVES, REFERENCE_MOVES = 30_000_000, 50_000  # steps * states**2

CALLS = {
    "viterbi": mx.HMM.viterbi,
    "log_likelihood": mx.HMM.log_likelihood,
    "posteriors": mx.HMM.posteriors,
    "em": lambda model, x: model.update(model.statistics(x)),
}
PASSES = {"viterbi": 1, "log_likelihood": 1, "posteriors": 2, "em": 3}  # over the transitions
DECODING = ["viterbi", "log_likelihood", "posteriors"]
TASKS = [*DECODING, "em"]
OPERATIONS = dict(
    zip(TASKS, ["Viterbi", "Log-likelihood", "Posteriors", "EM iteration"], strict=True)
)


@cache
def random_work(emissions, n_states, shape):
    """Return a dense model that is half sticky, with data drawn from it."""
    rng, steps = np.random.default_rng(n_states), STEPS[n_states]
    lengths = {
        "batch": np.full(steps // 200, 200),
        "ragged": rng.integers(5, 61, steps // 32),
        "long": np.array([steps]),
    }[shape]
    if emissions == "categorical":
        parameters = {"probabilities": rng.dirichlet(np.ones(SYMBOLS), n_states)}
    else:
        size = n_states, FEATURES
        parameters = {"means": rng.normal(0, 0.5, size), "variances": rng.uniform(0.5, 1.5, size)}
    initial, *rows = rng.dirichlet(np.ones(n_states), 1 + n_states)
    work = Work(initial, (np.eye(n_states) + rows) / 2, None, lengths, **parameters)
    return replace(work, x=model_of(work).sample(lengths.sum(), rng=rng).observations)


def model_of(work, states=None, symbols=None):
    if work.is_categorical:
        emissions = mx.emissions.Categorical(work.probabilities, symbols=symbols)
    else:
        emissions = mx.emissions.Gaussian(work.means, variances=work.variances)
    return mx.HMM(work.initial, work.transitions, emissions, states=states)


def data_of(work):
    """Return the data as a user would hold it: one sequence, an array of them, or `Sequences`."""
    if len(work.lengths) == 1:
        return work.x
    if np.ptp(work.lengths) == 0:
        return work.x.reshape(len(work.lengths), -1, *work.x.shape[1:])
    return mx.Sequences(work.x, work.lengths)


def our_call(work, task):
    return partial(CALLS[task], model_of(work), data_of(work))


def flat(by_step):
    return (by_step.values if isinstance(by_step, mx.Sequences) else by_step).ravel()


def check(work, task, theirs, ours=None):
    """Check an answer, in the form that `peers.hmm` gives it, against markovx's result."""
    ours = our_call(work, task)() if ours is None else ours
    if task == "viterbi":  # paths may tie, so each must score the best log probability
        for path in flat(ours.indices), theirs:
            both = mx.Sequences(work.x, work.lengths), mx.Sequences(path, work.lengths)
            assert_allclose(model_of(work).path_log_prob(*both), ours.log_prob, rtol=1e-10)
    elif task == "log_likelihood":
        assert_allclose(np.sum(ours), theirs, rtol=1e-10)
    elif task == "posteriors":
        assert_allclose(flat(ours), theirs.ravel(), atol=1e-8)
    else:
        fitted = ours.emissions
        emitted = fitted.probabilities if work.is_categorical else fitted.means
        assert_allclose(ours.transitions, theirs[0], atol=1e-8)
        assert_allclose(emitted, theirs[1], atol=1e-8)


def time_peer(row, peer, work, task, *settings, ours=None):
    theirs = row.peer_apart(peer.__name__, peer, work, task, *settings, units=len(work.x))
    check(work, task, theirs, ours)


def time_reference(row, work, task):
    """Time the start of the first sequence. For EM, that is the expected moves alone."""
    part = work.head(min(work.lengths[0], max(2, REFERENCE_MOVES // work.transitions.size)))
    function = getattr(reference_hmm, "expected_transitions" if task == "em" else task)

    def call():
        if part.is_categorical:
            logs = np.log(part.probabilities.T[part.x])
        else:
            logs = reference_gaussian.log_density(part.x, part.means, part.variances)
        return function(part.initial, part.transitions, logs)

    found = row.reference(call, units=len(part.x))
    if task == "em":
        assert_allclose(found, model_of(part).trellis(part.x).pair_posteriors.sum(0), atol=1e-10)
    else:
        check(part, task, found.path if task == "viterbi" else found)


def label(value):
    return f"n{value}" if isinstance(value, int) else value


@pytest.mark.parametrize(("task", "operation"), OPERATIONS.items(), ids=OPERATIONS)
@pytest.mark.parametrize("n_states", STEPS, ids=label)
@pytest.mark.parametrize("emissions", ["categorical", "Gaussian"])
@pytest.mark.parametrize("shape", ["batch", "ragged", "long"])
def test_grid(row, shape, emissions, n_states, task, operation):
    """{operation}: {shape}, {emissions}, 4 to 256 states."""
    work = random_work(emissions, n_states, shape)
    ours = row.ours(our_call(work, task), units=len(work.x), unit="step")
    part = work.head(PEER_MOVES // n_states**2)
    for peer in hmmlearn, deeptime:
        time_peer(row, peer, part, task)
    if task in ("log_likelihood", "posteriors"):  # its matrix products gain from a large batch
        time_peer(row, dynamax, work, task, ours=ours)
    else:  # it works on a whole matrix for each sequence, so a large batch gains nothing
        time_peer(row, dynamax, part, task)
        if len(part.x) < len(work.x):
            on_all, _ = hmmlearn(work, task)
            check(work, task, on_all(), ours)
    if shape == "batch":  # the reference takes one sequence, so the shapes are all alike to it
        time_reference(row, work, task)

    density_flops = 0 if work.is_categorical else 3 * n_states * FEATURES
    row.limited_by(flops=2 * PASSES[task] * n_states**2 + density_flops)
    row.expect_speedup(2)
    if shape != "long":
        row.expect_speedup(10, over="hmmlearn")


@pytest.mark.parametrize("task", DECODING)
def test_small_call(row, task):
    """One decoding call on 200 steps, 4 states."""
    work = random_work("categorical", 4, "long").head(200)
    ours = row.ours(our_call(work, task))
    for peer in hmmlearn, dynamax, deeptime:
        check(work, task, row.peer_apart(peer.__name__, peer, work, task), ours)
    row.expect_speedup(2)


def test_import_and_first_decode(row):
    """Import and a first decode."""

    def python(code):
        return partial(subprocess.check_output, [sys.executable, "-c", code], text=True)

    decode = python(
        "import markovx as mx\n"
        "coins = mx.emissions.Categorical([[0.9, 0.1], [0.1, 0.9]])\n"
        "print(mx.HMM([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], coins).viterbi([0, 0, 1, 1]).path)"
    )
    assert row.ours(decode).strip() == "[0 0 1 1]"
    row.peer("import numpy", python("import numpy"))
    row.expect_at_most(1 / row.speedup(), 1.5, "times import numpy")


def race_to_named_paths(row, work, x, states, symbols):
    """Decode `x`, which has names, while hmmlearn is handed the ready-made integers of `work`."""
    model = model_of(work, states, symbols)
    named = row.ours(lambda: model.viterbi(x).path, units=len(work.x), unit="step")
    ours = model.viterbi(x)
    assert_array_equal(flat(named), np.array(states)[flat(ours.indices)])
    time_peer(row, hmmlearn, work, "viterbi", ours=ours)
    row.expect_speedup(2)


def test_phage_genome(row, data):
    """Phage genome, from a string to a named path."""
    _, *lines = (data / "hmm" / "lambda_phage.fa").read_text().splitlines()
    genome = "".join(lines)
    work = Work(
        np.array([0.5, 0.5]),
        np.array([[0.999, 0.001], [0.001, 0.999]]),
        np.array(["ACGT".index(base) for base in genome]),
        np.array([len(genome)]),
        probabilities=np.array([[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]]),
    )
    race_to_named_paths(row, work, genome, ["AT-rich", "GC-rich"], "ACGT")


def test_treebank(row, data):
    """Treebank sentences, from words to named paths."""
    text = (data / "hmm" / "ewt" / "train.tsv").read_text(encoding="utf-8")
    tagged = [
        [line.split("\t") for line in each.split("\n")] for each in text.strip().split("\n\n")
    ]
    sentences = [[word for word, *_ in sentence] for sentence in tagged]
    words, x = np.unique([word for sentence in sentences for word in sentence], return_inverse=True)
    tags, y = np.unique([tag for sentence in tagged for _, tag, _ in sentence], return_inverse=True)

    def frequencies(rows, columns, n_columns):
        counts = np.full((len(tags), n_columns), 0.1)
        np.add.at(counts, (rows, columns), 1)
        return counts / counts.sum(axis=1, keepdims=True)

    work = Work(
        np.bincount(y) / len(y),
        frequencies(y[:-1], y[1:], len(tags)),
        x,
        np.array([len(sentence) for sentence in sentences]),
        probabilities=frequencies(y, x, len(words)),
    )
    race_to_named_paths(row, work, sentences, tags.tolist(), words.tolist())


@pytest.mark.parametrize("task", DECODING)
def test_left_to_right(row, task):
    """Decoding, left to right, 1,000 states."""
    n_states, steps, rng = 1000, 10_000, np.random.default_rng(0)
    transitions = 0.9 * np.eye(n_states) + 0.1 * np.eye(n_states, k=1)
    transitions[-1, -1] = 1
    probabilities = rng.dirichlet(np.ones(SYMBOLS), n_states)
    work = Work(np.eye(n_states)[0], transitions, None, np.array([steps]), probabilities)
    work = replace(work, x=model_of(work).sample(steps, rng=rng).observations)
    row.ours(our_call(work, task), units=steps, unit="step")
    time_peer(row, hmmlearn, work.head(200), task, "log")  # scaling underflows in such models
    row.expect_speedup(100)


@pytest.mark.parametrize("task", DECODING)
@pytest.mark.parametrize("n_states", [3, 37], ids=label)
def test_beyond_the_range_of_floats(row, n_states, task):
    """Extra: decoding data that underflows, 3 and 37 states."""
    steps, means = 40_000, 6.0 * np.arange(n_states)[:, None]
    leave = n_states / steps
    transitions = (1 - leave) * np.eye(n_states) + leave * np.eye(n_states, k=1)
    transitions[-1, -1] = 1
    work = Work(np.eye(n_states)[0], transitions, None, np.array([steps]))
    work = replace(work, means=means, variances=np.ones_like(means))
    work = replace(work, x=model_of(work).sample(steps, rng=0).observations)
    row.ours(our_call(work, task), units=steps, unit="step")
    time_peer(row, hmmlearn, work.head(PEER_MOVES // 10 // n_states**2), task, "log")
    row.expect_speedup(2)


@pytest.mark.parametrize("task", DECODING)
@pytest.mark.parametrize("n_states", [3, 7, 37], ids=label)
def test_transitions_by_step(row, n_states, task):
    """Extra: decoding with a matrix for each step, 3 to 37 states."""
    steps, rng = min(100_000, 5_000_000 // n_states**2), np.random.default_rng(0)
    initial, *rows = rng.dirichlet(np.ones(n_states), 1 + n_states)
    x, probabilities = rng.integers(SYMBOLS, size=steps), rng.dirichlet([1] * SYMBOLS, n_states)
    work = Work(initial, np.array(rows), x, np.array([steps]), probabilities)
    by_step = rng.dirichlet(np.ones(n_states), (steps - 1, n_states))
    ours = row.ours(partial(our_call(work, task), transitions=by_step), units=steps, unit="step")
    theirs = row.peer_apart("dynamax", dynamax, replace(work, transitions=by_step), task)
    if task == "viterbi":
        assert_array_equal(ours.indices, theirs)
    else:
        check(work, task, theirs, ours)
    row.expect_speedup(2)


def test_a_million_short_sequences(row):
    """Extra: Viterbi on a million sequences of 1 to 3 steps."""
    lengths = np.random.default_rng(0).integers(1, 4, 1_000_000)
    work = random_work("categorical", 4, "long")
    work = replace(work, x=np.resize(work.x, lengths.sum()), lengths=lengths)
    row.ours(our_call(work, "viterbi"), units=len(work.x), unit="step")
    for peer in hmmlearn, deeptime:
        time_peer(row, peer, work.head(10_000), "viterbi")
    row.expect_speedup(2)


@pytest.mark.parametrize("form", ["lists", "frames"])
def test_other_forms(row, form):
    """Extra: Viterbi on {form}, where hmmlearn is handed an array."""
    work = random_work("Gaussian", 16, "batch")
    model, batch = model_of(work), data_of(work)
    x = batch.tolist() if form == "lists" else list(map(pd.DataFrame, batch))
    ours = row.ours(lambda: model.viterbi(x), units=len(work.x), unit="step")
    assert_array_equal(flat(ours.indices), flat(model.viterbi(batch).indices))
    time_peer(row, hmmlearn, work.head(10_000), "viterbi")
    row.expect_speedup(2)


def test_missing_values(row):
    """Extra: posteriors with a tenth of the values missing."""
    work = random_work("Gaussian", 16, "batch")
    model, batch = model_of(work), data_of(work)
    x = np.where(np.random.default_rng(0).random(batch.shape) < 0.1, np.nan, batch)
    ours = row.ours(lambda: model.posteriors(x), units=len(work.x), unit="step")
    logs = reference_gaussian.log_density(x[0], work.means, work.variances)
    assert_allclose(
        ours[0], reference_hmm.posteriors(work.initial, work.transitions, logs), atol=1e-8
    )
    time_peer(row, hmmlearn, work.head(10_000), "posteriors")  # which has no missing values
    row.expect_speedup(2)


def working_memory(task, steps):
    model = model_of(random_work("categorical", 4, "long"))
    x = np.random.default_rng(0).integers(SYMBOLS, size=steps, dtype=np.uint8)
    result, growth = machine.memory_growth(lambda: CALLS[task](model, x))
    return growth - getattr(result.indices if task == "viterbi" else result, "nbytes", 0)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("millions", [10, 100], ids=lambda millions: f"{millions}M")
def test_memory(row, millions, task):
    """Memory on {millions} million steps, 4 states."""
    extra = in_fresh_process(working_memory, task, millions * 10**6)
    row.expect_at_most(extra / 2**20, 64, "MiB beyond input and result")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("shape", "emissions", "n_states"),
    [
        ("batch", "categorical", 4),
        ("ragged", "categorical", 16),
        ("batch", "Gaussian", 16),
        ("batch", "categorical", 256),
    ],
    ids=label,
)
def test_two_threads(row, shape, emissions, n_states, task):
    """Batches on two threads."""
    work = random_work(emissions, n_states, shape)
    copies = math.ceil(0.06 / machine.best_time(our_call(work, task)))  # the target is past 50 ms
    work = replace(work, x=np.concatenate([work.x] * copies), lengths=np.tile(work.lengths, copies))
    call = our_call(work, task)
    one, two = row.ours(call, units=len(work.x), unit="step"), row.expect_two_threads(call)
    if task == "em":
        assert one == two
    else:
        assert_array_equal(*(flat(r.indices if task == "viterbi" else r) for r in (one, two)))

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hhmm_cases import ROOTS, Twin, build, wild
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, norm, poisson

import markovx as mx

X = [0, 2, 1, 1]
CASES = pytest.mark.parametrize(
    ("name", "censored"), [(name, censored) for name in ROOTS for censored in (True, False)]
)


@cache
def enumerated(name, censored):
    twin = Twin(build(name, censored))
    paths = twin.paths(X)
    odds = {twin.describe(path): path.probability for path in paths}
    assert len(odds) == len(paths) > 5
    return twin.model, twin, odds


def marginals(model, odds):
    table = np.zeros((len(next(iter(odds))[0]), model.n_states))
    for (names, _, _), probability in odds.items():
        table[np.arange(len(names)), list(map(model.index, names))] += probability
    return table / sum(odds.values())


def assert_drawn_from(counts, odds):
    assert set(counts) <= set(odds)
    expected = np.array(list(odds.values())) * counts.total() / sum(odds.values())
    seen, rare = np.array([counts[key] for key in odds]), expected < 5
    pooled = (np.append(a[~rare], a[rare].sum() + 1) for a in (seen, expected))
    assert chisquare(*pooled).pvalue > 1e-3


@CASES
def test_likelihood_and_posteriors_match_enumeration(name, censored):
    model, twin, odds = enumerated(name, censored)
    assert_allclose(twin.likelihood(X), sum(odds.values()), rtol=1e-12)
    assert_allclose(model.log_likelihood(X), np.log(sum(odds.values())), rtol=1e-12)
    assert_allclose(model.posteriors(X), marginals(model, odds), atol=1e-12)
    tops = np.array([[state[:1] == top for top in model.states_at(0)] for state in model.states])
    assert_allclose(model.posteriors(X, level=0), marginals(model, odds) @ tops, atol=1e-12)


@CASES
def test_longer_data_matches_the_reference_on_every_instruction_set(name, censored, isa):
    model, x = build(name, censored, seed=1), np.random.default_rng(1).integers(3, size=11)
    assert_allclose(model.log_likelihood(x), np.log(Twin(model).likelihood(x)), rtol=1e-12)


@CASES
def test_the_best_nested_paths_match_enumeration(name, censored):
    model, twin, odds = enumerated(name, censored)
    found = [model.viterbi(X), *model.best_paths(X, 40)]
    best = np.log(sorted(odds.values(), reverse=True))
    assert_allclose([path.log_prob for path in found], [best[0], *best[:40]], rtol=1e-12)
    assert len(set(map(twin.read, found))) == min(40, len(odds))
    for path in found:
        assert_allclose(np.log(odds[twin.read(path)]), path.log_prob, rtol=1e-12)
        assert_allclose(model.path_log_prob(X, path), path.log_prob, rtol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_hierarchies_of_any_form_match_enumeration(seed):
    twin, x = Twin(model := wild(seed)), [seed % 3, None, seed // 3 % 3]
    odds = {twin.describe(path): path.probability for path in twin.paths(x)}
    assert_allclose(np.exp(model.log_likelihood(x)), sum(odds.values()), rtol=1e-10)
    found = model.best_paths(x, 5, on_impossible="mask")
    assert_allclose([odds[twin.read(path)] for path in found], sorted(odds.values())[:-6:-1])
    if odds:
        assert_allclose(model.posteriors(x), marginals(model, odds), atol=1e-10)
        drawn = model.sample_paths(x, nested=True, rng=0)
        assert_allclose(np.exp(model.path_log_prob(x, drawn)), odds[twin.read(drawn)])


@CASES
def test_posterior_decoding_has_the_greatest_sum(name, censored):
    model, twin, odds = enumerated(name, censored)
    table, found = marginals(model, odds), model.posterior_decode(X)
    sums = [table[range(len(X)), list(map(model.index, names))].sum() for names, _, _ in odds]
    assert_allclose(table[range(len(X)), found.indices].sum(), max(sums))
    assert_allclose(found.log_prob, np.log(odds[twin.read(found)]))


@pytest.mark.parametrize(("name", "censored"), [("shared", False), ("tables", True)])
def test_drawn_nested_paths_follow_the_posterior(name, censored):
    model, twin, odds = enumerated(name, censored)
    drawn = model.sample_paths(np.tile(X, (3000, 1)), nested=True, rng=0)
    rows = zip(drawn.indices, drawn._cuts, strict=True)
    distinct = Counter((tuple(indices), tuple(cuts)) for indices, cuts in rows)
    alone = (mx.NestedDecoding(np.array(i), None, np.array(c), model._outline) for i, c in distinct)
    counts = Counter(dict(zip(map(twin.read, alone), distinct.values(), strict=True)))
    assert_drawn_from(counts, odds)


@CASES
def test_samples_follow_the_likelihood(name, censored):
    model, every = build(name, censored), np.indices((3, 3, 3)).reshape(3, -1).T
    odds = dict(zip(map(tuple, every.tolist()), np.exp(model.log_likelihood(every)), strict=True))
    sample = model.sample(3, count=20_000, rng=0)
    assert_drawn_from(Counter(map(tuple, sample.observations.tolist())), odds)
    assert np.isfinite(model.path_log_prob(sample.observations, sample.nested)).all()


@pytest.mark.parametrize("name", ROOTS)
def test_filters_forecasts_and_streams_agree_with_posteriors(name):
    model = build(name)
    filtered = [model.posteriors(X[: t + 1])[-1] for t in range(len(X))]
    assert_allclose(model.filter(X), filtered, atol=1e-12)
    assert_allclose(model.forecast(X, 2), model.posteriors([*X, None, None])[-2:], atol=1e-12)
    if name == "tails":
        with pytest.raises(mx.ModelError, match="as a table"):
            model.stream()
    else:
        assert_allclose(list(map(model.stream().update, X)), filtered, atol=1e-12)


def test_a_forecast_lacks_the_probability_that_the_root_has_ended():
    coins = mx.emissions.Categorical([[0.9, 0.1], [0.2, 0.8]])
    root = mx.Level([1, 0], [[0.5, 0.25], [0.25, 0.5]], [0.25, 0.25], coins)
    ahead = mx.HHMM(root, censored=False).forecast([0, 1], 20)
    assert_allclose(ahead.sum(axis=1), 0.75 ** np.arange(1, 21))


def test_names_stand_for_all_their_nested_paths():
    model, _, odds = enumerated("shared", True)
    names = tuple(model.viterbi(X).path)
    total = sum(probability for key, probability in odds.items() if key[0] == names)
    assert_allclose(model.path_log_prob(X, list(names)), np.log(total))
    assert_allclose(model.flatten().path_log_prob(X, list(names)), np.log(total))
    with pytest.raises(mx.DataError, match="where each visit ends"):
        build("tables").path_log_prob([0], [("q",)])


def test_one_level_equals_the_hmm(small_chunks):
    hmm = mx.examples.casino()
    model = mx.HHMM(mx.Level(hmm.initial, hmm.transitions, 0, hmm.emissions, states=hmm.states))
    x = hmm.sample(700, rng=0).observations
    for call in ("log_likelihood", "perplexity", "posteriors", "filter"):
        assert_allclose(getattr(model, call)(x), getattr(hmm, call)(x), rtol=1e-12)
    ours, theirs = model.viterbi(x), hmm.viterbi(x)
    assert_allclose(ours.log_prob, theirs.log_prob, rtol=1e-13)
    assert list(ours.segments(0)) == list(theirs.segments())
    assert_array_equal(model.posterior_decode(x).indices, hmm.posterior_decode(x).indices)
    ours, theirs = (m.refit(x, max_iter=5, tolerance=None, smoothing=0.5) for m in (model, hmm))
    assert_allclose(ours.history, theirs.history, rtol=1e-12)
    assert_allclose(ours.model.root.transitions, theirs.model.transitions, rtol=1e-10)
    assert ours.n_parameters == theirs.n_parameters


@pytest.mark.parametrize(("exit", "n_visits"), [(0.1, 1), (0.9, 3)])
def test_a_move_within_differs_from_leaving_and_entering_again(exit, n_visits):
    inner = mx.Level([1], [[1]], exit, mx.emissions.Categorical([[1.0]]))
    found = mx.HHMM(mx.Level([1], [[1]], 0, [inner])).viterbi([0, 0, 0])
    assert len(found.segments(0)) == n_visits
    assert found.exits.tolist() == [[False, exit > 0.5]] * 2 + [[False, False]]


def test_a_visit_far_beyond_its_usual_durations_is_exact():
    emissions = mx.emissions.Gaussian([0.0, 30.0], variances=1.0)
    lasting = mx.durations.Poisson([1.0, 2.0])
    model = mx.HHMM(mx.Level([1, 0], [[0, 1], [1, 0]], 0, emissions, durations=lasting))
    x = np.array([0.0] * 150 + [30.0])
    expected = poisson.logpmf(149, 1) + 151 * norm.logpdf(0)
    assert_allclose([model.log_likelihood(x), model.viterbi(x).log_prob], expected, rtol=1e-12)
    assert_allclose(model.refit(x, max_iter=0).log_likelihood, expected, rtol=1e-12)
    ends = np.exp(poisson.logpmf(149, 1) - np.logaddexp.reduce(poisson.logpmf(range(149, 400), 1)))
    assert_allclose(model.forecast(x[:150], 1)[0, 1], ends, rtol=1e-9)


@pytest.mark.parametrize("name", ["shared", "tails"])
def test_batches_and_long_sequences_agree_with_sequences(name, request):
    model, rng = build(name), np.random.default_rng(0)
    batch = [rng.integers(3, size=n) for n in (5, 0, 300, 1)]
    alone = [(model.viterbi(x), model.posteriors(x)) for x in batch]
    request.getfixturevalue("small_chunks")
    model = build(name)
    found, posteriors = model.viterbi(batch), model.posteriors(batch)
    assert_allclose(model.path_log_prob(batch, found), found.log_prob)
    for i, (path, table) in enumerate(alone):
        assert_allclose(found.log_prob[i], path.log_prob)
        assert_allclose(posteriors[i], table, atol=1e-10)
    for i in (0, 1, 3):
        assert_array_equal(found.exits[i], alone[i][0].exits)
        assert_array_equal(found.path_at(1)[i], alone[i][0].path_at(1))
        assert list(found.segments(0)[i]) == list(alone[i][0].segments(0))


def test_an_impossible_sequence_is_named_or_masked():
    model, batch = mx.examples.words(typos=0), mx.Sequences(["cat", "cta"])
    with pytest.raises(mx.DataError, match="Sequence 1 is impossible at step 1"):
        model.viterbi(batch)
    for call in (model.viterbi, model.posterior_decode):
        found = call(batch, on_impossible="mask")
        assert found.log_prob[1] == -np.inf
        assert found.exits[1].mask.all()
        assert list(map(len, found.segments(1))) == [1, 0]
    assert model.posteriors(batch, level=0, on_impossible="mask")[1].mask.all()
    assert model.sample_paths(batch, nested=True, on_impossible="mask", rng=0).path[1].mask.all()
    assert model.best_paths(batch, 2, on_impossible="mask")[1] == []

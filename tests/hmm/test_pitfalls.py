"""What other libraries get wrong, published answers, and models at the edge of a double's range."""

import numpy as np
import pytest
from hmm_cases import alternating, change_point, extreme_cases
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES, by_reference

import markovx as mx
from markovx.emissions import Categorical, Gaussian
from markovx.reference import hmm as reference

DECODERS = ["viterbi", "posterior_decode", "posteriors", "filter", "sample_paths", "trellis"]


@pytest.mark.parametrize("copies", [1, 11])
def test_a_state_whose_share_underflows_comes_back(isa, copies):
    model, x = change_point()
    batch = np.tile(x, (copies, 1))
    assert_allclose(model.log_likelihood(x), -1054.5638, atol=1e-4)
    assert_allclose(model.log_likelihood(batch), -1054.5638, atol=1e-4)
    assert not model.viterbi(batch).indices.any()
    assert not model.posterior_decode(batch).indices.any()
    assert not model.sample_paths(batch, count=5, rng=0).any()
    assert_allclose(model.posteriors(batch)[..., 0], 1, atol=1e-8)
    assert_allclose(model.filter(x), by_reference(reference.filter, model, x), atol=1e-11)


def test_it_comes_back_across_seams(isa):
    model, _ = change_point()
    x = np.repeat([0.0, 6.0, 0.0], [1, 100_000, 200_000])
    staying = len(x) * -0.5 * np.log(2 * np.pi) - 18 * 100_000 + (len(x) - 1) * np.log(0.9)
    assert_allclose(model.log_likelihood(x), staying, rtol=1e-11)
    assert not model.viterbi(x).indices.any()
    assert_allclose(model.posteriors(x)[:, 0], 1, atol=1e-8)


def test_pieces_shorter_than_the_windows_that_guess_their_seams(isa, small_chunks):
    model, x = change_point()
    for length in range(65, 140):
        expected = by_reference(reference.log_likelihood, model, x[:length])
        assert_allclose(model.log_likelihood(x[:length]), expected, rtol=1e-13)


@pytest.mark.parametrize("outlier", [56.0, -50.0, 1e4, 1e100])
def test_an_outlier_far_from_every_mean(isa, outlier):
    model = mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], Gaussian([0, 6], variances=1))
    x = [0.0, outlier, 6.0]
    expected = by_reference(reference.log_likelihood, model, x)
    assert_allclose(model.log_likelihood(x), expected, rtol=1e-14)
    assert_allclose(model.posteriors(x).sum(axis=1), 1, rtol=1e-14)


def test_a_zero_transition_is_never_used(isa):
    moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]])
    model = mx.HMM([1 / 3] * 3, moves, Gaussian([0, 40, 80], variances=1))
    x = np.tile([0.0, 80, 40], 20)  # every step asks for a forbidden move
    paths = np.vstack(
        [
            model.viterbi(x).indices,
            model.posterior_decode(x).indices,
            model.sample_paths(x, count=200, rng=0),
            model.sample(len(x), count=200, rng=0).states,
        ]
    )
    assert moves[paths[:, :-1], paths[:, 1:]].all()
    assert not model.trellis(x).pair_posteriors[:, moves == 0].any()
    assert model.path_log_prob([0.0, 80], [0, 2]) == -np.inf


@pytest.mark.parametrize("call", DECODERS)
def test_an_impossible_sequence_has_no_path(isa, call):
    assert alternating().log_likelihood([0, 0, 0]) == -np.inf
    assert alternating().perplexity([0, 0, 0]) == np.inf
    with pytest.raises(mx.DataError, match="Sequence 1 is impossible at step 2"):
        getattr(alternating(), call)([[0, 1], [1, 0, 0, 1], [0, 0, 0]])


@pytest.mark.parametrize("call", DECODERS)
@pytest.mark.parametrize("length", [4, 300])
def test_masking_an_impossible_sequence_leaves_the_others(isa, small_chunks, call, length):
    batch = np.tile([0, 1], (3, length // 2))
    batch[1, -2] = 1
    found = getattr(alternating(), call)(batch, on_impossible="mask")
    clean = getattr(alternating(), call)(batch[[0, 2]])
    if isinstance(found, mx.Decoding):
        assert_allclose(found.log_prob, [np.log(0.5), -np.inf, np.log(0.5)])
        assert [len(runs) for runs in found.segments()] == [length, 0, length]
        found, clean = found.path, clean.path
    elif call == "trellis":
        found, clean = found.pair_posteriors, clean.pair_posteriors
    assert found.mask[1].all()
    assert not found.mask[[0, 2]].any()
    assert_array_equal(found[[0, 2]], clean)


def test_an_unknown_way_to_treat_the_impossible():
    with pytest.raises(ValueError, match="on_impossible is 'skip'"):
        alternating().viterbi([0], on_impossible="skip")


def test_an_ending_that_the_final_weights_forbid(isa):
    model = alternating().replace(final=[1, 0])
    assert model.log_likelihood([0, 1]) == -np.inf
    assert model.filter([0, 1]).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(mx.DataError, match=r"step 1, its last.*final weight"):
        model.viterbi([0, 1])


@pytest.mark.parametrize("call", [*DECODERS, "log_likelihood", "perplexity"])
@pytest.mark.parametrize("symbol", [2, -1, 2.5, np.inf, 2**40])
def test_a_bad_symbol_is_placed(isa, call, symbol):
    for batch in ([[0, 1, 0], [0, 1, symbol]], np.array([[0, 1, 0], [0, 1, symbol]])):
        with pytest.raises(mx.DataError, match=f"step 2 of sequence 1: .*{symbol}"):
            getattr(alternating(), call)(batch)


@pytest.mark.parametrize("call", [*DECODERS[:-1], "log_likelihood"])
@pytest.mark.parametrize("step", [0, 123_457, 299_999])
def test_faults_are_placed_inside_a_long_sequence(call, step):
    model = mx.HMM([0.5, 0.5], [[0.7, 0.3]] * 2, Categorical([[0.5, 0.5, 0], [0.1, 0.9, 0]]))
    x = np.zeros(300_000, dtype=np.int8)
    batch = {"short": x[:5].copy(), "long": x}
    x[[step, -1]] = 7
    with pytest.raises(mx.DataError, match=f"step {step} of sequence 'long'"):
        getattr(model, call)(mx.Sequences(batch))
    x[[step, -1]] = 2
    if call != "log_likelihood":
        with pytest.raises(mx.DataError, match=f"Sequence 'long' is impossible at step {step}:"):
            getattr(model, call)(mx.Sequences(batch))


@pytest.mark.parametrize("row", [[1.2, -0.2], [np.nan, 1], [0.5, 0.4], [np.inf, 0]])
def test_a_bad_row_is_named(row):
    with pytest.raises(mx.ModelError, match=r"[Rr]ow 'b'"):
        mx.HMM([1, 0], [[1, 0], row], Categorical(np.eye(2)), states="ab")
    with pytest.raises(mx.ModelError, match=r"[Rr]ow 1"):
        Categorical([[1, 0], row])
    with pytest.raises(mx.ModelError, match="initial"):
        mx.HMM(row, np.eye(2), Categorical(np.eye(2)))


def test_an_empty_sequence_in_a_batch(isa):
    model = mx.examples.casino().replace(final=[2, 3])
    batch = mx.Sequences(["16", "", "666"])
    expected = [model.log_likelihood("16"), 0, model.log_likelihood("666")]
    assert_allclose(model.log_likelihood(batch), expected, rtol=1e-15)
    assert model.viterbi(batch).path.lengths.tolist() == [2, 0, 3]
    assert_allclose(model.posteriors(batch)[2], model.posteriors("666"), rtol=1e-15)
    with pytest.raises(mx.DataError, match="Sequence 1 has length -1"):
        mx.Sequences([1, 2], [3, -1])


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("shape", [(9,), (11, 9), (70_000,)])
def test_ties_go_to_the_lowest_state(isa, n, shape):
    model = mx.HMM(np.ones(n), np.ones((n, n)), Categorical(np.ones((n, 1))), normalize=True)
    assert not model.viterbi(np.zeros(shape, int)).indices.any()
    assert not model.posterior_decode(np.zeros(shape, int)).indices.any()


def test_phage_genome(isa, data):
    genome = "".join((data / "hmm/lambda_phage.fa").read_text().splitlines()[1:])
    bases = Categorical([[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]], symbols="ACGT")
    model = mx.HMM([0.5, 0.5], [[0.999, 0.001], [0.001, 0.999]], bases)
    assert_allclose(model.log_likelihood(genome), -66925.27763, rtol=0, atol=1e-5)
    best = model.viterbi(genome)
    assert_allclose(best.log_prob, -66982.73010, rtol=0, atol=1e-5)
    assert_allclose(model.path_log_prob(genome, best), -66982.73010, rtol=0, atol=1e-5)


@given(case=extreme_cases(), copies=st.sampled_from([1, 3]))
def test_extreme_models_match_the_reference(isa, case, copies):
    model, x = case
    batch = np.tile(x, (copies, 1, 1))
    expected = by_reference(reference.log_likelihood, model, x)
    assert_allclose(model.log_likelihood(batch), expected, rtol=1e-12, atol=1e-12)
    if expected == -np.inf:
        return
    noise = 1e-14 * max(100, -expected)  # the reference's own rounding error
    for name in ("filter", "posteriors"):
        wanted = by_reference(getattr(reference, name), model, x)
        assert_allclose(getattr(model, name)(batch)[-1], wanted, atol=noise)
    best = by_reference(reference.viterbi, model, x).log_prob
    assert_allclose(model.path_log_prob(batch, model.viterbi(batch)), best, rtol=1e-12, atol=1e-12)
    assert np.isfinite(model.path_log_prob(batch, model.sample_paths(batch, rng=0))).all()


def test_a_forbidden_move_rules_out_the_shortcut_of_posterior_decode(monkeypatch):
    monkeypatch.delattr("markovx.hmm.posterior_decode._likeliest_states")
    model = mx.HMM([0.4, 0.6], [[0, 1], [1, 0]], mx.emissions.Categorical([[1], [1]]))
    assert model.posterior_decode([0, 0, 0]).indices.tolist() == [1, 0, 1]

import numpy as np
import pytest

import markovx as mx
from markovx._core.observations import read_observations
from markovx.hmm.blocks import Blocks

DICE = mx.examples.casino().emissions
MODELS = {
    "forgets": mx.HMM([0.5, 0.5], [[0.6, 0.4], [0.3, 0.7]], DICE, final=[3, 0.5]),
    "left to right": mx.HMM([1, 0], [[0.999, 0.001], [0, 1]], DICE),
}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("best", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_the_blocks_join_into_the_whole_result(name, best):
    model, lengths = MODELS[name].replace(), [0, 5, 3000, 0, 700, *range(60)]
    x = mx.Sequences(mx.examples.casino().sample(sum(lengths), rng=0).observations, lengths)
    blocks = Blocks(model._engine, read_observations(x, ()), best=best)
    found = list(blocks)
    assert max(len(block.values) for block in found) < 700
    owners = np.concatenate([block.sequences.repeat(block.lengths) for block in found])
    np.testing.assert_array_equal(owners, np.arange(len(x)).repeat(lengths))
    whole = model.viterbi(x).indices if best else model.posteriors(x)
    totals = model.viterbi(x).log_prob if best else model.log_likelihood(x)
    np.testing.assert_allclose(np.concatenate([b.values for b in found]), whole.values, atol=1e-12)
    np.testing.assert_allclose(blocks.totals(), totals, rtol=1e-12)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("best", [True, False])
@pytest.mark.parametrize("step", [3, 900])
def test_an_impossible_sequence_raises_or_is_left_out(step, best):
    model = mx.HMM([1, 0], np.eye(2), mx.emissions.Categorical(np.eye(2)))
    data = read_observations([[0], [0] * step + [1, 0], [0, 0]], ())
    with pytest.raises(mx.DataError, match=f"Sequence 1 is impossible at step {step}.*Stop"):
        list(Blocks(model._engine, data, best=best, advice="Stop."))
    blocks = Blocks(model._engine, data, best=best, on_impossible="mask")
    assert [i for block in blocks for i in block.sequences] == [0, 2]
    assert blocks.totals().tolist() == [0, -np.inf, 0]

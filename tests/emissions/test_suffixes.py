import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.emissions import Categorical, Suffixes

FAMILY = Categorical.family(unknown="suffix")
TAGGED = {
    "name": ["Ada", "Bob", "Ada", "Eve"],
    "verb": ["walked", "talked", "jumped", "asked"],
    "number": ["1", "22", "3.5", "1"],
}
WORDS = list(map(list, zip(*TAGGED.values(), strict=True)))
TAGS = [list(TAGGED)] * len(WORDS)
NEW = ["1999", "Zoe", "barked"]


@pytest.fixture
def tagger():
    return mx.HMM.fit_labeled(WORDS, TAGS, FAMILY).model


def read_treebank(path):
    blocks = path.read_text(encoding="utf-8").strip("\n").split("\n\n")
    sentences = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    return [[[row[column] for row in sentence] for sentence in sentences] for column in (0, 1)]


def test_the_treebank_is_tagged_at_92_percent(data):
    model = mx.HMM.fit_labeled(*read_treebank(data / "hmm/ewt/train.tsv"), FAMILY).model
    words, tags = read_treebank(data / "hmm/ewt/dev.tsv")
    assert np.mean(model.viterbi(words).path.values == np.concatenate(tags)) >= 0.92


@pytest.mark.parametrize("layout", [list, np.array])
def test_shapes_and_endings_tell_new_words_apart(tagger, layout):
    best = tagger.emissions.log_emissions(layout(NEW)).argmax(axis=1)
    assert [tagger.states[i] for i in best] == ["number", "name", "verb"]
    assert np.isfinite(tagger.log_likelihood(["1", "asked", "Ada", "", "\N{SNOWMAN}", None]))


def test_known_words_keep_their_shares_and_new_ones_get_that_of_single_words(tagger):
    plain = mx.HMM.fit_labeled(WORDS, TAGS, Categorical).model.emissions
    assert tagger.emissions.replace(unknown=None) == plain
    assert tagger.emissions.unknown.scores.sum(axis=1).mean() == pytest.approx(8 / 12)


def test_the_scale_of_the_weights_does_not_matter(tagger):
    heavy = mx.HMM.fit_labeled(WORDS, TAGS, FAMILY, weights=[1e6] * 4).model
    assert_allclose(heavy.emissions.unknown.scores, tagger.emissions.unknown.scores)


def test_a_refit_to_new_text_keeps_the_suffixes_and_rules_nothing_out(tagger):
    fit = tagger.refit([NEW, WORDS[0]])
    assert fit.model.emissions.unknown == tagger.emissions.unknown
    assert np.isfinite(fit.model.log_likelihood(WORDS)).all()


def test_a_fit_without_labels_scores_new_words():
    assert np.isfinite(mx.HMM.fit(WORDS, 3, FAMILY, rng=0).model.log_likelihood(NEW))


def test_labelled_rows_carry_their_scores(tagger):
    labelled = tagger.emissions.replace(states=tagger.states)
    model = mx.HMM([1, 0, 0], np.eye(3), labelled, states=tagger.states[::-1])
    assert_array_equal(model.emissions.log_emissions(NEW), labelled.log_emissions(NEW)[:, ::-1])


@pytest.mark.parametrize("ending", ["json", "npz"])
def test_it_survives_pickling_and_saving(tagger, tmp_path, ending):
    mx.save(tagger, tmp_path / f"model.{ending}")
    assert mx.load(tmp_path / f"model.{ending}") == tagger == pickle.loads(pickle.dumps(tagger))


@pytest.mark.parametrize("x", [["Ada", 7], "1 asked"])
def test_what_is_not_a_word_is_refused(tagger, x):
    with pytest.raises(mx.DataError, match="step 1"):
        tagger.viterbi(x)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Suffixes([[1.0]], ["aing"]), 'among them ""'),
        (lambda: Suffixes([[-1.0]], [""]), "from 0 to 1"),
        (lambda: Suffixes([[30.0]], [""]), "from 0 to 1"),
        (lambda: Categorical([[1]], symbols=["a"], unknown="suffix"), r"Categorical\.family"),
        (lambda: mx.HMM.fit([1, 2, 1], 2, FAMILY), "as strings"),
    ],
)
def test_bad_parameters_are_refused(build, message):
    with pytest.raises(mx.ModelError, match=message):
        build()

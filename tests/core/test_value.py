import copy
from functools import cached_property

import numpy as np
import pytest
from scipy import sparse

from markovx._core.value import Value


class Toy(Value):
    def __init__(self, matrix, *, names=None, parts=(), double=False):
        self._matrix = matrix * 2 if double else matrix
        self._names, self._parts = names, parts

    def _parameters(self):
        return {"matrix": self._matrix, "names": self._names, "parts": self._parts}

    @cached_property
    def total(self):
        return [self._matrix.sum()]


EYE = np.eye(2)


def test_equality_is_by_value():
    explicit_zero = sparse.csr_array(([1.0, 0.0, 1.0], [0, 1, 1], [0, 2, 3]))
    same = [Toy(EYE, names=range(2)), Toy(explicit_zero, names=(0, 1))]
    assert len(set(same)) == 1
    others = [
        Toy(EYE),
        Toy(EYE.ravel()),
        Toy(EYE[::-1]),
        Toy(EYE, names=(0, 1)),
        Toy(EYE, names=(False, True)),
        Toy(EYE, parts=(Toy(EYE),)),
        Toy(EYE, parts=(Toy(2 * EYE),)),
    ]
    assert len(set(others)) == len(others)


def test_replace_and_copy_go_through_the_constructor():
    toy = Toy(EYE, parts=(Toy(EYE),))
    assert toy.total is toy.total
    assert toy.replace(double=True).total == [4]
    for duplicate in (copy.copy(toy), copy.deepcopy(toy)):
        assert duplicate == toy
        assert "total" not in vars(duplicate)
    with pytest.raises(TypeError, match=r"no parameter 'name'.*names"):
        toy.replace(name=1)


@pytest.mark.parametrize("name", ["total", "other"])
def test_public_attributes_are_frozen(name):
    with pytest.raises(AttributeError, match="immutable"):
        setattr(Toy(EYE), name, 1)
    with pytest.raises(AttributeError, match="immutable"):
        delattr(Toy(EYE), name)


def test_displays_are_short_and_escaped():
    assert repr(Toy(EYE / 3, names=("a",))) == (
        "Toy(matrix=[[0.3333, 0], [0, 0.3333]], names=('a',), parts=())"
    )
    inner = Toy(np.zeros((300, 300)))
    toy = Toy(sparse.eye_array(10**5).tocsr(), names=("<b>" * 999,) * 999, parts=(inner,) * 99)
    assert len(repr(toy)) < 800
    html = toy._repr_html_()
    assert len(html) < 3000
    assert "<b>" not in html
    assert "&lt;b&gt;" in html

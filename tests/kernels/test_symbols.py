import numpy as np
import pytest

from markovx._kernels.symbols import all_below


@pytest.mark.parametrize("length", [*range(20), 67])
@pytest.mark.parametrize("stray", [-1, 5, -(2**63), 2**63 - 1])
def test_a_code_out_of_range_is_found_at_every_position(length, stray):
    fenced = np.r_[stray, np.arange(length) % 5, stray]
    codes = fenced[1:-1]
    assert all_below(codes, 5)
    for at in range(length):
        assert not all_below(np.where(np.arange(length) == at, stray, codes), 5)

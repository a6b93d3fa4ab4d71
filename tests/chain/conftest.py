import numpy as np
import pytest
import scipy.sparse

import markovx as mx


@pytest.fixture(params=[np.array, scipy.sparse.csr_array], ids=["dense", "sparse"])
def chain_of(request):
    """Build a chain from a matrix, in each of its two forms."""

    def build(matrix, **options):
        matrix = matrix.toarray() if scipy.sparse.issparse(matrix) else np.array(matrix, float)
        return mx.MarkovChain(request.param(matrix), **options)

    return build

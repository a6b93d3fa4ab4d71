import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import markovx as mx


@pytest.fixture(scope="session")
def cav(data):
    return pd.read_csv(data / "chain" / "cav.csv")


@pytest.fixture(scope="session")
def random_ctmc():
    def build(rng, n, structure="dense"):
        rates = rng.exponential(size=(n, n)) * (1 - np.eye(n))
        if structure == "banded":
            rates = np.triu(np.tril(rates, 2), -1)
        elif structure == "sparse":
            rates *= rng.random((n, n)) < 2 / n
        return mx.CTMC.from_rates(rates if structure == "dense" else scipy.sparse.csr_array(rates))

    return build

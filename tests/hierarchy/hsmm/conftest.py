import pytest


@pytest.fixture
def cut_blocks(monkeypatch):
    """Give a function that limits the steps in a block, for the models that are used after it."""

    def limit(steps):
        monkeypatch.setattr("markovx.hierarchy.hsmm.engine._MOST_BLOCK_STEPS", steps)
        monkeypatch.setattr("markovx.hierarchy.hsmm.engine._BEST_CELLS", 0)

    return limit

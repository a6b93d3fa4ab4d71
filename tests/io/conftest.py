import numpy as np
import pytest

from markovx.io import text


@pytest.fixture
def write(tmp_path):
    def write(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=[64, 65, 101, text.BLOCK_SIZE])
def block_size(request, monkeypatch):
    """Small blocks put a cut at every kind of place."""
    monkeypatch.setattr(text, "BLOCK_SIZE", request.param)
    return request.param


@pytest.fixture
def records():
    """Join batches into {key: steps}, with None for missing, checking what every batch promises."""

    def records(batches):
        found, resumed = {}, []
        for batch in batches:
            assert len(batch.keys) == len(batch.lengths) > 0
            assert batch.lengths.sum() == len(batch.values) <= 3 * text.BLOCK_SIZE
            assert not resumed or batch.keys == resumed
            assert found.keys().isdisjoint(batch.keys[len(resumed) :])
            values = np.ma.masked_where(np.isnan(batch.values), batch.values)
            parts = np.split(values, batch.lengths.cumsum()[:-1])
            for key, part in zip(batch.keys, parts, strict=True):
                found.setdefault(key, []).extend(part.tolist())
            resumed = [batch.keys[-1]] if batch.continues else []
        assert not resumed
        return found

    return records

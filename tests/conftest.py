import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from markovx import _kernels

SANITIZED = "ASAN_OPTIONS" in os.environ

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if "isa" in item.fixturenames:
            item.add_marker("kernel")
        if SANITIZED and item.get_closest_marker("memory"):
            item.add_marker(pytest.mark.skip(reason="a sanitizer changes how memory is used"))


@pytest.fixture(autouse=SANITIZED)
def exact_tables(monkeypatch):
    """Give each table memory of its own, where the address sanitizer can see an overrun."""
    monkeypatch.setattr("markovx._core.recycling._MOST", 0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which lives beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        reason = f"the real data sets are not at {folder}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(params=_kernels.AVAILABLE_ISAS)
def isa(request, monkeypatch):
    """Run the test on each instruction set. It must build its own models."""
    monkeypatch.setattr(_kernels, "ISA", request.param)
    return request.param


@pytest.fixture
def small_chunks(monkeypatch):
    """Cut data so finely that a few hundred steps make a long sequence, and a few dozen a chunk."""
    monkeypatch.setattr("markovx.hmm.engine._USUAL_CELLS", 64)
    monkeypatch.setattr("markovx.hmm.engine._MOST_CELLS", 64)

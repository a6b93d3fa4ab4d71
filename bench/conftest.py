"""Gives each benchmark its `row`, on one core and one thread, and prints the table at the end."""

import os
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import markovx as mx
from harness import machine
from harness.row import Row
from harness.table import table


def pytest_configure(config):
    os.environ.update(machine.ONE_THREAD)
    sys.path.append(str(config.rootpath))  # other processes import the rows as bench.test_family
    config.addinivalue_line("filterwarnings", "default")  # a peer's warning is no failure of ours
    config.addinivalue_line("filterwarnings", "ignore:Benchmark fixture was not used")
    config.option.benchmark_quiet = True


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not at {folder}")
    return folder


@pytest.fixture
def row(benchmark, request):
    row = Row(benchmark)
    with machine.pinned(1), threadpool_limits(1), mx.options(threads=1, progress=False):
        yield row
    benchmark.extra_info.update(row.figures())
    request.node.user_properties.append(("figures", row.figures()))


def pytest_terminal_summary(terminalreporter):
    """Print the rows whose answers agreed."""
    passed = {report.nodeid for report in terminalreporter.getreports("passed")}
    rows = {
        report.nodeid.rpartition("/")[2].replace(".py::", " ").replace("test_", ""): figures
        for report in terminalreporter.getreports("")
        if report.nodeid in passed and (figures := dict(report.user_properties).get("figures"))
    }
    if rows:
        terminalreporter.section(f"{machine.processor()}, {mx.build_info()['isa']}")
        terminalreporter.line("\n".join(table(rows)))

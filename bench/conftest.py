"""Gives each benchmark its `row`, on one core and one thread, and prints the table at the end."""

import os
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import markovx as mx
from harness import machine, page
from harness.row import Row
from harness.table import table


def pytest_addoption(parser):
    parser.addoption("--page", action="store_true", help="write the figures into the manual")


def pytest_configure(config):
    if config.option.page and (config.option.keyword or any("::" in arg for arg in config.args)):
        raise pytest.UsageError("--page rewrites all the lines of a file, so it takes whole files")
    if config.option.page and "OPENBLAS_CORETYPE" in os.environ:
        raise pytest.UsageError("OPENBLAS_CORETYPE may slow the peers and dgemm, so unset it")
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
    request.node.user_properties += ("figures", row.figures()), ("title", _title(request.node))


def _title(test):
    """Return the first line of the test's docstring, with its parameters filled in."""
    line = (test.function.__doc__ or test.name).partition("\n")[0].removesuffix(".")
    line = line.format_map(test.funcargs)
    return line[0].upper() + line[1:]


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    """Print the rows whose answers agreed, and write them into the manual if all did."""
    passed = {report.nodeid for report in terminalreporter.getreports("passed")}
    named, titled = {}, []
    for report in terminalreporter.getreports(""):
        found = dict(report.user_properties)
        if report.nodeid in passed and found:
            file, name = report.nodeid.rpartition("/")[2].split(".py::")
            named[f"{file} {name}".replace("test_", "")] = found["figures"]
            titled.append((file, found["title"], found["figures"]))
    if named:
        isa = mx.build_info()["isa"]
        terminalreporter.section(f"{machine.processor()}, {isa}, BLAS for {machine.blas()}")
        terminalreporter.line("\n".join(table(named)))
    if config.option.page and exitstatus == pytest.ExitCode.OK:
        page.rewrite(titled)

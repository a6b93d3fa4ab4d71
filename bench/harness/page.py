"""The table of targets in docs/performance.md, of which ``pytest bench --page`` rewrites parts."""

import re
from collections import defaultdict
from pathlib import Path

from harness.table import duration, number

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"

# The part of the table that each file of rows fills, in the table's order.
PARTS = {
    "test_hmm": "Hidden Markov models",
    "test_emissions": "Emission families",
    "test_hmm_fit": "Whole HMM fits",
    "test_estimators": "Estimators",
    "test_hmm_online": "Streams and k best paths",
    "test_bayesian": "Bayesian HMMs",
    "test_hsmm": "Hidden semi-Markov models",
    "test_hhmm": "Hierarchical HMMs",
    "test_infinite": "Infinite hierarchical HMMs",
    "test_chain": "Markov chains",
    "test_ctmc": "Continuous-time chains",
    "test_mdp": "Decision processes",
    "test_pomdp": "POMDPs",
    "test_lattices": "Ising and Potts lattices",
    "test_mrf": "Markov random fields",
    "test_ergm": "Random graph models",
    "test_command": "The command",
    "test_explorer": "The explorer",
    "test_distributed": "Clusters",
}
_HEADER = "| Work | markovx | Measured | Target | Share of the limit |\n|---|---|---|---|---|\n"
_TABLE = re.compile(re.escape(_HEADER) + r"((?:\|.*\n)*)")
_PART = re.compile(r"^\| \*\*(.*)\*\* \| \| \| \| \|\n", re.MULTILINE)


def rewrite(rows, page=PAGE):
    """Replace the parts of the table that `rows` fill: each is a file, a title and its figures."""
    text = page.read_text(encoding="utf-8")
    before, table, after = _TABLE.split(text)
    _, *pieces = _PART.split(table)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    titled = defaultdict(lambda: defaultdict(list))
    for file, title, figures in rows:
        titled[PARTS[file]][title].append(figures)
    for part, titles in titled.items():
        parts[part] = "".join(_line(title, figures) for title, figures in titles.items())
    table = "".join(f"| **{p}** | | | | |\n{parts[p]}" for p in PARTS.values() if p in parts)
    page.write_text(before + _HEADER + table + after, encoding="utf-8")


def _line(title, rows):
    """Return one line for the rows of a title, with the range of each figure."""
    times = _grouped((row["unit"], row["ours"]) for row in rows if row["ours"])
    shares = _grouped((row["resource"], row["share"]) for row in rows if row["share"])
    targets = _grouped((target["what"], target) for row in rows for target in row["targets"])
    cells = (
        [title],
        [f"{_range(each, duration)}/{unit}" for unit, each in times.items()],
        [_measured(what, each) for what, each in targets.items()],
        [max((target["goal"] for target in each), key=len) for each in targets.values()],
        [f"{_range(each, '{:.0%}'.format)} of {resource}" for resource, each in shares.items()],
    )
    return "| " + " | ".join("; ".join(filter(None, cell)) for cell in cells) + " |\n"


def _measured(what, targets):
    values = [target["value"] for target in targets if target["value"] is not None]
    text = _range(values, number) + what if values else what
    n_missed = sum(target["met"] is False for target in targets)
    if not n_missed:
        return text
    return f"**{text}: missed" + (f" in {n_missed} of {len(targets)}**" if targets[1:] else "**")


def _grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def _range(values, written):
    low, high = written(min(values)), written(max(values))
    return low if low == high else f"{low} to {high}"

"""Draws the README's chart from the table in docs/performance.md: ``python bench/chart.py``."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"

# Each job, its peer, and how its line of the table begins.
HEADLINES = [
    ("Gaussian HMM decoding", "hmmlearn", "Viterbi: batch, Gaussian"),
    ("The same", "the fastest peer", "Viterbi: batch, Gaussian"),
    ("Gaussian HMM training", "hmmlearn", "EM iteration: batch, Gaussian"),
    ("Stationary distribution", "QuantEcon", "Stationary distribution, 1,000 dense"),
    ("Simulating 1,000 states", "QuantEcon", "Simulate one path, 1,000 states"),
    ("A queue's distribution", "expm_multiply", "Queue of 100,000 states at t = 1,000, started s"),
    ("MDP, a 316 x 316 grid", "QuantEcon", "Grid of 316 x 316 at discount 0.95"),
    ("POMDP bounds, RockSample", "SARSOP", "Both of SARSOP's 10 s bounds on RockSample"),
    ("Exact MRF marginals", "pyAgrum", "All exact marginals, 12 x 12"),
    ("Ising sweeps", "dwave-samplers", "Ising sweeps, with"),
]


def ratio(lines, start, peer):
    """Return a line's speed-up over the peer: the least, where it has a range."""
    (line,) = (line for line in lines if line.startswith(f"| {start}"))
    return float(re.search(rf"([\d.]+)(?: to [\d.,]+)?x {peer}", line)[1])


def draw():
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    labels = [f"{job}, against {peer}" for job, peer, _ in HEADLINES]
    ratios = [ratio(lines, start, peer) for _, peer, start in HEADLINES]
    ax = Figure(figsize=(7, 3.2), layout="constrained").add_subplot()
    bars = ax.barh(labels, [each - 1 for each in ratios], left=1, height=0.65, color="#0072b2")
    ax.bar_label(bars, [f"{each:g}x" for each in ratios], padding=3)
    ax.set(xscale="log", xlim=(1, 2 * max(ratios)), xlabel="times as fast, on one core")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        ax.figure.savefig(DOCS / "images/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw()

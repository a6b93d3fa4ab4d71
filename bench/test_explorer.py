"""An edit in the explorer, in Chromium: from submitting it to the redrawn page's layout."""

import numpy as np
import pytest
from browsing import Explorer, chromium, serving

import markovx as mx

EDIT = """async (text) => {
    document.querySelector("[data-key=transitions-0-1]").click();
    document.getElementById("entry").value = text;
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    const main = document.querySelector("main"), start = performance.now();
    document.getElementById("editor").requestSubmit();
    await new Promise((done) => new MutationObserver((_, observer) => {
        if (main.ariaBusy === "false") done(observer.disconnect());
    }).observe(main, {attributes: true}));
    main.getBoundingClientRect();
    return performance.now() - start;
}"""


def random_model(n_states, is_hidden):
    rng = np.random.default_rng(0)
    chain = mx.MarkovChain(rng.random((n_states, n_states)), normalize=True)
    dice = mx.emissions.Categorical(rng.random((n_states, 6)), normalize=True)
    return mx.HMM(chain.initial, chain.transitions, dice) if is_hidden else chain


@pytest.mark.parametrize(
    ("n_states", "is_hidden", "length"),
    [
        (2, True, 30),
        (2, True, 10_000),
        (6, False, 30),
        (12, True, 300),
        (50, True, 100),
        (200, False, 300),
        (200, True, 30),
    ],
)
def test_edit(row, tmp_path, n_states, is_hidden, length):
    """An edit and its redraw, with {n_states} states."""
    with serving() as server, chromium() as browser:
        user = Explorer(browser.new_page(viewport={"width": 1280, "height": 900}), tmp_path)
        user.page.goto(server.url)
        user.settle()
        user.open(random_model(n_states, is_hidden))
        user.enter("#length", str(length))
        user.click(*["#result"] * is_hidden, "#last")
        times = []

        def edit():
            value = (len(times) % 90 + 1) / 100
            times.append(user.page.evaluate(EDIT, str(value)))
            return value

        values = [edit() for _ in range(15)]
        assert user.download().transitions[0, 1] == values[-1]
        row.expect_at_most(np.median(times), 100, "ms at the median")
        row.expect_at_most(max(times), 100, "ms at worst")

from typing import Any

from markovx._kernels.layout import Floats

class Actor:
    """Follows options, whose chances of stopping have shape (options, N).

    Row ``a * N + s`` of `moves` is action a's, and row ``o * N + s`` of `policies` is option o's.
    """

    def __init__(
        self, moves: Any, policies: Any, stops: Floats, n_actions: int, seed: int
    ) -> None: ...
    def walk(self, states: Any, actions: Any) -> None:
        """Fill in int32 runs from their first states, under the last option, which never stops."""

class Learner(Actor):
    """Acts as a `mdp.learning.Setting` says, and updates `q` and `visits`, of shape (N, choices).

    `estimates` has a number for each of the setting's users.
    """

    def __init__(
        self, setting: Any, q: Floats, visits: Floats, estimates: Floats, seed: int
    ) -> None: ...
    def run(self, n_steps: int) -> None:
        """Take more primitive steps, going on from where the last call stopped."""

from typing import Any

from markovx._kernels.layout import Floats

class Learner:
    """Acts as a `mdp.learning.Setting` says, and updates `q` and `visits`, of shape (N, choices).

    `estimates` has a number for each of the setting's users.
    """

    def __init__(
        self, setting: Any, q: Floats, visits: Floats, estimates: Floats, seed: int
    ) -> None: ...
    def run(self, n_steps: int) -> None:
        """Take more primitive steps, going on from where the last call stopped."""

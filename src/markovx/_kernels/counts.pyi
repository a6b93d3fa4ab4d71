from typing import Literal

from markovx._kernels.layout import Floats

class Mass:
    """Log probabilities of counts from 0 to `largest`. `rows` are 2 D + 2 padded rows of states.

    The first D are the slopes: the logs of the rates or probabilities. The next D are the rates
    or probabilities themselves, or for "bernoulli" the logs of their complements. Among all of
    those, the lowest float stands for -inf, and spare lanes hold 0. The last two rows have -inf
    in spare lanes: the part of a whole step's log that no count changes, and zeros.
    """

    def __init__(
        self, law: Literal["poisson", "bernoulli", "multinomial"], rows: Floats, largest: float
    ) -> None: ...
    def evaluate(self, observations: Floats, out: Floats) -> bool:
        """Write (T, stride) logs, leaving NaN features out. Stop with False at an invalid count."""

from markovx._kernels.layout import Floats

class Mixer:
    """Mixtures with a padded row of log weights for each of K components.

    `densities` has a row of logs for each step: component k of state n is in column ``k N + n``.
    """

    def __init__(self, log_weights: Floats, n_states: int) -> None: ...
    def mix(self, densities: Floats, out: Floats) -> None:
        """Write the (T, stride) log densities of the mixtures."""

    def share(self, densities: Floats, posteriors: Floats, out: Floats) -> None:
        """Share out (T, N) posteriors among the components, into (T, K N) columns."""

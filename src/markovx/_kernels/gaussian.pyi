from markovx._kernels.layout import Floats

class Density:
    """Normal log densities. Each argument has a padded row of states for each of its entries.

    `scales` is the inverse Cholesky factor over sqrt(2): its diagonal, or if `full` its lower
    triangle by rows. `offsets` has each feature's log constant, and then their sum.
    """

    def __init__(self, means: Floats, scales: Floats, offsets: Floats, full: bool) -> None: ...
    def evaluate(self, observations: Floats, out: Floats) -> bool:
        """Write (T, stride) logs, and return True only if every observation was finite.

        A diagonal density leaves NaN features out. A full one gives NaN for their steps.
        """

    def add_moments(
        self, observations: Floats, posteriors: Floats, n_states: int, gaps: bool, out: Floats
    ) -> None:
        """Add the weighted moments about the means to the padded rows of `out`.

        It has D rows each of moments 0, 1 and 2 and then, if the density is full, the products
        below the diagonal, by rows. With `gaps`, NaN features are left out of the first three.
        """

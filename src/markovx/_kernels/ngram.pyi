from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices
from markovx._kernels.sampling import RowSampler

class Trie:
    """Counted grams. A gram is a row of codes: its context, oldest first, and then its outcome.

    A context ends at a negative code, and a row that does not end in an outcome is not counted.
    A `discount` gives Kneser-Ney smoothing, which needs the counts of shorter contexts, and a
    `pseudocount` gives add-k.
    """

    def __init__(
        self,
        grams: Nodes,
        counts: Floats,
        n_outcomes: int,
        discount: float,
        pseudocount: float,
        needs_shorter: bool,
    ) -> None: ...
    def score(self, grams: Nodes) -> Floats:
        """Return the log probability of each gram's outcome."""

    def own_log_likelihood(self) -> float:
        """Return the log probability of all the grams that were counted."""

    def n_contexts_seen(self) -> int:
        """Return how many contexts have a distribution of their own."""

    def tables(self) -> tuple[Nodes, Nodes]:
        """Return each context's (parent, oldest symbol), and each entry's (context, outcome)."""

    def given_counts(self) -> Floats:
        """Return the counts of the entries that were given, which come first."""

    def weights(self) -> tuple[Floats, Floats]:
        """Return each entry's probability, and each context's leftover."""

    def generate(
        self,
        sampler: RowSampler,
        history: Nodes,
        length: int,
        stop: int,
        lengths: Indices,
        seed: int,
        position: int,
    ) -> tuple[Nodes, Nodes | None]:
        """Continue `history` once for each of `lengths`, which it writes.

        The sampler has a row for each context, in which column -1 backs off. Return the symbols
        end to end, and any context that could not be continued.
        """

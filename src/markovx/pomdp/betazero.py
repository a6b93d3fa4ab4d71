"""BetaZero (Moss, Corso, Caers and Kochenderfer, 2024): a search that learns from its own episodes.

Each generation plays episodes with the guided search, and then trains the network to predict, from
a belief's features, what the search chose there and the value that it found. Unlike the paper, it
learns from every inner node of each tree (Veness et al., 2009), and not from the episodes' returns.
A search expands just those beliefs that the network overrates, so they are corrected first.
A generation can still be worse than the last, so each is tried out and the best is kept.
"""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import chain, islice, repeat, takewhile
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from markovx._core.arguments import read_time_limit, whole_number
from markovx._core.errors import ConvergenceWarning
from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._core.sampling import new_seed
from markovx._core.threads import single_threaded_blas
from markovx.pomdp.guided import Guide, Lesson
from markovx.pomdp.model import POMDP
from markovx.pomdp.network import MLP, Network, read_network
from markovx.pomdp.planner import Finding, Options, Planner, world_of
from markovx.pomdp.simulator import Simulator
from markovx.pomdp.world import Belief, World

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_REMEMBERED_GENERATIONS = 2
_MOST_DETOURS = 0.8  # an episode in training strays at a random share of its steps, up to this
_REMEMBERED_BYTES = 1 << 26


class _Champion(NamedTuple):
    total: float  # of its trials' returns
    network: Network | None


class _Example(NamedTuple):
    features: Floats
    policy: Floats
    value: float
    effort: float


class _Examples:
    """The latest findings. Of two for one belief in one generation, the better searched stays."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._generations: deque[dict[Hashable, _Example]] = deque([{}], _REMEMBERED_GENERATIONS)
        self._error = 0.0  # in the values of the last fit

    def add(self, lessons: Iterable[Lesson]) -> None:
        latest = self._generations[-1]
        for belief, values, visits in lessons:
            key, effort = self._world.key(belief) or object(), visits.sum()
            if key not in latest or latest[key].effort < effort:
                policy = visits + (1 + effort) * (values == values.max())
                features = self._world.features(belief)
                latest[key] = _Example(features, policy / policy.sum(), values.max(), effort)

    def teach(self, network: Network) -> None:
        """Train the network, and start the next generation."""
        merged = {key: x for examples in self._generations for key, x in examples.items()}
        features, policies, values, _ = map(np.array, zip(*merged.values(), strict=True))
        # The best of several noisy values is too high, and training would compound it.
        values = values - self._error
        network.fit(features, policies, values)
        misses = np.ravel(network.predict(features)[1]) - values
        self._error = float(np.sqrt(np.mean(np.square(misses))))
        self._generations.append({})


class BetaZero(Planner):
    """Plans by a tree search over beliefs that a policy and value network guides.

    `train` makes one. Without a network, this is the untrained search.

    Parameters
    ----------
    model : POMDP or Simulator
        The network sees a POMDP's belief itself, and a Simulator's `features`.
    network : Network, optional
        A trained one.
    simulations : int
        For each decision.
    options : dict, optional
        As for `POMCP`. The network has an output for each action, and then for each option.
    rng : seed or Generator, optional

    Examples
    --------
    >>> import markovx as mx
    >>> planner = mx.BetaZero.train(mx.examples.tiger(), generations=1, trials=1, rng=0)
    >>> planner.action([0.5, 0.5])
    'listen'
    """

    def __init__(
        self,
        model: POMDP | Simulator,
        *,
        network: Network | None = None,
        simulations: int = 20,
        options: Options | None = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(model, options, rng)
        self._simulations = whole_number(simulations, "simulations", least=1)
        self._use(None if network is None else read_network(network, "predict"))

    @property
    def network(self) -> Network | None:
        """The network, which another BetaZero may use with more simulations."""
        return self._network

    @classmethod
    def train(
        cls,
        model: POMDP | Simulator,
        *,
        generations: int = 20,
        samples: int = 1000,
        trials: int = 200,
        steps: int = 30,
        simulations: int = 20,
        network: Network | None = None,
        particles: int = 300,
        time_limit: float | None = 600.0,
        options: Options | None = None,
        rng: Seed = None,
    ) -> Self:
        """Return a planner whose network has learned from its own episodes.

        At the time limit, or at Ctrl-C, it returns the planner so far with a ConvergenceWarning.

        Parameters
        ----------
        model, simulations, options, rng
            As for the constructor.
        generations, samples : int
            How often to train the network, and after how many new decisions.
        trials : int
            How many episodes judge each generation. The planner gets a copy of the best network.
        steps : int
            The most decisions in an episode.
        network : Network, optional
            Trained in place. By default a new `mx.pomdp.MLP`.
        particles : int
            The size of a Simulator's beliefs.
        time_limit : float or None
            In seconds.
        """
        planner = cls(model, simulations=simulations, options=options, rng=rng)
        world = world_of(model, particles)
        generations = whole_number(generations, "generations", least=1)
        samples = whole_number(samples, "samples", least=1)
        steps = whole_number(steps, "steps", least=1)
        deadline = monotonic() + read_time_limit(time_limit)
        network = MLP(rng=planner._rng) if network is None else network
        read_network(network, "fit", "predict")
        examples = _Examples(world)
        trials, seed = whole_number(trials, "trials", least=1), new_seed(planner._rng)
        n_done, best = 0, _Champion(-np.inf, None)

        def in_time(count: int | None = None) -> Iterator[int]:
            return takewhile(lambda _: monotonic() < deadline, islice(repeat(0), count))

        with (
            suppress(KeyboardInterrupt),
            single_threaded_blas(),
            progress(generations, "Training", "generation") as advance,
        ):
            for _ in in_time(generations):
                n_samples = 0
                while n_samples < samples and monotonic() < deadline:
                    n_samples += planner._play(world, steps, planner._rng, examples)[0]
                    advance(0)
                if n_samples < samples:
                    break
                examples.teach(network)
                planner._use(network)
                # Every generation meets the same luck, so that fewer trials tell them apart.
                streams = zip(np.random.default_rng(seed).spawn(trials), in_time(), strict=False)
                earned = [planner._play(world, steps, stream)[1] for stream, _ in streams]
                if len(earned) == trials and sum(earned) >= best.total:
                    best = _Champion(sum(earned), deepcopy(network))
                planner._findings.clear()
                n_done += 1
                advance(1)
        if best.network is not None:
            planner._use(best.network)
        if n_done < generations:
            warnings.warn(
                f"Training stopped after {n_done} of {generations} generations, by "
                "time_limit or Ctrl-C. The planner has what it had learned by then.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return planner

    def _use(self, network: Network | None) -> None:
        self._network = network
        self._guide = Guide(self._world, self._choices, network)
        self._findings: dict[Hashable, Finding] = {}

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | {"simulations": self._simulations, "network": self._network}

    def _search(
        self, belief: Belief, rng: np.random.Generator, examples: _Examples | None = None
    ) -> Finding:
        """Search, or recall the search of the same belief under the same network."""
        key = self._world.key(belief)
        if key is None or key not in self._findings:
            if len(self._findings) * belief.nbytes > _REMEMBERED_BYTES:
                self._findings.clear()
            lessons = self._guide.search(belief, self._simulations, rng)
            root = next(lessons)
            self._findings[key] = Finding(
                int(np.lexsort((-root.visits, -root.values))[0]), root.values
            )
            if examples is not None:
                examples.add(chain([root], lessons))
        return self._findings[key]

    def _play(
        self, world: World, steps: int, rng: np.random.Generator, examples: _Examples | None = None
    ) -> tuple[int, float]:
        """Play an episode among beliefs, and return its length and its expected return.

        Given `examples`, it strays at times, and adds what its searches find.
        """
        belief: Belief | None = world.first_belief(rng)
        detours = 0 if examples is None else rng.uniform(0, _MOST_DETOURS)
        earned, weight = 0.0, 1.0
        for step in range(steps):
            if belief is None:
                return step, earned
            choice, values, _ = self._search(belief, self._rng, examples)
            if rng.random() < detours:
                choice = int(rng.choice(np.flatnonzero(values >= min(values.mean(), values.max()))))
            _, reward, discount, belief, _ = self._guide.draw(belief, choice, rng)
            earned, weight = earned + weight * reward, weight * discount
        return steps, earned

"""The options that questions about any field share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from markovx._core.arguments import real_number, whole_number
from markovx.mrf.network.junction import MEMORY

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


@dataclass(frozen=True)
class Settings:
    """A question's options, which `MRF.marginals` describes."""

    method: str
    memory: int = MEMORY
    damping: float = 0.2
    tolerance: float = 1e-8
    max_iter: int = 1000
    sweeps: int = 10_000
    chains: int = 8
    rng: Seed = None
    moves: int | None = None

    def __post_init__(self) -> None:
        real_number(self.memory, "memory", least=0)
        for name in ("damping", "tolerance"):
            if real_number(getattr(self, name), name, least=0, most=1) == 1:
                raise ValueError(f"{name} is 1, but must be below 1.")
        for name in ("max_iter", "sweeps", "chains"):
            whole_number(getattr(self, name), name, least=1)
        if self.moves is not None:
            whole_number(self.moves, "moves", least=1)

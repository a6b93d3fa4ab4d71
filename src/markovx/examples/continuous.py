"""Chains in continuous time from reliability, physics, biology and medicine."""

from __future__ import annotations

from math import log

import numpy as np

from markovx._core.arguments import check_result_size, real_number, whole_number
from markovx.ctmc.birth_death import BirthDeath
from markovx.ctmc.model import CTMC
from markovx.ctmc.rate import Rate

_MINUTE, _HOUR, _DAY, _YEAR = 60, 3_600, 86_400, 31_557_600

# Each nuclide's half-life in seconds, and the share of its decays that gives each daughter.
_THORIUM: dict[str, tuple[float, dict[str, float]]] = {
    "Th-232": (1.405e10 * _YEAR, {"Ra-228": 1}),
    "Ra-228": (5.75 * _YEAR, {"Ac-228": 1}),
    "Ac-228": (6.15 * _HOUR, {"Th-228": 1}),
    "Th-228": (1.9116 * _YEAR, {"Ra-224": 1}),
    "Ra-224": (3.63 * _DAY, {"Rn-220": 1}),
    "Rn-220": (55.6, {"Po-216": 1}),
    "Po-216": (0.145, {"Pb-212": 1}),
    "Pb-212": (10.64 * _HOUR, {"Bi-212": 1}),
    "Bi-212": (60.55 * _MINUTE, {"Po-212": 0.6406, "Tl-208": 0.3594}),
    "Po-212": (2.99e-7, {"Pb-208": 1}),
    "Tl-208": (3.053 * _MINUTE, {"Pb-208": 1}),
}


def thorium_series() -> CTMC:
    """Return the decay of one atom of thorium-232 to lead-208, with time in years.

    Its rates span 24 orders of magnitude.

    Examples
    --------
    >>> import markovx as mx
    >>> round(float(mx.examples.thorium_series().distribution(1.405e10)[0]), 9)
    0.5
    """
    rates = {
        (parent, daughter): share * log(2) * _YEAR / half_life
        for parent, (half_life, daughters) in _THORIUM.items()
        for daughter, share in daughters.items()
    }
    return CTMC.from_rates(rates, initial={"Th-232": 1})


def repairable_system(
    units: int = 2,
    *,
    needed: int = 1,
    failure: float = 0.001,
    repair: float = 0.1,
    crews: int = 1,
) -> CTMC:
    """Return a system that works while `needed` of its `units` do. Each crew repairs one unit.

    A state is the number of working units, or "down", in which no more of them fail. It starts
    with all of them working.

    Examples
    --------
    >>> import markovx as mx
    >>> pair = mx.examples.repairable_system()
    >>> availability = 1 - pair.stationary()[pair.index("down")]
    >>> round(float(availability), 6), round(pair.hitting_time("down", start=2))
    (0.999804, 51500)
    """
    needed, crews = whole_number(needed, "needed", least=1), whole_number(crews, "crews")
    units = whole_number(units, "units", least=needed)
    check_result_size(400 * units, "The model")
    rates = {}
    for working in range(units, needed - 1, -1):
        worse = working - 1 if working > needed else "down"
        rates[working, worse] = working * failure
        rates[worse, working] = min(units - working + 1, crews) * repair  # type: ignore[index]
    return CTMC.from_rates(rates, initial={units: 1})


def illness_death(
    *, onset: float = 0.05, recovery: float = 0.0, death: float = 0.01, death_if_ill: float = 0.2
) -> CTMC:
    """Return a life that starts "healthy", may turn "ill", and ends "dead". Rates are per year.

    Examples
    --------
    >>> import markovx as mx
    >>> round(mx.examples.illness_death().hitting_time("dead", start="healthy"), 2)
    20.83
    """
    rates = {
        ("healthy", "ill"): onset,
        ("healthy", "dead"): death,
        ("ill", "healthy"): recovery,
        ("ill", "dead"): death_if_ill,
    }
    return CTMC.from_rates(rates, initial={"healthy": 1})


def yule(rate: float = 1.0) -> BirthDeath:
    """Return a population in which each member gives birth at this rate, and none dies.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.yule().distribution(1.0, start=1)[:3].round(4).tolist()
    [0.0, 0.3679, 0.2325]
    """
    return BirthDeath(Rate([0, real_number(rate, "rate", least=0)]), 0)


def epidemic(
    population: int = 50, *, infected: int = 1, contact: float = 2.0, recovery: float = 1.0
) -> CTMC:
    """Return the SIR model, whose states are pairs (susceptible, infected).

    Each infected person meets others at the rate `contact`, and recovers for good at `recovery`.

    Examples
    --------
    >>> import markovx as mx
    >>> outbreak = mx.examples.epidemic(2)
    >>> round(outbreak.hitting_probability([(0, 0)], start=(1, 1)), 4)
    0.6667
    """
    from scipy.sparse import coo_array

    infected = whole_number(infected, "infected", least=1)
    population = whole_number(population, "population", least=max(infected, 2))
    check_result_size(200 * population**2, "An epidemic of this size")
    # Both kinds of move lead to later states, which keeps the spreading mass in a narrow window.
    touched, sick = np.tril_indices(population + 1)
    touched, sick = touched[touched >= infected], (touched - sick)[touched >= infected]
    well, active = population - touched, np.flatnonzero(sick)
    spreading = active[well[active] > 0]
    rates = [contact * (well * sick)[spreading] / (population - 1), recovery * sick[active]]
    sources, targets = [spreading, active], [spreading + touched[spreading] + 1, active + 1]
    places = np.concatenate(sources), np.concatenate(targets)
    moves = coo_array((np.concatenate(rates), places), shape=(len(sick), len(sick)))
    states = list(zip(well.tolist(), sick.tolist(), strict=True))
    return CTMC.from_rates(moves, states=states, initial={states[0]: 1})

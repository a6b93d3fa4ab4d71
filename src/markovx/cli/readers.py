"""What to look for in a data file, given a model's emissions."""

from __future__ import annotations

from math import prod

from markovx.emissions.base import Emissions
from markovx.emissions.categorical import Categorical
from markovx.emissions.independent import Independent
from markovx.emissions.scores import LogScores
from markovx.io.columns import Columns, NamedSymbols
from markovx.io.values import Numbers, Symbols


def reader_of(emissions: Emissions) -> tuple[Emissions, Symbols | Numbers]:
    """Return the emissions that take what the readers give, and what they should look for."""
    if isinstance(emissions, Categorical) and emissions.unknown is None:
        return emissions.replace(symbols=None), Symbols(emissions.symbols)
    readers = _readers(emissions)
    if isinstance(emissions, Categorical):
        return emissions, readers[0]
    names = None if emissions.features is None else list(map(str, emissions.features))
    has_symbols = any(isinstance(reader, Symbols) for reader in readers)
    if has_symbols:
        return emissions, Columns(readers, names)
    return emissions, Numbers(len(readers), names, are_logs=isinstance(emissions, LogScores))


def _readers(emissions: Emissions) -> list[Symbols | Numbers]:
    """Return a reader for each of an observation's values."""
    if isinstance(emissions, Independent):
        return [reader for part in emissions.parts for reader in _readers(part)]
    if isinstance(emissions, Categorical):
        return [NamedSymbols(emissions.symbols, is_open=emissions.unknown is not None)]
    return [Numbers(1)] * prod(emissions.shape)

"""Partially observable decision processes: results, and the pieces that users may supply."""

from markovx._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "Decision": ".results",
        "History": ".results",
        "MLP": ".network",
        "Network": ".network",
        "Returns": ".results",
        "Simulator": ".simulator",
        "Solution": ".results",
    },
)

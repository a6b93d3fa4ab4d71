"""Classic models, ready to use."""

from markovx.examples.chains import (
    bike_sharing,
    ehrenfest,
    gamblers_ruin,
    onegin,
    weather,
    wright_fisher,
)
from markovx.examples.hidden import casino, gc_content

__all__ = [
    "bike_sharing",
    "casino",
    "ehrenfest",
    "gamblers_ruin",
    "gc_content",
    "onegin",
    "weather",
    "wright_fisher",
]

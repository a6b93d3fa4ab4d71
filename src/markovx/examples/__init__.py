"""Classic models, ready to use."""

from markovx.examples.hidden import casino, gc_content

__all__ = ["casino", "gc_content"]

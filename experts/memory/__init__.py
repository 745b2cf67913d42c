"""Notes that the conductor stores, recalls and searches."""

from experts.memory.expert import Memory

__all__ = ["Memory"]

"""The async core that every front end drives."""

from conductor.engine.engine import Engine

__all__ = ["Engine"]

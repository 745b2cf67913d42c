"""The async core that every front end drives."""

from conductor.engine.accepted import Accepted
from conductor.engine.engine import Engine

__all__ = ["Accepted", "Engine"]

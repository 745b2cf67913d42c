"""A run's way to the model and the sandbox, and the context that its experts get."""

from conductor.session.session import CutOffError, Session
from conductor.session.spending import CHARACTERS_PER_TOKEN

__all__ = ["CHARACTERS_PER_TOKEN", "CutOffError", "Session"]

"""A run's way to the model and the sandbox, and the context that its experts get."""

from conductor.session.session import CHARACTERS_PER_TOKEN, CutOffError, Session

__all__ = ["CHARACTERS_PER_TOKEN", "CutOffError", "Session"]

"""`conductor doctor`: tries each part for real, and gives the fix for each failure."""

from conductor import flags


def doctor(model: flags.Model = None) -> None:
    """Check the model, the engine, the image and the sandbox."""

"""Sentences about a run that every front end says alike."""

from conductor.records.events import AttemptFinished
from conductor.records.run import Agreement


def is_disputed(agreement: Agreement | None) -> bool:
    """Whether the answer lacks a majority of the attempts."""
    return agreement is not None and 2 * agreement.agreeing <= agreement.attempts


def describe_agreement(agreement: Agreement) -> str:
    if is_disputed(agreement):
        return f"Warning: {'only ' if agreement.agreeing else ''}{agreement}"
    return f"Agreement: {agreement}"


def describe_attempt(event: AttemptFinished) -> str:
    """Its answer is a model's text, and so is left to the caller."""
    ending = "gave no answer" if event.answer is None else f"answered ({event.evidence or 'claimed'})"
    return f"Attempt {event.attempt} ({event.method}) {ending}"

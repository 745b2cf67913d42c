"""Sentences about a run that every front end says alike."""

from conductor.records.events import AttemptFinished
from conductor.records.run import Agreement


def is_disputed(agreement: Agreement | None) -> bool:
    """Whether the answer lacks a majority of the attempts. Those that failed a check which it passed are no rivals."""
    return agreement is not None and 2 * agreement.agreeing <= (agreement.passed or agreement.attempts)


def describe_agreement(agreement: Agreement) -> str:
    if is_disputed(agreement):
        return f"Warning: {'only ' if agreement.agreeing else ''}{agreement}"
    return f"Agreement: {agreement}"


def describe_attempt(event: AttemptFinished) -> str:
    """Its answer is a model's text, and so is left to the caller."""
    ending = "gave no answer" if event.answer is None else f"answered ({event.evidence or 'claimed'})"
    return f"Attempt {event.attempt} ({event.method}) {ending}"


def describe_dissent(agreement: Agreement) -> list[tuple[str, str]]:
    """What the attempts that differ came to. Each is a heading of ours, and below it a model's text."""
    said = []
    if len(set(agreement.parts.values())) > 1:
        said.append(("Attempts that reached each part", "\n".join(f"{n}: {c}" for n, c in agreement.parts.items())))
    if near := agreement.near:
        said.append((f"Within 1% of it: {near.attempts} more", f"{near.lowest} to {near.highest}"))
    for rival in agreement.rivals if is_disputed(agreement) else ():
        code = f"\nFrom:\n{rival.backing.code}" if rival.backing and rival.evidence == "computed" else ""
        heading = f"Attempt {' and '.join(map(str, rival.attempts))} answered ({rival.evidence or 'claimed'})"
        said.append((heading, f"{rival.answer or 'No solution'}{code}"))
    return said

"""Sentences about a run that every front end says alike."""

from conductor.records.events import AttemptFinished
from conductor.records.run import Agreement, Run


def is_disputed(agreement: Agreement | None) -> bool:
    """Whether the answer lacks a majority of the attempts. Those that failed a check which it passed are no rivals."""
    return agreement is not None and 2 * agreement.agreeing <= (agreement.passed or agreement.attempts)


def describe_agreement(agreement: Agreement) -> str:
    failed = f", and {len(agreement.failed)} more failed" if agreement.failed else ""
    if is_disputed(agreement):
        return f"Warning: {'only ' if agreement.agreeing and not agreement.passed else ''}{agreement}{failed}"
    return f"Agreement: {agreement}{failed}"


def describe_unsourced(run: Run) -> str:
    """Empty for a lone number, of which `claimed` says the same."""
    texts = list(dict.fromkeys(number.text for number in run.numbers if number.source == "none"))
    if not texts or (len(run.numbers) == 1 and run.values):
        return ""
    more = f" and {len(texts) - 20:,} more" if len(texts) > 20 else ""
    return f"Warning: no output has these numbers, and nor has the task: {'; '.join(texts[:20])}{more}"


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

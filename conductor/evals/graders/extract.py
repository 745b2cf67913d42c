"""What the graders take from a model's message."""

from conductor.answers.blocks import cleaned
from conductor.evals.reading.replies import read_answer


def extract_answer(output: str) -> str:
    """The answer in a model's whole last message. A message that marks none is its own answer."""
    stated = read_answer(output)
    return stated.answer if stated else cleaned(output)

import random

import pytest

from experts.models.loops import LoopWatch


def watch(text, strict=False):
    """What is kept of a text that streams four characters at a time, or None if it is never stopped."""
    watcher = LoopWatch(strict=strict)
    for start in range(0, len(text), 4):
        if watcher.add(text[start : start + 4]):
            return watcher.without_repeats()
    return None


def prose(words):
    return " ".join(random.Random(words).choices(["so", "the", "total", "is", "apples", "twice", "left"], k=words))


@pytest.mark.parametrize(
    "turn",
    [
        "The answer is 10.\n",
        'Expert Python:\n"""\nprint(sum(range(10)))\n"""\n',
        "```python\nprint(1)\n```\n",
        "$$12 + 35 = 47 \\cdot 6 - (8 / 9)$$\n",
        "Wait. " + prose(60) + ".\n",
        "Again: " + prose(800) + ".\n",
    ],
    ids=range(6),
)
@pytest.mark.parametrize("lead", ["So:\n", "Let me see.\n"])
def test_a_loop_is_cut_to_its_first_turn(lead, turn):
    assert watch(lead + turn * (4 + 1200 // len(turn))) == lead + turn


def test_even_data_is_a_loop_in_the_end():
    assert watch("x = 1" + "0" * 2100) == "x = 10"


@pytest.mark.parametrize(
    "text",
    [
        ("[" + "0, " * 30 + "],\n") * 30,
        ("[" + "False, " * 20 + "],\n") * 20,
        "=" * 300,
        "| a | b |\n|---|---|\n" + "|   |   |\n" * 60,
        "".join(f"| {number} | not started | nobody |\n" for number in range(300)),
        "Row, row, row your boat, gently down the stream,\nMerrily, merrily, life is but a dream.\n\n" * 6,
        "".join(prose(count) + "\nAnd the rain it raineth every day.\n" * 3 for count in range(20, 40)),
        "0." + "142857" * 170,
        (prose(300) + "\n") * 2,
    ],
    ids=range(9),
)
def test_ordinary_repetition_is_no_loop(text):
    assert watch(text) is None


def test_a_guided_model_is_stopped_sooner():
    text = "So:\n" + "The answer is 10.\n" * 6
    assert (watch(text), watch(text, strict=True)) == (None, "So:\nThe answer is 10.\n")
    assert watch("grid = [" + "0, " * 20, strict=True) is None

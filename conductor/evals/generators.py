"""Seeded tasks that need no network. A longer run of one seed starts with the shorter run's tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import combinations, combinations_with_replacement, islice
from random import Random
from typing import Any

from conductor.errors import InputError

_Tasks = Iterator[tuple[str, str]]
"""Inputs with their targets."""

_SOLVABLE_HANDS = 1362


@dataclass(frozen=True)
class Rows:
    """Made afresh on each reading, so a large suite takes no memory."""

    generator: Callable[[Random], _Tasks]
    count: int
    seed: int

    def __post_init__(self) -> None:
        if self.generator is game24 and self.count > _SOLVABLE_HANDS:
            raise InputError(f"Only {_SOLVABLE_HANDS} hands of four cards make 24, and {self.count} were asked for.")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for number, (input, target) in enumerate(islice(self.generator(Random(self.seed)), self.count), 1):
            yield {"id": f"{self.generator.__name__}-{self.seed}-{number}", "input": input, "target": target}


def game24(random: Random) -> _Tasks:
    """Each solvable hand of four numbers from 1 to 13, once."""
    hands = list(combinations_with_replacement(range(1, 14), 4))
    random.shuffle(hands)
    return ((" ".join(map(str, hand)), "24") for hand in hands if _makes_24(tuple(map(Fraction, hand))))


def arithmetic(random: Random) -> _Tasks:
    """Two bracketed groups of four one-digit numbers, the shape of the paper's multi-step arithmetic."""
    while True:
        (left, a), (right, b) = _group(random), _group(random)
        sign, value = random.choice([("+", a + b), ("-", a - b), ("*", a * b)])
        yield f"(({left}) {sign} ({right})) =", str(value)


def word_sorting(random: Random) -> _Tasks:
    """5 to 20 made-up words, many of which start alike."""
    while True:
        words = [_syllable(random) + _syllable(random)]
        size = random.randint(5, 20)
        while len(words) < size:
            start = random.choice(words)[: random.randint(2, 4)] if random.random() < 0.4 else _syllable(random)
            if (word := start + _syllable(random)) not in words:
                words.append(word)
        random.shuffle(words)
        yield f"Sort these words alphabetically: {' '.join(words)}", " ".join(sorted(words))


@cache
def _makes_24(numbers: tuple[Fraction, ...]) -> bool:
    if len(numbers) == 1:
        return numbers[0] == 24
    for i, j in combinations(range(len(numbers)), 2):
        a, b = numbers[i], numbers[j]
        rest = [number for k, number in enumerate(numbers) if k not in (i, j)]
        results = [a + b, abs(a - b), a * b, *([a / b, b / a] if a and b else [])]
        if any(_makes_24(tuple(sorted([*rest, result]))) for result in results):
            return True
    return False


def _group(random: Random) -> tuple[str, int]:
    terms = [random.randint(-9, 9)]
    text = str(terms[0])
    for _ in range(3):
        sign, number = random.choice("+-*"), random.randint(-9, 9)
        text += f" {sign} {number}"
        if sign == "*":
            terms[-1] *= number
        else:
            terms.append(number if sign == "+" else -number)
    return text, sum(terms)


def _syllable(random: Random) -> str:
    return random.choice("bcdfghjklmnprstvwz") + random.choice("aeiou") + random.choice(["", "", "l", "n", "r", "s"])

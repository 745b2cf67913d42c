"""Seeded properties. CALCULATOR_FUZZ=100 runs a hundred times as many cases."""

import operator
import os
import random
import re
from fractions import Fraction

from experts.calculator._engine.calculation import calculate
from experts.calculator._engine.numerals import write_fraction
from experts.calculator._engine.parsing import parse
from experts.calculator._engine.reading import reading
from experts.calculator._engine.tree import Refusal
from tests.experts.calculator.test_language import REFUSALS, VALUES

SCALE = int(os.environ.get("CALCULATOR_FUZZ", "1"))

SUM, PRODUCT, SIGNED, POWER, ATOM = range(5)
OPERATORS = [
    (operator.add, SUM, ["+", "plus"]),
    (operator.sub, SUM, ["-", "−", "minus"]),
    (operator.mul, PRODUCT, ["*", "×", r"\cdot", r"\times", "times"]),
    (operator.truediv, PRODUCT, ["/"]),
    (operator.floordiv, PRODUCT, ["//"]),
]
BRACKETS = [("(", ")"), (r"\left(", r"\right)"), ("{", "}")]


def expression(rng, depth, least=SUM):
    """Random text, with only the brackets that precedence needs, and its value."""
    text, value, rank = unbracketed(rng, depth)
    return (text.join(rng.choice(BRACKETS)) if rank < least else text), value


def unbracketed(rng, depth):
    shape = rng.randrange(9) if depth else 0
    if shape == 0:
        whole, cents = rng.randrange(10 ** rng.randrange(1, 8)), rng.randrange(100)
        return rng.choice(
            [
                (f"{whole}", Fraction(whole), ATOM),
                (f"{whole:,}", Fraction(whole), ATOM),
                (f"{whole}.{cents:02}", whole + Fraction(cents, 100), ATOM),
            ]
        )
    if shape == 1:
        text, value = expression(rng, depth - 1, SIGNED)
        return f"-{text}", -value, SIGNED
    if shape == 2:
        (text, value), exponent = expression(rng, depth - 1, ATOM), rng.randrange(-2, 4)
        return text + rng.choice(["^%d", "**%d", "^{%d}"]) % exponent, value**exponent, POWER
    if shape == 3:
        (top, above), (bottom, below) = expression(rng, depth - 1), expression(rng, depth - 1)
        return rf"\frac{{{top}}}{{{bottom}}}", above / below, ATOM
    function, rank, spellings = rng.choice(OPERATORS)
    (left, first), (right, second) = expression(rng, depth - 1, rank), expression(rng, depth - 1, rank + 1)
    return f"{left} {rng.choice(spellings)} {right}", Fraction(function(first, second)), rank


def expressions(seed, count):
    rng = random.Random(seed)
    while count:
        try:
            yield expression(rng, rng.randrange(1, 5))
            count -= 1
        except ZeroDivisionError:
            continue


def test_arithmetic_agrees_with_fractions():
    for text, value in expressions(1, 1000 * SCALE):
        answer = calculate(text)
        assert answer.value and Fraction(answer.value) == value, (text, answer.text)


def test_arithmetic_through_sympy_agrees_with_fractions():
    for text, value in expressions(2, 300 * SCALE):
        answer = calculate(f"y = {text}; y")
        assert answer.value and Fraction(answer.value) == value, (text, answer.text)


def test_the_reading_shown_has_the_same_value():
    for text, value in expressions(3, 500 * SCALE):
        shown = reading(parse(text))
        answer = calculate(shown)
        assert answer.value and Fraction(answer.value) == value, (text, shown, answer.text)


def test_long_integers_are_written_exactly():
    rng = random.Random(4)
    for bits in (9_999, 10_001, 14_000):
        number = rng.choice([1, -1]) * rng.getrandbits(bits)
        assert write_fraction(Fraction(number)).value == str(number)


def mutants(seed, count):
    rng = random.Random(seed)
    sources = [re.findall(r"\\?[a-zA-Z]+|\d+|.", source, re.DOTALL) for source, _ in VALUES + REFUSALS]
    pieces = sorted({piece for source in sources for piece in source} | set("\0\ud800\t'\"₁⅓İſ①"))
    for _ in range(count):
        mutant = list(rng.choice(sources))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(mutant) + 1)
            mutant[at : at + rng.randrange(3)] = rng.choice([[], [rng.choice(pieces)], rng.choice(sources)[:4]])
        yield "".join(mutant)


def test_any_text_is_parsed_or_refused_at_a_position_within_it():
    for text in mutants(5, 4000 * SCALE):
        try:
            assert reading(parse(text))
        except Refusal as refusal:
            assert refusal.at is None or 0 <= refusal.at < len(text), text
        except Exception as error:
            raise AssertionError(text) from error

"""Measures, the tasks' files, and values as the `parts` grader's targets write them."""

import csv
import math
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import sympy

FOLDER = Path(__file__).parents[2] / "conductor" / "evals" / "everyday"
FILES = FOLDER / "files"

INCH, MILE, POUND = Fraction("0.0254"), Fraction("1609.344"), Fraction("0.45359237")  # in metres and kilograms


def table(name, delimiter=","):
    return list(csv.DictReader((FILES / name).read_text(encoding="utf-8").splitlines(), delimiter=delimiter))


def rounded(value, places):
    scaled = Fraction(value) * 10**places
    assert scaled % 1 != Fraction(1, 2), "a half may be rounded either way, so the task has two answers"
    return str(Decimal(math.floor(scaled + Fraction(1, 2))).scaleb(-places))


def cents(value):
    return rounded(value, 2)


def about(value):
    return f"≈{float(value):.6g}"


def exact_or_about(value):
    return [sympy.latex(value), about(value)]

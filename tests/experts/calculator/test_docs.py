"""The manual's tables are true."""

import re
from pathlib import Path

from experts.calculator._engine.calculation import calculate
from experts.calculator._engine.calculus import BINDING_FUNCTIONS
from experts.calculator._engine.functions import _FUNCTIONS
from experts.calculator._engine.vocabulary import FUNCTIONS

PAGE = (Path(__file__).parents[3] / "docs" / "calculator.md").read_text(encoding="utf-8")


def rows(heading):
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    found = [re.findall(r"`([^`]+)`", line) for line in section.splitlines() if line.startswith("|") and "`" in line]
    assert found
    return found


def test_examples():
    for source, value in rows("What it reads"):
        assert calculate(source).value == value


def test_refusals_and_their_remedies():
    for refused, *remedies in rows("What it refuses"):
        assert calculate(refused).value is None
        assert all(calculate(remedy).value for remedy in remedies)


def test_every_function_named_exists():
    named = {name for row in rows("Functions") for cell in row for name in cell.partition("(")[0].split()}
    assert named <= FUNCTIONS == {*_FUNCTIONS, *BINDING_FUNCTIONS}

"""No row is quoted here, so that the test half stays unseen."""

import hashlib
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import pytest

from benchmarks.everyday.__main__ import target_of
from conductor.errors import InputError
from conductor.evals.graders import Grader
from conductor.evals.graders.mentions import kind_of
from conductor.evals.suites import load_suite
from conductor.evals.tasks import as_text
from tests.conductor.evals.graders.helpers import no_sandbox

SENTENCES = {
    "en": ("That comes to {}.", "{0.month}/{0.day}/{0.year}"),
    "de": ("Das Ergebnis ist {}.", "{0:%d.%m.%Y}"),
    "es": ("El resultado es {}.", "{0.day}/{0.month}/{0.year}"),
    "fr": ("Le résultat est {}.", "{0:%d/%m/%Y}"),
    "zh": ("结果是{}。", "{0.year}年{0.month}月{0.day}日"),
}


def rows(name="everyday"):
    return load_suite(name, Path()).rows


@pytest.mark.parametrize("half", ["tune", "test"])
def test_each_target_is_what_the_program_works_out(half):
    assert [row["id"] for row in rows(f"everyday:{half}") if row["target"] != target_of(half, row["id"])] == []


def test_the_halves_follow_their_rule_and_are_balanced():
    groups = defaultdict(list)
    for row in sorted(rows(), key=lambda row: hashlib.sha256(row["input"].encode()).hexdigest()):
        groups[row["kind"], row["language"]].append(row["id"])
    tune, test = rows("everyday:tune"), rows("everyday:test")
    assert {row["id"] for row in test} == {id for group in groups.values() for id in group[1::2]}
    assert (len(tune), len({row["id"] for row in rows()})) == (20, 40)
    mixes = [Counter((row["kind"], row["language"]) for row in half) for half in (tune, test)]
    assert mixes[0] == mixes[1]
    assert {language for _, language in groups} == set(SENTENCES)


def test_an_unknown_half_is_refused():
    with pytest.raises(InputError, match="tune, test"):
        rows("everyday:train")


def in_a_sentence(row, spoil=None):
    """The target as the task's language writes it, with the part at `spoil` made wrong."""
    sentence, date_format = SENTENCES[row["language"]]
    parts = row["target"] if isinstance(row["target"], dict) else {"": row["target"]}
    written = []
    for place, (name, value) in enumerate(parts.items()):
        value = (value[-1] if isinstance(value, list) else value).removeprefix("≈")
        if kind_of(value) == "date":
            value = date_format.format(date.fromordinal(date.fromisoformat(value).toordinal() + (place == spoil)))
        elif place == spoil:
            value = f"1{value}"
        elif row["language"] in ("de", "es", "fr"):
            value = value.replace(".", ",")
        written.append(f"{name} {value}".strip())
    return sentence.format("; ".join(written)), len(parts)


@pytest.mark.anyio
async def test_each_row_is_correct_in_its_language_and_wrong_with_any_part_changed():
    grader, misgraded = Grader(load_suite("everyday", Path()).grader, no_sandbox), []
    for row in rows():
        for spoil in (None, *range(in_a_sentence(row)[1])):
            output = in_a_sentence(row, spoil)[0]
            grade = await grader.grade(input=row["input"], target=as_text(row["target"]), output=output)
            if grade.verdict != ("correct" if spoil is None else "wrong"):
                misgraded.append((row["id"], spoil, grade.verdict))
    await grader.aclose()
    assert misgraded == []

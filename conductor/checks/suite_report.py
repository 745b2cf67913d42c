"""Says in a sentence or two how the user's tests went, and what a change did to them."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from conductor.checks.review import Review

_MOST_NAMED = 5
NOTHING_NEW = "The tests passed before too, and nothing new was tested: this shows only that nothing is broken."
NOTHING_CHANGED = "No file was changed. The tests passed before, and say nothing about this answer."


def missing_packages(modules: Sequence[str]) -> str:
    return (
        f"The tests need {', '.join(modules)}, which the sandbox lacks. List it in the project's pyproject.toml or "
        "requirements.txt, and attach the project's folder. Or add it to the `packages` setting, for Docker. "
        "If the model is to write that module or do without it, name it in the task."
    )


def summary_before(tally: Mapping[str, Any]) -> str:
    if failing := tally["failing"]:
        return f"Before any change: {len(tally['passing']):,} passed, {len(failing):,} failed ({_named(failing)})."
    return "Before any change, all the tests passed already, so they can only show that nothing is broken."


def summary_after(failed_before: Sequence[str] | None, tally: Mapping[str, Any], added: Sequence[str]) -> str:
    """A file that could not be collected stands for all of its tests."""
    failing, passing = tally["failing"], tally["passing"]
    counts = f"Tests: {len(passing):,} passed, {len(failing):,} failed."
    if failed_before is None:
        return counts
    before = set(failed_before)

    def had_failed(test: str) -> bool:
        return test in before or test.partition("::")[0] in before

    def is_new(test: str) -> bool:
        return test.partition("[")[0] in added or test.partition("::")[0] in added

    kinds = {
        "Mended": list(filter(had_failed, passing)),
        "Broke": [test for test in failing if not (had_failed(test) or is_new(test))],
        "New and failing": [test for test in failing if is_new(test) and not had_failed(test)],
        "Still failing": list(filter(had_failed, failing)),
    }
    parts = [counts, *(f"{kind}: {_named(tests)}." for kind, tests in kinds.items() if tests)]
    if kinds["Mended"] and kinds["Still failing"] and not kinds["Broke"]:
        flags = " ".join(f"--tests {shlex.quote(test)}" for test in kinds["Mended"][:_MOST_NAMED])
        parts.append(f"If those are not part of the task, name only the tests that are: {flags}")
    return " ".join(parts)


def about_tests(review: Review) -> str:
    """Every changed test is named, as the user must look at each."""
    added = [test for test in review.added if test not in review.changed]
    said = [f"Tests added or extended: {_named(added)}." if added else ""]
    said.append(f"Tests changed: {', '.join(review.changed)}." if review.changed else "")
    return " ".join(filter(None, said))


def _named(cases: Sequence[str]) -> str:
    counts = Counter(case.partition("[")[0] for case in cases)
    tests = [test if count == 1 else f"{test} ({count:,} cases)" for test, count in counts.items()]
    more = f" and {len(tests) - _MOST_NAMED:,} more" if len(tests) > _MOST_NAMED else ""
    return ", ".join(test[:200] for test in tests[:_MOST_NAMED]) + more

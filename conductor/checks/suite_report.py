"""Says in a sentence or two how the user's tests went, and what a change did to them."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

_MOST_NAMED = 5


def missing_packages(modules: Sequence[str]) -> str:
    return (
        f"The tests need {', '.join(modules)}, which the sandbox lacks. For Docker, add it to the `packages` setting, "
        "which also takes a requirements.txt or pyproject.toml. For the local sandbox, install it. "
        "If the model is to write that module or do without it, name it in the task."
    )


def summary_before(tally: Mapping[str, Any]) -> str:
    if failing := tally["failing"]:
        return f"Before any change: {len(tally['passing']):,} passed, {len(failing):,} failed ({_named(failing)})."
    return "Before any change, all the tests passed already, so they can only show that nothing is broken."


def summary_after(failed_before: Sequence[str] | None, tally: Mapping[str, Any]) -> str:
    """A file that could not be collected stands for all of its tests."""
    failing, passing = tally["failing"], tally["passing"]
    counts = f"Tests: {len(passing):,} passed, {len(failing):,} failed."
    if failed_before is None:
        return counts
    before = set(failed_before)

    def had_failed(test: str) -> bool:
        return test in before or test.partition("::")[0] in before

    kinds = {
        "Mended": list(filter(had_failed, passing)),
        "Broke": [test for test in failing if not had_failed(test)],
        "Still failing": list(filter(had_failed, failing)),
    }
    parts = [counts, *(f"{kind}: {_named(tests)}." for kind, tests in kinds.items() if tests)]
    if kinds["Mended"] and kinds["Still failing"] and not kinds["Broke"]:
        flags = " ".join(f"--tests {shlex.quote(test)}" for test in kinds["Mended"][:_MOST_NAMED])
        parts.append(f"If those are not part of the task, name only the tests that are: {flags}")
    return " ".join(parts)


def _named(tests: Sequence[str]) -> str:
    more = f" and {len(tests) - _MOST_NAMED:,} more" if len(tests) > _MOST_NAMED else ""
    return ", ".join(test[:200] for test in tests[:_MOST_NAMED]) + more

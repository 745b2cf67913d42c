"""Which of a file's columns is the input, the target and so on."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from conductor.errors import InputError

# An earlier group wins over a later one. Two names of one group are ambiguous.
_USUAL = {
    "input": [
        "input",
        "question problem prompt question_text problem_text",
        "task exercise query inputs questions problems",
        "text",
    ],
    "target": [
        "target",
        "answer_key correct_answer expected_answer final_answer expected ground_truth gold",
        "answer answers targets",
        "key solution label expected_output",
    ],
    "id": ["id", "task_id question_id problem_id unique_id uid"],
    "check": ["check"],
    "tests": ["tests", "test_list", "test", "unit_tests", "test_code"],
    "files": ["files", "file", "file_name"],
    "test_path": ["test_path", "test_paths"],
    "output": ["output", "response completion prediction model_output model_answer"],
}
TASK_ROLES = ("input", "target", "id", "check", "tests", "files", "test_path")
ANSWER_ROLES = ("input", "target", "id", "output", "tests")


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`Answer Key:`, `answerKey` and `answer_key` are one name."""
    return "".join(re.findall(r"[^\W_]", name.casefold())) or name.strip()


class Columns:
    """`mapped` holds the user's `ROLE=NAME` flags. An empty name says that no column has the role."""

    def __init__(self, roles: Sequence[str], mapped: Sequence[str] = ()) -> None:
        self.mapped: dict[str, str] = {}
        for flag in mapped:
            role, equals, name = flag.partition("=")
            if not equals or role.strip().lower() not in roles:
                raise InputError(f"Can't read --column {flag}. Write ROLE=NAME, with one of: {', '.join(roles)}.")
            self.mapped[role.strip().lower()] = name.strip()
        taken = set(map(plain_name, self.mapped.values()))
        self._groups = {role: [set(map(plain_name, group.split())) - taken for group in _USUAL[role]] for role in roles}
        self._groups |= {role: [{plain_name(name)} - {""}] for role, name in self.mapped.items()}
        self.find = lru_cache(maxsize=64)(self._find)

    def recognised(self, names: Iterable[str]) -> set[str]:
        """The roles that these names could fill."""
        plain = {plain_name(name) for name in names if len(name) < 200}
        return {role for role, groups in self._groups.items() if any(group & plain for group in groups)}

    def _find(self, names: tuple[str, ...]) -> dict[str, str]:
        """Each role's column. Raises ValueError where two could be meant."""
        found = {}
        for role, groups in self._groups.items():
            matches = next(
                filter(None, ([name for name in names if plain_name(name) in group] for group in groups)), []
            )
            if (exact := self.mapped.get(role, role)) in matches:
                matches = [exact]
            if len(matches) > 1:
                raise ValueError(
                    f"both {matches[0]!r} and {matches[1]!r} could be the {role}. Choose with --column {role}=NAME."
                )
            if matches:
                found[role] = matches[0]
        return found

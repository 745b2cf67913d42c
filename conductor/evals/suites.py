"""Tasks by name: published ones, our own, and generated ones. Also the rules that turn a bare input into a task."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conductor.errors import InputError
from conductor.evals import archives, downloads, generators
from conductor.evals.code_tasks import code_task
from conductor.evals.tasks import Replayable
from conductor.terminal import say

# No rule may hold a list of numbers, a move or a `sat` function: graders and checks look for those in the whole text.
_RULES = {
    "game24": (
        "Make 24 from the numbers below. Use each of them exactly once, and no other number. You may add, subtract, "
        "multiply, divide and use brackets, and nothing else. Answer with one expression."
    ),
    "checkmate": (
        "Below is a chess game in standard algebraic notation. The side to move can give checkmate at once. "
        "Answer with that one move, in the same notation."
    ),
    "puzzle": (
        "Find a value for which the Python function `sat` below returns True. The value must have the type that the "
        "parameter is annotated with, and parameters with defaults keep them. Answer with self-contained Python code "
        "that defines a function `solution`, which takes no arguments and returns the value within a few seconds."
    ),
    "sonnet": (
        "Write the poem asked for below. Keep to its rhyme scheme, give each line ten or eleven syllables, and use "
        "each required word exactly as it is spelled. Answer with the lines of the poem and nothing else."
    ),
}
_ARITHMETIC = "number", "Work out the value of this expression. Answer with the number alone."
_SORTING = "exact", "Answer with the sorted words on one line, separated by spaces, and nothing else."
_WORD_PROBLEM = "number", "Solve this problem. Answer with the number alone, in digits."
_SHAPES = "choice", "Decide which shape the path draws. Answer with the letter of one option, in brackets."

_PAPER = {
    "GameOf24": ("game24", _RULES["game24"]),
    "CheckmateInOne": ("checkmate", _RULES["checkmate"]),
    "P3_Test": ("puzzle", _RULES["puzzle"]),
    "Sonnets-Standard": ("sonnet", _RULES["sonnet"]),
    "geometric_shapes": _SHAPES,
    "multistep_arithmetic_two": _ARITHMETIC,
    "word_sorting": _SORTING,
    **{f"MGSM_{code}": _WORD_PROBLEM for code in ("BN", "DE", "ES", "FR", "JA", "RU", "SW", "TE", "TH", "ZH")},
}
_EVERYDAY = Path(__file__).with_name("everyday")
_HALVES = ("tune", "test")
_GENERATED = {
    "game24": (_PAPER["GameOf24"], generators.game24),
    "arithmetic": (_ARITHMETIC, generators.arithmetic),
    "word_sorting": (_SORTING, generators.word_sorting),
}


def _gsm8k_task(row: dict[str, Any]) -> dict[str, Any]:
    return {"input": row["question"], "target": row["answer"].rpartition("####")[2].strip()}


def _math500_task(row: dict[str, Any]) -> dict[str, Any]:
    return {"input": row["problem"], "target": row["answer"], "subject": row.get("subject"), "level": row.get("level")}


def _humaneval_task(row: dict[str, Any]) -> dict[str, Any]:
    return {"id": row["task_id"], **code_task(row, row["prompt"], "test")}


def _mbpp_task(row: dict[str, Any]) -> dict[str, Any]:
    return {"id": row["task_id"], **code_task(row, row["prompt"], "test_list")}


# These get no rules, so that their figures compare with those that others publish.
_PUBLISHED = {
    "gsm8k": ("number", downloads.GSM8K, _gsm8k_task),
    "math500": ("math", downloads.MATH500, _math500_task),
    "humaneval": ("code", downloads.HUMANEVAL, _humaneval_task),
    "mbpp": ("code", downloads.MBPP, _mbpp_task),
}


@dataclass(frozen=True)
class Suite:
    grader: str
    rows: Iterable[dict[str, Any]]
    """Each has an `id`, a bare `input` and a `target`, which may be None. They can be read more than once."""
    rules: str
    folder: Path = Path()
    """Where the paths of a row's `files` start."""

    def task(self, input: str) -> str:
        """The text that a model is given for a row's input."""
        return _joined(self.rules, input)


def load_suite(name: str, cache: Path) -> Suite | None:
    """A published set, `everyday[:HALF]`, `paper:TASK` or `generate:KIND[:COUNT[:SEED]]`. Else None, as for a file."""
    if name.lower() in _PUBLISHED and not Path(name).is_file():
        grader, published, as_task = _PUBLISHED[name.lower()]
        return Suite(grader, _numbered(name.lower(), map(as_task, downloads.published_rows(published, cache))), "")
    if name.lower() == "quixbugs" and not Path(name).is_file():
        return Suite("tests", list(archives.quixbugs(cache)), "", cache)
    if name.lower() == "dabench" and not Path(name).is_file():
        say(archives.DABENCH_LICENCE, "dim")
        return Suite("named", Replayable(lambda: archives.dabench(cache)), "", cache)
    source, colon, rest = name.partition(":")
    if source.lower() == "everyday" and not Path(name).is_file():
        halves = [_one_of(_HALVES, rest, "The everyday suite has no half")] if colon else _HALVES
        lines = (line for half in halves for line in (_EVERYDAY / f"{half}.jsonl").read_bytes().splitlines())
        return Suite("parts", list(map(json.loads, lines)), "", _EVERYDAY)
    if source.lower() == "humaneval-x" and not Path(name).is_file():
        sets = downloads.HUMANEVAL_X
        chosen = [_one_of(sets, rest, "HumanEval-X has no language")] if colon else sets
        return Suite(
            "code", [_humaneval_task(row) for each in chosen for row in downloads.published_rows(sets[each], cache)], ""
        )
    if colon and source == "paper":
        task = _one_of(_PAPER, rest, "The paper has no task")
        grader, rules = _PAPER[task]
        rows = downloads.published_rows(downloads.paper_source(task), cache)
        tasks = ({"input": row["input"], "target": row.get("target") or None} for row in rows)
        return Suite(grader, _numbered(task, tasks), rules)
    if colon and source == "generate":
        parts = re.fullmatch(r"([^:]*)(?::([0-9]{1,9})(?::([0-9]{1,20}))?)?", rest)
        if not parts or int(parts[2] or 1) == 0:
            raise InputError(f"Can't read {name!r}. Write generate:KIND[:COUNT[:SEED]], as in generate:game24:100:7.")
        kind = _one_of(_GENERATED, parts[1], "There is no generator")
        (grader, rules), generator = _GENERATED[kind]
        return Suite(grader, generators.Rows(generator, int(parts[2] or 100), int(parts[3] or 0)), rules)
    return None


def with_rules(grader: str, input: str) -> str:
    """The task for a bare input such as `4 5 6 10`. A grader with no rules of its own leaves the input as it is."""
    return _joined(_RULES.get(grader, ""), input)


def _numbered(name: str, tasks: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"id": f"{name}-{number}", **task} for number, task in enumerate(tasks, 1)]


def _joined(rules: str, input: str) -> str:
    return input if input.startswith(rules) else f"{rules}\n\n{input}"


def _one_of(names: Iterable[str], name: str, complaint: str) -> str:
    for known in names:
        if known.lower() == name.lower():
            return known
    raise InputError(f"{complaint} named {name!r}. Choose from: {', '.join(names)}.")

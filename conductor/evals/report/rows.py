"""Results as a report reads them. A graded row may lack any field of a run, or mean something else by it."""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from conductor.errors import InputError
from conductor.evals.lines import open_lines
from conductor.evals.marking import NO_TARGET
from conductor.evals.results import REPEAT_MARK, Row, latest, scan
from conductor.evals.tasks import as_text
from conductor.records.run import EVIDENCE_MEANS, Agreement, Backing, Evidence, Spend
from conductor.terminal import say
from experts.text import parse_python

Outcome = Literal["correct", "wrong", "rejected", "undecided", "unaccepted", "no answer", "error", "ungraded"]
TO_REVIEW: tuple[Outcome, ...] = ("wrong", "rejected", "undecided", "unaccepted", "no answer", "error")


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


def _printable(value: Any) -> str:
    return as_text(value).encode(errors="replace").decode()


_T = TypeVar("_T")
_Maybe = Annotated[_T | None, WrapValidator(_or_none)]
_Text = Annotated[str, BeforeValidator(_printable)]


class Result(BaseModel):
    label: str = ""
    """What is compared: the strategy, with the model or the file where those differ."""
    section: _Text = ""
    id: _Text = ""
    input: _Text = ""
    target: _Text = ""
    answer: _Text = ""
    verdict: Literal["correct", "wrong", "undecided", "error"]
    detail: _Text = ""
    strategy: _Text = ""
    model: _Text = ""
    status: _Text = ""
    reason: _Text = ""
    run_id: _Text = ""
    explanation: _Text = ""
    agreement: _Maybe[Agreement] = None
    evidence: _Maybe[Evidence] = None
    backing: _Maybe[Backing] = None
    usage: _Maybe[Spend] = None
    experts: _Maybe[list[_Text]] = None
    seconds: _Maybe[Annotated[float, Field(ge=0, allow_inf_nan=False)]] = None
    pair: tuple[str, int, str] = ("", 0, "")
    """The same for one task under every strategy. Its last part tells repeats apart."""

    @property
    def outcome(self) -> Outcome:
        if self.verdict == "undecided" and self.detail == NO_TARGET:
            return "ungraded"
        if self.verdict == "correct" and (self.status == "exhausted" or self.evidence == "refuted"):
            return "unaccepted"
        if self.verdict == "wrong" and self.evidence == "refuted":
            return "rejected"
        gave_up = self.status in ("no_solution", "exhausted")
        gave_none = gave_up or (not self.answer and "answer" in self.model_fields_set)
        return "no answer" if self.verdict == "wrong" and gave_none else self.verdict

    @property
    def code(self) -> str:
        """What backs the answer. Of a program that runs a check, only the user's own function is worth reading."""
        if not self.backing or self.backing.source in ("tests", "examples", "trial"):
            return ""
        tree = parse_python(self.backing.code) if self.backing.source in ("check", "self-check") else None
        for statement in tree.body if tree else []:
            match statement:
                case ast.Assign(targets=[ast.Name(id="CHECK")], value=ast.Constant(value=str(check))):
                    return _printable(check)
        return self.backing.code

    @property
    def why(self) -> str:
        if self.outcome == "unaccepted":
            ending = "refuted" if self.evidence == "refuted" else self.status
            return f"the text is right, but the run ended {ending}" + (f": {self.reason}" if self.reason else "")
        return self.reason if self.outcome == "no answer" and self.reason else self.detail


def read_results(paths: Sequence[Path], by: str | None = None) -> list[Result]:
    files = {path: _read(path) for path in {path.resolve(): path for path in paths}.values()}
    if by and not any(by in row for rows in files.values() for row in rows):
        raise InputError(f"No row has a field named {by!r}.")
    results = {path: _results(path, rows, by) for path, rows in files.items()}
    everything = [result for group in results.values() for result in group]
    if len({result.model for result in everything}) > 1:
        for result in everything:
            result.label += f" · {result.model}" if result.model else ""
    homes = defaultdict(set)
    for path, group in results.items():
        for result in group:
            homes[result.label, result.pair].add(path)
    repeated = {label for (label, _), found_in in homes.items() if len(found_in) > 1}
    stems_differ = len({path.stem for path in results}) == len(results)
    for path, group in results.items():
        for result in group:
            if result.label in repeated:
                result.label += f" · {path.stem if stems_differ else path}"
    return everything


def to_review(results: Sequence[Result]) -> list[Result]:
    """Wrong answers with the best evidence come first: there, the fault is likeliest to be the target's."""
    strength = [*EVIDENCE_MEANS, None]
    return sorted(
        (result for result in results if result.outcome in TO_REVIEW),
        key=lambda result: (TO_REVIEW.index(result.outcome), strength.index(result.evidence), _natural(result.id)),
    )


def _natural(id: str) -> tuple[int, str]:
    return len(id), id


def _read(path: Path) -> list[Row]:
    with open_lines(str(path), say) as lines:
        rows = latest(row for _, _, row in scan((line.encode() for line in lines), path))
    if not rows:
        raise InputError(f"{path} holds no results yet.")
    return rows


def _variant(row: Row) -> str:
    """The end of a label, such as ` · attempts=5`. Instructions are known by a digest."""
    variant = row.get("variant") if row.get("task_key") else None
    if not isinstance(variant, dict):
        return ""
    shown = {name: _printable(value) for name, value in sorted(variant.items())}
    if "instructions" in shown:
        shown["instructions"] = hashlib.sha256(shown["instructions"].encode()).hexdigest()[:6]
    return "".join(f" · {name}={value}" for name, value in shown.items())


def _results(path: Path, rows: list[Row], by: str | None) -> list[Result]:
    results = []
    seen: dict[tuple[str, ...], int] = defaultdict(int)
    # Rows end in any order, and those that `grade` numbered have another id under each strategy.
    for row in sorted(rows, key=lambda row: _natural(as_text(row.get("id")))):
        label = _printable(row.get("strategy") or row.get("method") or path.stem) + _variant(row)
        result = Result.model_validate(row | {"label": label, "section": row.get(by or ""), "pair": ("", 0, "")})
        if result.outcome == "rejected":  # a grader may have found no answer in what the check was given
            result.answer = result.answer or _printable(row.get("output"))
        task = result.input or result.id
        repeat = as_text(row.get("task_key")).partition(REPEAT_MARK)[2]
        seen[label, result.model, task, repeat] += 1
        result.pair = task, seen[label, result.model, task, repeat], repeat
        results.append(result)
    return results

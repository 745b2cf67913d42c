"""Tries code in any language but Python: calls it with each example's arguments, and compares the results out here."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from conductor.answers.code_task import CodeTask
from conductor.answers.examples import CallExample
from conductor.answers.other_code import names_in
from conductor.checks.harness import Judgement, Verdict
from conductor.checks.results import is_expected, is_expected_of_shell, printed_by_shell
from conductor.session import Session
from experts.python import describe
from experts.text import shorten
from sandbox import Execution, Limits
from sandbox.languages import Language
from sandbox.languages.language import RESULT_MARK, UNFIT, FunctionCall

_MOST_BUILT_ALONE = 6
_LONGEST_REASON = 1500
_FINISHED = Verdict(True, "It ran to its end.", {"finished": True})


async def judge_calls(session: Session, code: str, task: CodeTask) -> Judgement:
    """A verdict for each example that was tried, and then one on the code as a whole."""
    language = task.language
    assert language
    defined = names_in(code, language)
    if missing := [name for name in task.names if task.wants_code and name not in defined and language.with_calls]:
        return Judgement(code, [Verdict(False, f"It must define {', '.join(missing)}.")], {})
    examples = [each for each in task.calls if each.call.name in defined and language.with_calls]
    if not examples:
        return await _trial(session, code, language, "main" in defined)
    program, execution = await run_calls(session, code, language, [each.call for each in examples])
    if not execution.failed_to_build:
        return Judgement(program, [*_verdicts(examples, execution, language), _FINISHED], {})
    if (alone := await _trial(session, code, language, False)).verdicts[0] != _FINISHED:
        return alone
    verdicts = []
    for example in examples[:_MOST_BUILT_ALONE]:  # one that is misread must not cost the others
        verdicts += _verdicts([example], (await run_calls(session, code, language, [example.call]))[1], language)
    return Judgement(program, [*verdicts, _FINISHED], {})


async def run_calls(
    session: Session, code: str, language: Language, calls: Sequence[FunctionCall]
) -> tuple[str, Execution]:
    program = language.with_calls(code, calls) if language.with_calls else code
    return program, await _run(session, program, language, session.settings.case_timeout * (1 + len(calls) / 4))


def results_in(execution: Execution) -> list[str]:
    lines = (line.partition(" ") for line in execution.stdout.split("\n"))
    return [result.strip() for mark, _, result in lines if mark == RESULT_MARK]


async def _trial(session: Session, code: str, language: Language, has_main: bool) -> Judgement:
    """Input, arguments, packages or more time may be all that it lacks. That is no fault of the code's."""
    if has_main or not language.build:
        program, execution = code, await _run(session, code, language, session.settings.case_timeout)
    else:
        program, execution = await run_calls(session, code, language, [])
    if execution.status == "ok":
        return Judgement(program, [_FINISHED], {})
    wants_more = execution.status == "timeout" or any(word in code for word in language.reads)
    is_excused = any(word in execution.stderr for word in language.lacks) or (
        wants_more and not execution.failed_to_build and "syntax" not in execution.stderr.lower()
    )
    details = {"unread": is_excused, "failed_to_build": execution.failed_to_build}
    return Judgement(program, [Verdict(False, _failure(execution), details)], {})


def _verdicts(examples: Sequence[CallExample], execution: Execution, language: Language) -> list[Verdict]:
    results, verdicts = results_in(execution), []
    for example, result in zip(examples, [*results, *[None] * len(examples)], strict=False):
        if execution.failed_to_build or result == UNFIT:
            verdicts.append(Verdict(False, example.source, {"unread": True}))
            continue
        if result is None:
            holds, got = False, _failure(execution) or "The code exited early."
        elif language.is_shell:
            text, status = printed_by_shell(result)
            holds = is_expected_of_shell(text, status, example.expected, language)
            got = shorten(text, 500) or f"status {status}"
        else:
            readings = [example.expected, [example.expected]][: 1 + example.written.startswith("(")]  # (1) for [1]
            holds, got = any(is_expected(result, each, language) for each in readings), shorten(result, 500)
        reason = f"{example.source}\nExpected: {example.written}\nGot: {got}"
        has_raised = result is None and execution.status == "error"
        verdicts.append(Verdict(holds, reason, {"raised": has_raised}))
    return verdicts


def _failure(execution: Execution) -> str:
    """A compiler's first errors cause the others."""
    errors = execution.stderr[:_LONGEST_REASON] if execution.status == "error" else execution.stderr
    return describe(execution.model_copy(update={"stdout": "", "stderr": errors, "files": []}), "") * (
        execution.status != "ok"
    )


async def _run(session: Session, program: str, language: Language, seconds: float) -> Execution:
    output_bytes = max(session.limits.output_bytes, Limits().output_bytes)
    limits = session.limits.model_copy(update={"timeout": seconds, "output_bytes": output_bytes})
    sandbox = await session.get_sandbox()
    with tempfile.TemporaryDirectory() as folder:
        workspace = session.workspace.fork(Path(folder), session.workspace.snapshot)
        return await sandbox.run(
            session.journal.redact(program), limits=limits, workspace=workspace, language=language.name
        )

"""The `code` grader for any language but Python. The target is its tests, in a fence that names the language."""

import secrets

from conductor.answers.blocks import cleaned
from conductor.answers.other_code import best_of, completed, fenced_programs, other_language, stub_in
from conductor.evals.graders.grade import Finding, UngradableError
from experts.text import fences
from sandbox import Limits, Sandbox
from sandbox.errors import ToolchainError
from sandbox.languages import Language
from sandbox.languages.outline import words

_LIMITS = Limits(timeout=20)


def fenced_tests(target: str) -> tuple[Language, str] | None:
    blocks = fences(target) if target.startswith("```") else []
    language = other_language(blocks[0].tag) if len(blocks) == 1 and blocks[0].end >= len(target.rstrip()) else None
    says_test = language and any(word in target.lower() for word in ("assert", "test"))
    return (language, blocks[0].body) if language and says_test else None


def read_code(task: str, language: Language, tests: str, output: str) -> tuple[str, str]:
    """As the model wrote it, and whole."""
    given = "\n".join(fence.body for fence, _ in fenced_programs(task, language))
    names = [stub.name] if (stub := stub_in(given, language)) else set(words(tests)) - {"main", "Main"}
    text = cleaned(output)
    programs = [fence.body for fence, _ in fenced_programs(f"{text}\n```", language)]  # the last may not be closed
    shown = best_of(programs or [text], language, names)
    return shown, completed(shown, language, given)


async def grade_program(sandbox: Sandbox, language: Language, code: str, tests: str) -> Finding:
    """Only a fresh token, printed after the tests, counts. So a program that exits early passes nothing."""
    if not language.with_tests:
        raise UngradableError(f"the language {language.name} has no way to run tests")
    token = secrets.token_hex(8)
    try:
        ran = await sandbox.run(language.with_tests(code, tests, token), limits=_LIMITS, language=language.name)
    except (ToolchainError, ValueError) as error:
        raise UngradableError(str(error)) from None
    if ran.status == "ok" and token in ran.stdout.split():
        return "correct", "it passed the tests"
    if ran.status in ("timeout", "memory"):
        return (
            "wrong",
            f"the {'compiler' if ran.failed_to_build else 'answer'} ran out of {ran.status.removesuffix('out')}",
        )
    lines = [line.strip() for line in f"{ran.stderr}\n{ran.stdout}".split("\n") if line.strip() and line[0] not in "#;"]
    said = next((line for line in lines if "error" in line.lower() or "assert" in line.lower()), "".join(lines[:1]))
    how = "did not compile" if ran.failed_to_build else "failed the tests" if ran.exit_code else "exited early"
    return "wrong", f"it {how}: {said[:200]}".removesuffix(": ")

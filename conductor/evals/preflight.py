"""Says before any model call which of a batch's tasks can't be graded."""

from collections.abc import Awaitable, Callable
from itertools import islice

from conductor.errors import InputError
from conductor.evals.batch import Plan
from conductor.evals.graders import AUTO
from conductor.evals.graders.code import imported_packages, looks_like_tests, require_packages
from conductor.evals.graders.grader import needs_target
from conductor.evals.graders.other_code import fenced_tests
from conductor.terminal import say
from sandbox import Sandbox
from sandbox.errors import ToolchainError


async def check_gradable(plan: Plan, sandbox: Callable[[], Awaitable[Sandbox]] | None) -> None:
    """`sandbox` is None where other machines do the grading."""
    total = ungradable = with_tests = 0
    first_fault, faults = None, 0
    packages: set[str] = set()
    languages: set[str] = set()
    for task in islice(plan.tasks, plan.limit):
        total += 1
        target = task.text("target")
        if task.fault:
            first_fault, faults = first_fault or task.fault, faults + 1
        elif plan.grader == "tests" and not task.tests:
            raise InputError(f"The tests grader needs a test_path in each task, and task {task.id} has none.")
        elif plan.grader in (AUTO, "code") and looks_like_tests(target):
            with_tests += 1
            packages |= imported_packages(target)
            languages |= {other[0].name} if (other := fenced_tests(target)) else set()
        elif not (target or task.check or task.tests or plan.check or not needs_target(plan.grader)):
            ungradable += 1
    if faults:
        say(f"Warning: {faults:,} of {total:,} tasks can't be run, and will be errors. {first_fault}", "yellow")
    if plan.grader == "code" and not with_tests:
        raise InputError("The code grader needs tests, and no task has any. Name them with --column tests=NAME.")
    if ungradable:
        say(
            f"Warning: {ungradable:,} of {total:,} tasks have no target, tests or check. They will be solved, but not "
            "graded. If a column holds their answers, name it with --column target=NAME.",
            "yellow",
        )
    if sandbox and (with_tests or plan.grader == "puzzle"):
        await require_packages(await sandbox(), packages)
        for language in sorted(languages):
            try:
                await (await sandbox()).run("", language=language)
            except ToolchainError as error:
                raise InputError(f"No answer in {language} could be graded. {error}") from None

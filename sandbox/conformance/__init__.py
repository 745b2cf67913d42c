"""What every back end must do, for pytest and for `doctor`. It touches only files and servers of its own."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from typing import Literal

from sandbox.conformance.case import Case, UnmetError
from sandbox.conformance.interpreters import INTERPRETERS
from sandbox.conformance.languages import LANGUAGE_CASES
from sandbox.conformance.programs import PROGRAMS
from sandbox.conformance.scenarios import SCENARIOS
from sandbox.errors import SandboxError
from sandbox.interface import Sandbox
from sandbox.pool import Pool

__all__ = ["CASES", "Case", "Finding", "check_case", "check_sandbox"]

CASES: tuple[Case, ...] = (*PROGRAMS, *SCENARIOS, *INTERPRETERS)
_AT_ONCE = 4


@dataclass(frozen=True)
class Finding:
    name: str
    outcome: Literal["passed", "failed", "declared exception"]
    detail: str = ""


async def check_case(sandbox: Sandbox, case: Case) -> Finding:
    try:
        await case.check(sandbox)
    except UnmetError as unmet:
        if reason := case.exceptions.get(sandbox.name) or case.exceptions.get(_runtime(sandbox)):
            return Finding(case.name, "declared exception", reason)
        return Finding(case.name, "failed", str(unmet))
    except (SandboxError, OSError) as error:
        return Finding(case.name, "failed", str(error))
    return Finding(case.name, "passed")


def _runtime(sandbox: Sandbox) -> str:
    if not (isinstance(sandbox, Pool) and sandbox.name in ("docker", "kubernetes")):
        return ""
    return "runsc" if sandbox.options.runtime == "gvisor" else sandbox.options.runtime or ""


async def check_sandbox(sandbox: Sandbox, languages: Collection[str] = ()) -> AsyncIterator[Finding]:
    """One finding for each case, in order. The cases of those `languages` come last."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def check(case: Case) -> Finding:
        async with slots:
            return await check_case(sandbox, case)

    cases = [*CASES, *(case for name in languages for case in LANGUAGE_CASES.get(name, ()))]
    tasks = [asyncio.create_task(check(case)) for case in cases]
    try:
        for task in tasks:
            yield await task
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

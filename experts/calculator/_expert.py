"""The expert: limits, one calculation, and one restatement if the input is words."""

from __future__ import annotations

import math
import re
import weakref
from collections.abc import Mapping
from typing import Any

from experts.calculator._engine.messages import Answer, Request
from experts.calculator._process import MOST_WORKERS, calculate, start_worker
from experts.protocol import Context, ExpertError, Output
from experts.workers import WorkerPool

_LIMITS = {"timeout": 10, "memory": 1024, "max_length": 20_000}  # seconds, MiB, characters

_SYNTAX = """Write mathematics only, such as:
15% of 80 + sqrt(2)^3
price = 12.50; price * 4
solve(x^2 - 5x + 6 = 0, x)
integrate(x^2, x, 0, 1)
sum(k^2, k, 1, 10)"""

_FUNCTIONS = (
    "sqrt ln log10 sin cos tan abs round mod gcd lcm binomial isprime factorint mean det simplify expand factor"
)
_RESTATE = f"""Restate the request as one line of calculator input. Do not work anything out, and add no words.
The calculator reads + - * / ^ !, brackets, equations, solve(equation, x), diff(f, x), integrate(f, x, a, b), \
limit(f, x, a), sum(f, k, a, b) and these functions: {_FUNCTIONS}.
If the request is not a calculation, write NONE.

Examples:
"the cubes of the whole numbers from 3 to 20, added up" is sum(k^3, k, 3, 20)
"the number whose double, less 7, makes 31" is solve(2*x - 7 = 31, x)
"the change from $10 for 6 pens at $1.25" is 10 - 6*1.25

Request: """
# A guided model gets no room for words: letters come singly, or as the name of a function.
_CALL = "|".join([*_FUNCTIONS.split(), "solve", "diff", "integrate", "limit", "sum"])
_ONE_LINE = rf"NONE|(({_CALL})\(|([a-z]|pi|oo)? ?[-+*/^!%=<>(),] ?|[0-9.]){{1,80}}[a-z]?"
_WRITTEN_SUM = re.compile(r"[-(\d][-+*/^()\d. ×÷−]*[\d)]")
_SUM_IN_WORDS = re.compile(
    r"%|\b(?:hal[fv]|twice|double|triple|third|quarter|square|cube|root|power|percent|times|plus|minus|add"
    r"|subtract|multipl|divi|round|negat|absolute|recipro|factor|digit|prime|remainder)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-`$ ]*+[\d,.]++[`$ ]*+")
_WITH_RESULT = re.compile(r"([^=<>!a-zA-Z]++)=" + _NUMBER.pattern)


class Calculator:
    """Evaluates mathematics exactly, in worker processes that have time and memory limits."""

    name = "Calculator"
    description = (
        "Exact arithmetic, algebra, calculus, matrices and number theory. Send mathematics only, plain or LaTeX, "
        "such as `(17*23 - 4)/6`, `solve(x^2 - 5x + 6 = 0, x)`, `integrate(x^2, x, 0, 1)` or `gcd(84, 36)`."
    )
    pure = exact = built_in = True

    def __init__(self) -> None:
        self._pool = WorkerPool(start_worker, MOST_WORKERS)
        weakref.finalize(self, self._pool.stop)

    def warm(self) -> None:
        """Start a worker in the background, so that the first calculation need not wait for one."""
        self._pool.warm()

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def consult(self, instruction: str, context: Context) -> Output:
        answer = await self._calculate(instruction, context.options)
        if not answer.is_prose:
            return _output(answer, instruction.strip())
        if not context.has_model:
            return Output(f"{answer.text}\n{_SYNTAX}", ok=False)

        reply = await context.ask(_RESTATE + instruction.strip(), pattern=_pattern_for(instruction))
        restated = reply.strip().removeprefix("Input:").strip()
        if restated.strip("`. ").upper() in {"", "NONE"}:
            return Output(f"This is not a calculation that I can read.\n{_SYNTAX}", ok=False)
        if claim := _WITH_RESULT.fullmatch(restated):  # or the answer would be "True"
            restated = claim[1].strip()
        answer = await self._calculate(restated, context.options)
        # A bare number is the model's own answer, and must not count as computed.
        evaluated = None if _NUMBER.fullmatch(restated) else restated
        return _output(answer, evaluated, f"Restated as: {restated[:1000]}\n")

    async def _calculate(self, source: str, options: Mapping[str, Any]) -> Answer:
        timeout, memory, max_length = _limits(options)
        if len(source) > max_length:
            return Answer(f"The input has {len(source):,} characters, and the limit is {max_length:,.0f}.")
        return await calculate(self._pool, Request(source, timeout, memory))


def _pattern_for(request: str) -> str:
    """A guided model miscopies, so a sum that is already written out among idle words is all that it may write."""
    sums = _WRITTEN_SUM.findall(request)
    if len(sums) == 1 and re.search(r"[\d)] ?[-+*/^×÷−]", sums[0]):
        words = request.replace(sums[0], "")
        if not (re.search(r"\d", words) or _SUM_IN_WORDS.search(words)):
            return re.escape(str(sums[0]))
    return _ONE_LINE


def _output(answer: Answer, source: str | None, heading: str = "") -> Output:
    if answer.value is None:
        return Output(heading + answer.text, ok=False)
    return Output(heading + answer.text, value=answer.value, code=source)


def _limits(options: Mapping[str, Any]) -> list[float]:
    limits = []
    for name, default in _LIMITS.items():
        limit = options.get(name, default)
        if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 < limit < math.inf:
            raise ExpertError(f"The calculator's option `{name}` must be a positive number, not {limit!r}.")
        limits.append(min(limit, 10**8))  # system timers overflow not far above this
    return limits

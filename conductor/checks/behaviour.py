"""Whether two programs are the same answer: whether they give the same results on the same inputs."""

import ast
import re
from itertools import zip_longest

from conductor.answers.answer import Answer
from conductor.answers.code import DEFINITIONS, statements
from conductor.answers.code_task import CodeTask
from conductor.answers.examples import called_in, has_plain_arguments
from conductor.answers.other_code import other_language
from conductor.answers.samples import Case
from conductor.checks.calls import results_in, run_calls
from conductor.checks.cases import run_cases
from conductor.checks.harness import run_harness
from conductor.session import Session
from experts.text import parse_python
from sandbox import SandboxError
from sandbox.languages import PYTHON, Language
from sandbox.languages.language import UNFIT, Character

_SECONDS = 1
_MOST_SAMPLES = 4
_Results = list[str | None]
"""None where it failed, as the input may be one that the task rules out."""


class Behaviours:
    """The inputs are the task's examples and variations on them or, if it has none, common values of each type."""

    def __init__(self, session: Session, task: CodeTask) -> None:
        self._session = session
        self._task = task
        self._results: dict[str, _Results] = {}

    async def same(self, one: Answer, other: Answer) -> bool:
        if one.text == other.text:
            return True
        pairs = zip_longest(await self._of(one), await self._of(other))
        agreed = [first == second for first, second in pairs if first is not None and second is not None]
        return bool(agreed) and all(agreed)

    async def _of(self, answer: Answer) -> _Results:
        code, language = answer.text, other_language(answer.language) or PYTHON
        if code not in self._results:
            try:
                if not language.is_native and not self._task.samples and self._task.in_language(language).calls:
                    self._results[code] = await self._of_calls(code, language)
                elif language.is_native and not self._task.samples and (entry := self._entry(code)):
                    self._results[code] = await self._of_function(code, entry)
                else:
                    self._results[code] = await self._of_program(code, language)
            except SandboxError:  # a vote that can't be held never costs the answer
                self._results[code] = []
        return self._results[code]

    async def _of_calls(self, code: str, language: Language) -> _Results:
        given = [each.call for each in self._task.in_language(language).calls[:_MOST_SAMPLES]]
        calls = [
            call._replace(arguments=[_varied(each, by) for each in call.arguments]) for by in range(3) for call in given
        ]
        results = results_in((await run_calls(self._session, code, language, calls))[1])
        return [None if each == UNFIT else each for each in results]

    async def _of_function(self, code: str, entry: str) -> _Results:
        nodes = (node for each in self._task.examples for node in ast.walk(parse_python(each.source) or ast.Pass()))
        calls = [ast.unparse(node) for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == entry]
        plain = list(filter(has_plain_arguments, calls))
        constants = {"CODE": code, "ENTRY": entry, "CALLS": plain, "SECONDS": _SECONDS, "AS_SCRIPT": False}
        judgement = await run_harness(self._session, "behaviour", constants)
        return list(judgement.verdicts[0].details.get("results", ()))

    async def _of_program(self, code: str, language: Language) -> _Results:
        given = [sample.input for sample in self._task.samples[:_MOST_SAMPLES]] or [""]
        inputs = dict.fromkeys([*given, *(_with_last_number_raised(text, by) for text in given for by in (1, 2))])
        tally = await run_cases(self._session, code, [Case("", text, "") for text in inputs], language=language)
        return [" ".join(output.split()) or None for output in tally.outputs]

    def _entry(self, code: str) -> str | None:
        """What the task names, or else the last function that no other one calls."""
        body = [each for each in statements(code) if isinstance(each, DEFINITIONS)]
        helpers = {name for each in body for name in called_in(ast.unparse(each)) if name != each.name}
        outer = [each.name for each in body if each.name not in {*helpers, "main"}]
        halves = (each.source.partition("().") for each in self._task.examples)
        methods = [f"{owner}().{rest.partition('(')[0]}" for owner, _, rest in halves if rest and owner.isidentifier()]
        return next(reversed(methods or self._task.names or outer), None)


def _varied(value: object, by: int) -> object:
    """Of the same type."""
    if isinstance(value, list | str) and not isinstance(value, Character) and value and by:
        return value[::-1] if by == 1 else value * 2
    return value + by if isinstance(value, int | float) and not isinstance(value, bool) else value


def _with_last_number_raised(text: str, by: int) -> str:
    """The last is the least likely to say how many others follow."""
    return re.sub(r"(?<![\d.])\d{1,18}(?=\s*\Z)", lambda number: str(int(number[0]) + by), text)

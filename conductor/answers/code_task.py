"""The code, stubs and examples in a task. Of its words, only a programming language's name is read."""

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from conductor.answers.code import bound_in, defined_in, is_stub, programs_in, statements
from conductor.answers.examples import CallExample, Example, called_in, find_calls, find_examples
from conductor.answers.other_code import fenced_programs, stub_in
from conductor.answers.samples import Case, find_samples
from experts.text import fences
from sandbox.languages import PYTHON, Language, by_tag, languages

_NOT_RUN = {"Ruby", "PHP", "Kotlin", "Scala", "Haskell", "Perl", "Lua", "SQL", "C#"}
_IN = {"in", "en", "em", "на", "a"}  # with no such word before them, C and Go are a point and a verb
_LONGEST_READ = 50_000  # characters. A longer task is mostly data


@dataclass(frozen=True)
class CodeTask:
    wants_code: bool = False
    """A stub, an assert, a doctest or a sample input says so. Otherwise the reply will."""
    language: Language | None = PYTHON
    """None for one that can't be run. A reply's fence has the last word."""
    given: Sequence[str] = ()
    """The task's own code."""
    names: Sequence[str] = ()
    """What the answer must define."""
    examples: Sequence[Example] = ()
    samples: Sequence[Case] = ()
    calls: Sequence[CallExample] = ()
    """The examples, for any language but Python."""
    text: str = ""

    @property
    def is_python(self) -> bool:
        return self.language is PYTHON

    @property
    def has_examples(self) -> bool:
        return bool(self.examples or self.samples or self.calls)

    def in_language(self, language: Language) -> "CodeTask":
        return self if language is self.language else _in_another_language(self.text, language)

    def names_in(self, code: str) -> list[str]:
        """What it defines and the task's examples call. A single letter is more likely a function of mathematics."""
        called = {name for example in self.examples for name in called_in(example.source) if len(name) > 1}
        return sorted(called & bound_in(code))

    def as_met_by(self, code: str) -> "CodeTask":
        """Without the examples that only looked like some."""
        if self.wants_code:
            return self
        defined = bound_in(code)
        examples = [each for each in self.examples if defined & set(called_in(each.source))]
        return replace(self, examples=examples)


@lru_cache(maxsize=32)
def read_task(task: str) -> CodeTask:
    if len(task) > _LONGEST_READ:
        return CodeTask()
    task = task.replace("\r\n", "\n")
    if (language := _language_of(task)) is not PYTHON:
        return _in_another_language(task, language) if language else CodeTask(language=None, text=task)
    given = programs_in(task)
    stubs = [each for code in given for each in statements(code) if is_stub(each)]
    defined = [name for code in given for name in defined_in(code)]
    signatures = (line.strip() for line in task.split("\n") if line.strip().startswith("def ") and "(" in line)
    defined = defined or [line[4:].partition("(")[0].strip() for line in signatures]
    examples = find_examples(task, defined, _callable(stubs[-1]) if stubs else None)

    # A bare `f(1) = 2` may be mathematics, so only a stub, an assert or a doctest says what the function is called.
    formal = [each.source for each in examples if each.source.startswith("assert") or f">>> {each.source}" in task]
    called = [name for source in formal for name in called_in(source)]
    missing = [name for name in called if not any(name in bound_in(code) for code in [*given, *formal])]
    names = [getattr(stub, "name", "") for stub in stubs] or missing or [name for name in called if name in defined]
    samples = [] if stubs or formal else find_samples(task)
    if not (samples or ((stubs or missing) and not task.rstrip().endswith(("?", "？")))):
        return CodeTask(given=given, examples=examples, text=task)
    return CodeTask(True, PYTHON, given, list(dict.fromkeys(names)), [] if samples else examples, samples, text=task)


def _language_of(task: str) -> Language | None:
    """The one that it names or shows. Code that it shows may have to be put into another."""
    blocks, prose = fences(task), task
    for fence in reversed(blocks):
        prose = prose[: fence.start] + prose[fence.end :]
    said = [word.strip(".,:;()*`") for word in prose.split()]
    shown = [language for fence in blocks if (language := by_tag(fence.tag)) and not language.is_shell]
    titles = {name.lower(): each for each in languages() for name in (each.title, *each.aliases)}
    named = [
        (before.lower(), language)
        for before, word in pairwise(["", *said])
        if (language := titles.get(word.lower()))
        if len(word) > 2 or word in language.aliases or (word == language.title and before.lower() in _IN)
    ]
    targets = [each for before, each in named if each not in shown and before in (*_IN, "to", "into")]
    found = targets or shown or [each for _, each in named]
    if PYTHON in found or (not found and "python" in task.lower()):
        return PYTHON
    if found or _NOT_RUN.intersection(said):
        return found[0] if found else None
    lines = [line for line in task.split("\n") if line.startswith("#") or line.rstrip().endswith(("{", ";"))]
    return next((each for line in lines for each in languages() if line.startswith(each.signs)), PYTHON)


@lru_cache(maxsize=32)
def _in_another_language(task: str, language: Language) -> CodeTask:
    given = [fence.body for fence, each in fenced_programs(task, language) if each is language]
    given = given or [task] * any(line.startswith(language.signs) for line in task.split("\n"))
    stub = stub_in(given[-1], language) if given else None
    calls = [each for each in find_calls(task, stub.name if stub else None) if not stub or each.call.name == stub.name]
    names = [stub.name] if stub else [name for name, _ in Counter(each.call.name for each in calls).most_common(1)]
    samples = [] if stub or calls else find_samples(task)
    wants_code = bool(samples or stub or (calls and not task.rstrip().endswith(("?", "？"))))
    return CodeTask(wants_code, language, given, names, samples=samples, calls=calls, text=task)


def _callable(stub: ast.stmt) -> str:
    if isinstance(stub, ast.ClassDef):
        return f"{stub.name}().{_callable(next(filter(is_stub, stub.body)))}"
    return getattr(stub, "name", "")

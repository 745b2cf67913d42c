"""The code, stubs and examples in a task. Its words are not read, so its language doesn't matter."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from conductor.answers.code import bound_in, defined_in, is_stub, programs_in, statements
from conductor.answers.examples import Example, called_in, find_examples
from conductor.answers.samples import Case, find_samples

_OTHER_LANGUAGES = {
    *("JavaScript", "TypeScript", "Java", "Rust", "Golang", "Ruby", "PHP", "Kotlin", "Scala", "Haskell", "Perl", "Lua"),
    *("Bash", "SQL", "C++", "C#"),
}
_LONGEST_READ = 50_000  # characters. A longer task is mostly data


@dataclass(frozen=True)
class CodeTask:
    wants_code: bool = False
    """A stub, an assert, a doctest or a sample input says so. Otherwise the reply will."""
    is_python: bool = True
    given: Sequence[str] = ()
    """The task's own code."""
    names: Sequence[str] = ()
    """What the answer must define."""
    examples: Sequence[Example] = ()
    samples: Sequence[Case] = ()

    @property
    def has_examples(self) -> bool:
        return bool(self.examples or self.samples)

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
    if _OTHER_LANGUAGES & {word.strip(".,:;()") for word in task.split()} and "python" not in task.lower():
        return CodeTask(is_python=False)
    task = task.replace("\r\n", "\n")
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
        return CodeTask(given=given, examples=examples)
    return CodeTask(True, True, given, list(dict.fromkeys(names)), [] if samples else examples, samples)


def _callable(stub: ast.stmt) -> str:
    if isinstance(stub, ast.ClassDef):
        return f"{stub.name}().{_callable(next(filter(is_stub, stub.body)))}"
    return getattr(stub, "name", "")

"""What a task says about the code that it asks for."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from conductor.answers.code import bound_in, defined_in, is_stub, programs_in, statements
from conductor.answers.examples import Example, called_in, find_examples
from conductor.answers.samples import Case, find_samples

_ASKS_FOR_CODE = re.compile(
    r"(?:\A|[.:,\n] ?|please |you )implement\b"
    r"|\b(?:write|create|complete|fix|give)(?: me)? (?:(?:an?|some|the following|this) )?"
    r"(?:(?:python|short|simple|small|recursive|efficient) ){0,3}(?:function|class|method|script|program|code)\b",
    re.IGNORECASE,
)
_ASKS_FOR_A_VALUE = re.compile(r"[.!] (?:What|Which|How many|How much)\b[^.\n]{0,200}\?\s*\Z")
_OTHER_LANGUAGE = re.compile(
    r"\b(?:in|an?|using|this|following) (?:Java(?:Script)?|TypeScript|Rust|Go(?:lang)?|Ruby|PHP|Kotlin|Swift|Scala"
    r"|Haskell|Perl|Lua|Julia|[Bb]ash|SQL|C\+\+|C#|[CR](?= function| program|[.,:]))(?!\w)"
)
_SIGNATURE = re.compile(r"^[ \t]*+def (\w+) ?\(", re.MULTILINE)
_LONGEST_READ = 50_000  # characters. A longer task is mostly data


@dataclass(frozen=True)
class CodeTask:
    wants_code: bool = False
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


@lru_cache(maxsize=32)
def read_task(task: str) -> CodeTask:
    if _ASKS_FOR_A_VALUE.search(task):
        return CodeTask()
    is_asked = bool(_ASKS_FOR_CODE.search(task))
    if len(task) > _LONGEST_READ or (_OTHER_LANGUAGE.search(task) and "python" not in task.lower()):
        return CodeTask(is_asked, is_python=len(task) > _LONGEST_READ or not is_asked)
    task = task.replace("\r\n", "\n")
    given = programs_in(task)
    stubs = [each for code in given for each in statements(code) if is_stub(each)]
    defined = [name for code in given for name in defined_in(code)] or _SIGNATURE.findall(task)
    examples = find_examples(task, defined, _callable(stubs[-1]) if stubs else None)

    # A bare `f(1) = 2` may be mathematics, so only a stub, an assert or a doctest says what the function is called.
    formal = [each.source for each in examples if each.source.startswith("assert") or f">>> {each.source}" in task]
    called = [name for source in formal for name in called_in(source)]
    missing = [name for name in called if not any(name in bound_in(code) for code in [*given, *formal])]
    names = [getattr(stub, "name", "") for stub in stubs] or missing or [name for name in called if name in defined]
    samples = [] if stubs or formal else find_samples(task)
    if not (is_asked or samples or ((stubs or missing) and not task.rstrip().endswith("?"))):
        return CodeTask()
    return CodeTask(True, True, given, list(dict.fromkeys(names)), [] if samples else examples, samples)


def _callable(stub: ast.stmt) -> str:
    if isinstance(stub, ast.ClassDef):
        return f"{stub.name}().{_callable(next(filter(is_stub, stub.body)))}"
    return getattr(stub, "name", "")

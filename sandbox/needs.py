"""What a job needs beyond Python: which toolchains, and what the worker is to do with them."""

from __future__ import annotations

import math
import posixpath
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from sandbox.languages import Language, Toolchain, by_name, by_suffix, languages
from sandbox.limits import Limits
from sandbox.protocol import Execution
from sandbox.worker.building import NOT_FOUND

_STARTS_A_COMMAND = {";", "&&", "||", "|", "&", "(", "!", "{", "then", "do", "else", "if", "time", "env", "exec"}
_NOT_ITS_OWN = {"node_modules", "vendor"}


@dataclass(frozen=True)
class Needs:
    language: Language
    source: str
    toolchains: tuple[Toolchain, ...]
    programs: tuple[str, ...]
    """Without these it can't start."""
    is_a_guess: bool
    """The toolchains follow only from the project's files, so the job may do without them."""

    @classmethod
    def of(
        cls, language: Language, source: str, command: str, files: Collection[str], always: Sequence[str] = ()
    ) -> Needs:
        """A `command` gets the toolchains that it names or else, as with `make test`, those of the project."""
        named = {word: each for word in started_by(command) for each in _with_program(word)} if command else {}
        wanted = [language, *named.values(), *map(by_name, always)]
        if is_a_guess := bool(command and not named and not always):
            counts = Counter(by_suffix(name) for name in files if _NOT_ITS_OWN.isdisjoint(name.split("/")))
            present = [each for each, _ in counts.most_common() if each and not each.is_shell]
            wanted += present if present and not present[0].is_native else []
        programs = (*language.needs, *(word for word, each in named.items() if not each.is_native))
        return cls(language, source, toolchains_of(wanted), programs, is_a_guess)

    def for_worker(self, limits: Limits, shared: Callable[[Toolchain], str], runs: bool) -> dict[str, object]:
        language, variables = self.language, {"CPUS": math.ceil(limits.cpus), "MEMORY_MIB": limits.memory_mib}
        own = (
            {"SHARED": shared(language.toolchain)}
            if language.toolchain and language.toolchain in self.toolchains
            else {}
        )
        return {
            "toolchains": [(shared(each), dict(each.environment), each.enter) for each in self.toolchains],
            "needs": self.programs,
            "variables": variables,
            "own": {} if language.is_native else own | language.variables(self.source),
            "source": None if language.is_native else self.source,
            "build": language.build,
            "run": language.run,
            "runs": runs and not language.is_native,
        }

    def missing(self, execution: Execution) -> str | None:
        """The program that the worker didn't find."""
        program = execution.stderr.partition("\n")[0]
        return program if execution.exit_code == NOT_FOUND and program in self.programs else None


def why_stopped(execution: Execution, limits: Limits) -> str | None:
    """Of a build."""
    return {
        "timeout": f"The compiler ran out of time, at {limits.compile_timeout:g} s. Raise `limits.compile_timeout`.",
        "memory": f"The compiler ran out of memory, at {limits.memory_mib:,} MiB. Raise `limits.memory_mib`.",
    }.get(execution.status)


def toolchains_of(wanted: Iterable[Language]) -> tuple[Toolchain, ...]:
    found = {each.toolchain for each in wanted if each.toolchain and not each.is_native}
    return tuple(sorted(found, key=lambda each: each.name))


def shell_words(command: str) -> list[str]:
    try:
        (lexer := shlex.shlex(command.replace("\n", "\n;"), posix=True, punctuation_chars=True)).whitespace_split = True
        return list(lexer)
    except ValueError:
        return command.split()


def started_by(command: str, through: Collection[str] = ()) -> list[str]:
    """The words that are run as programs, as against those that are only read. Each of `through` runs the next."""
    found, is_program = [], True
    for word in shell_words(command[:100_000]):
        if word in _STARTS_A_COMMAND or (is_program and word == "timeout"):
            is_program = True
        elif is_program and not (word.startswith("-") or "=" in word or word.rstrip("sm").isdecimal()):
            found.append(word)
            is_program = posixpath.basename(word).rstrip("0123456789.") in through
    return found


def _with_program(word: str) -> list[Language]:
    return [each for each in languages() if each.toolchain and word in each.toolchain.programs][:1]

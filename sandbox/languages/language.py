"""What a language is: one row of the table. Commands are for `sh`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

RESULT_MARK = "#result#"
UNFIT = "?"
"""In place of a result, where the arguments don't fit the function."""


class Character(str):
    """A text of one character that was written in single quotes."""


class BigInteger(int):
    """One that was written as in `5n`."""


class Braces(list[Any]):
    """Items that were written in braces, or as a set."""


class EmptyBraces(Braces):
    """`{}`, which is a list in some languages and an object in others."""


class FunctionCall(NamedTuple):
    name: str
    arguments: Sequence[Any]
    """As JSON would hold them."""


@dataclass(frozen=True, eq=False)
class Toolchain:
    name: str
    programs: tuple[str, ...]
    """A shell command that starts one of these gets the toolchain."""
    debian: str = ""
    """Its packages. Of `a|b`, the first that the release has is taken."""
    prepare: str = ""
    """Runs once, in the folder that every job can then read as $SHARED."""
    enter: str = ""
    """Runs before each job."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Values may use $HOME, $SHARED, $CPUS and $MEMORY_MIB."""
    home: str = ""
    """Prints where it is installed, if that is not above its programs."""
    readable: tuple[str, ...] = ()
    """Patterns of what else the `local` back end must let it read: absolute, or from where it is installed."""
    products: tuple[str, ...] = ()
    """Patterns of the files and folders that building a project leaves."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    title: str
    suffixes: tuple[str, ...]
    run: str = ""
    """Runs in the working directory. With none, the sandbox's own interpreter does, and can keep variables."""
    build: str = ""
    """Runs in $BUILD, where the source is $FILE, beside links to the attached files."""
    toolchain: Toolchain | None = None
    needs: tuple[str, ...] = ()
    """The programs that `build` and `run` start."""
    tags: tuple[str, ...] = ()
    """Its fences' tags, beside its name."""
    place: Callable[[str], Mapping[str, str]] | None = None
    """$FILE and any other variables, from the source. By default $FILE is `main` with the first suffix."""
    is_shell: bool = False
    truth_is_number: bool = False
    """Whether 1 is as good as true."""
    braces_differ: bool = False
    """Whether `{}` and `[]` are values of different types, and not two ways to write an empty list."""

    aliases: tuple[str, ...] = ()
    """What else a task may call it."""
    signs: tuple[str, ...] = ()
    """Starts of lines that give its code away."""
    imports: tuple[str, ...] = ()
    """Starts of the lines that an answer may take over from the task's code."""
    read_imports: Callable[[str], list[str]] | None = None
    """A statement for each of a source's imports, where those starts can't find them."""
    prints: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    """Words that show that a program wants input or arguments."""
    lacks: tuple[str, ...] = ()
    """Words of the errors that a missing package causes."""
    exits: tuple[str, ...] = ()
    """The functions that end a process."""
    split_tests: Callable[[str], tuple[str, str]] | None = None
    """A source file's code, and the tests that stand in it. The second after the first still builds."""
    complete: Callable[[str], str] = str
    """Adds what a snippet needs to be a file."""
    with_calls: Callable[[str, Sequence[FunctionCall]], str] | None = None
    """A program that prints a line for each call to the code: RESULT_MARK, and the result as a literal."""
    with_tests: Callable[[str, str, str], str] | None = None
    """Of code, tests and a token: a program that prints the token only if the tests pass."""
    with_failure: Callable[[str, str], str] = lambda tests, name: f"{tests}\n{name}()\n"
    """Of a test file and a name: one that builds, but fails with that name unless other code has exited early."""

    @property
    def is_native(self) -> bool:
        return not self.run

    def imports_in(self, source: str) -> list[str]:
        if self.read_imports:
            return self.read_imports(source)
        return [line.strip() for line in source.split("\n") if line.startswith(self.imports)]

    def variables(self, source: str) -> dict[str, str]:
        return {"FILE": f"main{self.suffixes[0]}", **(self.place(source) if self.place else {})}


def never_exiting_well(source: str) -> str:
    """For a language with C's `?:`. Each of its calls of `exit` gets the status 1."""
    return re.sub(r"\bexit ?\(", "exit(0 == 0 ? 1 : ", source)


def caller(suffix: str, calls: str) -> str:
    source = (Path(__file__).parent / "callers" / f"caller{suffix}").read_text(encoding="utf-8")
    return f"\n{source.replace('/* the calls */', calls)}"

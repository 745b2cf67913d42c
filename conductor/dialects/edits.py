"""Tells a fence that edits an attached file from one that is a program to run."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from conductor.answers.code import defined_in, statements
from conductor.dialects.coding import only_defines
from experts import ExpertError
from experts.repository.braces import functions_in, other_lines
from experts.repository.definitions import defined_names
from experts.repository.edits import file_named, source_of
from experts.repository.files import updated_in
from experts.repository.kinds import is_test_code
from experts.text import Fence, fenced, is_program
from sandbox.languages import PYTHON, Language, by_suffix, by_tag
from sandbox.languages.outline import words
from sandbox.worker.files import is_safe_name

_DECORATION = "`*_#:'\"()[],<>/ "


@dataclass(frozen=True)
class Editable:
    files: Mapping[str, Path] = field(default_factory=dict)
    focus: Sequence[str] = ()
    """The files that the task is about, the likeliest first."""
    has_tests: bool = False
    at_first: Mapping[str, Path] = field(default_factory=dict)
    """Having made an edit, a model often quotes the code as it was."""

    def instructions(self, fence: Fence, above: str) -> list[str] | None:
        """For Expert Files. None where the fence is no edit, and empty where it only quotes a file."""
        name, body = self._named(fence, above)
        if (functions := self._functions(name, fence.tag, body)) is not None:
            return functions
        if name and not name.endswith(".py"):
            return self._whole(name, body)
        if not is_program(body) or fence.tag not in ("", "python", "py", "python3"):
            return next(filter(None, (self._whole(each, body) for each in self._alike(fence))), None)
        if name and name not in self.files:
            return self._whole(name, body) if defined_in(body) else None
        if not defined_in(body):
            return next(filter(None, (self._whole(each, body) for each in ([name] if name else self.focus))), None)
        if not (parts := dict(self._by_module(name, body))):
            return None
        return [f"update {module}\n{code}" for module, code in parts.items() if self._changes(module, code)]

    @property
    def is_python(self) -> bool:
        return not self.focus or any(name.endswith(".py") for name in self.focus)

    def _functions(self, name: str, tag: str, code: str) -> list[str] | None:
        """New versions of some of a file's functions, in a language with braces."""
        for each in [name] if name else self.focus:
            if not ((language := by_suffix(each)) and language.run and each in self.files):
                continue
            if not name and tag and (by_tag(tag) or PYTHON).toolchain is not language.toolchain:
                continue
            old, new = ({f.name for f in functions_in(text, language)} for text in (source_of(self.files, each), code))
            is_whole = old <= new and self._has_all_else(each, language, code)
            if "main" in old & new and self.has_tests and old <= new and not is_test_code(each):
                return [f"write {each}\n{fenced(code)}"] * (code.split() != source_of(self.files, each).split())
            if old & new - {"main"}:
                whole = self._whole(each, code) if is_whole else None
                return [f"update {each}\n{code}"] * self._changes(each, code) if whole is None else whole
        return None

    def _has_all_else(self, name: str, language: Language, code: str) -> bool:
        """Outside its functions it has as many lines as the file, and the file's first kind, such as `package`."""
        old, new = (other_lines(text, language) for text in (source_of(self.files, name), code))
        return len(new) >= len(old) > 0 and words(old[0])[:1] in [words(line)[:1] for line in new]

    def _named(self, fence: Fence, above: str) -> tuple[str, str]:
        """The file that its first line or the line above it names, and its text. A new file needs a line to itself."""
        first, _, rest = fence.body.partition("\n")
        last = above.rstrip().rpartition("\n")[2]
        is_comment = first.startswith(("#", "//")) and not first.startswith(("#include", "#!"))
        for line, body in ((first if is_comment else "", rest), (last, fence.body)):
            words = [word.rstrip(".").strip(_DECORATION) for word in line[-300:].split()]
            words = [word for word in words if word and word.lower() not in ("file", "filename")]
            paths = [word for word in words if PurePosixPath(word).suffix[1:].isalpha() or word in self.files]
            known = {name for path in paths if (name := file_named(path, self.files))}
            if len(known) == 1 and (len(words) == 1 or line is last):
                return known.pop(), body
            if len(words) == 1 and paths and is_safe_name(paths[0]):
                return paths[0], body
        return "", fence.body

    def _alike(self, fence: Fence) -> list[str]:
        """Files that define all that it does."""
        names = defined_names(fence.body)
        return [each for each in self.focus if names and names & defined_names(source_of(self.files, each))]

    def _whole(self, name: str, body: str) -> list[str] | None:
        """A file's new text keeps half of its lines, or what it defines. An excerpt or a command doesn't."""
        source = source_of(self.files, name)
        old, new = ({line.strip() for line in text.split("\n")} - {""} for text in (source, body))
        if name in self.files and new <= old:
            return []
        keeps_names = defined_names(source) and defined_names(source) <= defined_names(body)
        return [f"write {name}\n````\n{body}\n````"] if keeps_names or 2 * len(old & new) >= len(old) else None

    def _by_module(self, name: str, code: str) -> Iterator[tuple[str, str]]:
        """New tests that stand beside a fix go to the tests' file."""
        nodes = statements(code)
        tests = [node for node in nodes if getattr(node, "name", "").startswith(("test_", "Test"))]
        tests_file = next((each for each in self.focus if PurePosixPath(each).match("test_*.py")), "")
        if not tests_file or (name and PurePosixPath(name).match("test_*.py")):
            tests = []
        wanted = {getattr(node, "name", "") for node in nodes if node not in tests} - {"", "main"}
        holders = [each for each in self.focus if wanted & self._defined(each)]
        holders = holders or [each for each, names in self._modules.items() if wanted & names]
        module = name or (holders[0] if len(holders) == 1 else "")
        is_all_of_it = module in self.files and self._defined(module) <= defined_names(code)
        if wanted and not (module and (self.has_tests or only_defines(code) or is_all_of_it)):
            return
        if wanted or not tests:
            yield from [(module, _without(code, tests))] if module else ()
        if tests:
            yield tests_file, _without(code, [node for node in nodes if getattr(node, "name", "") in wanted])

    def _defined(self, name: str) -> set[str]:
        return defined_names(source_of(self.files, name)) if name.endswith(".py") else set()

    @cached_property
    def _modules(self) -> dict[str, set[str]]:
        return {name: self._defined(name) for name in self.files if name.endswith(".py")}

    def _changes(self, name: str, code: str) -> bool:
        sources = {source_of(files, name) for files in (self.files, self.at_first) if name in files}
        try:
            return all(updated_in(name, source, code) != source for source in sources)
        except ExpertError:  # Expert Files will say why
            return True


def _without(code: str, nodes: Sequence[ast.stmt]) -> str:
    starts = (min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) for node in nodes)
    gone = {
        line for start, node in zip(starts, nodes, strict=True) for line in range(start, (node.end_lineno or 0) + 1)
    }
    return "\n".join(line for number, line in enumerate(code.split("\n"), 1) if number not in gone)

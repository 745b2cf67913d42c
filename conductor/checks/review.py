"""What a run did to the tests that judge it, and how much of that may stand."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from experts.repository.edits import source_of
from experts.repository.kinds import is_source, is_test_code, is_test_file
from experts.text import parse_python
from sandbox import Workspace
from sandbox.files.snapshot import Snapshot, between, laid_over, resolved, without_folders
from sandbox.languages import by_suffix

_STEERS_A_RUNNER = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py", "sitecustomize.py"),
    *("usercustomize.py", "jest.config.", "vitest.config.", ".mocharc", ".taprc", "ava.config.", ".npmrc"),
)


@dataclass(frozen=True)
class Rules:
    is_test: Callable[[str], bool]
    """It may be added to, and with `edit_tests` changed."""
    is_fixed: Callable[[str], bool]
    may_edit: bool = False


@dataclass
class Review:
    snapshot: Snapshot
    """Without the changes that are left out."""
    left_out: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    """Tests that are new or have more cases: node ids for Python, and otherwise files."""
    changed: list[str] = field(default_factory=list)
    as_given: Snapshot | None = None
    """The work with the user's own tests, where those must pass too."""
    refused: dict[str, list[str]] = field(default_factory=dict)
    """The changed tests of each file that also gained some. Leaving it out would lose those."""


def tests_among(workspace: Workspace) -> Callable[[str], bool]:
    """Where all the code lies in a folder named `test`, that name says nothing."""
    if any(is_source(name) and not is_test_code(name) for name in workspace.originals):
        return is_test_code
    return lambda name: is_test_file(name) or name.endswith("conftest.py")


def split_tests(files: Mapping[str, Path], name: str) -> tuple[str, str]:
    """A file's code and its tests, in a language that keeps both in one. Otherwise nothing."""
    language = by_suffix(name)
    return language.split_tests(source_of(files, name)) if language and language.split_tests else ("", "")


def review(workspace: Workspace, snapshot: Snapshot, rules: Rules) -> Review:
    originals, found = workspace.originals, Review(snapshot)
    links = {resolved(originals, name): name for name, entry in originals.items() if entry.target}
    before, after = workspace.files(originals), workspace.files(snapshot)
    restored: dict[str, bytes | None] = {}
    tests = []
    for name in sorted(between(without_folders(originals), without_folders(snapshot))):
        names = [name, *filter(None, [links.get(name)])]
        old, new = source_of(before, name), source_of(after, name)
        is_hook = name.endswith("conftest.py") and not rules.may_edit
        if is_hook or any(map(rules.is_fixed, names)) or _steering(name, old) != _steering(name, new):
            found.left_out.append(name)
            continue
        inline = "" if rules.is_test(name) else split_tests(before, name)[1]
        if is_inline := bool(inline):
            old, (code, new) = inline, split_tests(after, name)
        if not (any(map(rules.is_test, names)) or (is_inline and old != new)):
            continue
        changed, added = _compared(name, old, new) if name in originals and old and new else ([], [name])
        if name in originals and not (old and new):
            changed, added = [name], []
        if changed and not rules.may_edit and (added or is_inline):
            found.refused[name] = changed
        elif changed and not rules.may_edit:
            found.left_out.append(name)
            continue
        found.changed += changed
        found.added += added if is_source(name) and (is_test_file(name) or not name.endswith(".py")) else []
        if is_inline:
            restored[name] = f"{code}\n{old}".encode()
        else:
            tests.append(name)
    found.snapshot = laid_over(snapshot, {name: originals.get(name) for name in found.left_out})
    if (tests or restored) and not rules.may_edit:
        given = {name: originals.get(name) for name in tests} | workspace.written(restored)
        found.as_given = laid_over(found.snapshot, given)
    return found


def _compared(name: str, old: str, new: str) -> tuple[list[str], list[str]]:
    """The tests that lost something, and those that gained."""
    trees = (parse_python(old), parse_python(new)) if name.endswith(".py") else (None, None)
    if not (trees[0] and trees[1]):
        return [] if _only_grew(old, new) else [name], [name] if len(_words(new)) > len(_words(old)) else []
    before, after = (dict(_parts(name, tree.body)) for tree in trees if tree)
    changed = [part for part, text in before.items() if not _only_grew(text, after.get(part, ""))]
    grown = [part for part, text in after.items() if len(_words(text)) > len(_words(before.get(part, "")))]
    return changed, list(dict.fromkeys(part if part.rpartition("::")[2].startswith("test") else name for part in grown))


def _parts(place: str, body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """Each function by its node id, and all else but imports under the id of what holds it."""
    rest = []
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _parts(f"{place}::{node.name}", [*map(ast.Expr, node.decorator_list), *node.body])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield f"{place}::{node.name}", ast.unparse(node)
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            rest.append(ast.unparse(node))
    yield place, "\n".join(rest)


def _only_grew(old: str, new: str) -> bool:
    remaining = iter(_words(new))
    return all(word in remaining for word in _words(old))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text)


def _steering(name: str, text: str) -> object:
    """What a file says of how tests are run. The rest of it, such as a version, is the run's to change."""
    file = name.rpartition("/")[2]
    try:
        if file in ("pyproject.toml", "Cargo.toml"):
            tables = tomllib.loads(text)
            parts = [tables.get("tool", {}).get(tool) for tool in ("pytest", "coverage", "tox")]
            parts += [tables.get(kind) for kind in ("test", "lib", "profile")]
            return [*parts, tables.get("package", {}).get("autotests")]
        if file == "package.json":
            return [json.loads(text or "{}").get(key) for key in ("scripts", "jest", "mocha", "ava", "tap", "c8")]
        if file == "setup.cfg":
            (parser := configparser.ConfigParser(interpolation=None)).read_string(text)
            return dict(parser["tool:pytest"]) if "tool:pytest" in parser else None
    except (ValueError, AttributeError, configparser.Error):
        return text
    return text if file.startswith(_STEERS_A_RUNNER) or ".cargo/config" in name else None

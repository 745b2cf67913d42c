"""What a model is first shown of a project: its conventions, the failing test, the code that it reaches, and a map."""

import ast
import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path, PurePosixPath

from conductor.dialects.prompts import prompt
from conductor.session import Session
from conductor.session.project import Project
from experts.repository.definitions import Definition, defined_names
from experts.repository.edits import source_of
from experts.repository.kinds import is_data, is_source, is_test_code
from experts.text import parse_python, shorten
from sandbox import Workspace
from sandbox.languages import by_suffix
from sandbox.languages.outline import definitions

_CONVENTIONS, _TEST, _CODE, _MAP, _WHOLE_FILE = 4000, 1500, 7000, 1200, 3000  # characters
_MOST_FOLLOWED, _MOST_PREVIEWED = 60, 12
_WORD = re.compile(r"[^\W\d][\w./-]*\w|[^\W\d]")
_LOOKS_LIKE_CODE = re.compile(r"`([\w.]+)|(\w+)\(|\b(\w+_\w+|[A-Za-z][a-z]+[A-Z]\w+)")


async def project_of(session: Session) -> Project | None:
    """None where no source is attached."""
    workspace, before = session.workspace, session.tests_before
    if not any(map(is_source, workspace.originals)):
        return None
    failing, report = (before.failing, before.reason) if before and not before.passed else ([], "")
    return await asyncio.to_thread(_project, workspace, session.request.task, failing, report)


def _project(workspace: Workspace, task: str, failing: Sequence[str], report: str) -> Project:
    """`failing` are pytest's node ids, and `report` is what the tests printed."""
    reader = _Reader(files := workspace.files(workspace.base))
    tests = list(dict.fromkeys(test.partition("[")[0] for test in failing if test.partition("::")[0] in files))[:2]
    shown = dict(reader.tests(tests))
    named = [*reader.named_in(task), *reader.defining(task), *reversed(reader.named_in(report))]
    sources = [name for name in files if is_source(name)]
    named += sources if len(sources) <= 3 else []
    words, room = {*re.findall(r"\w+", " ".join([task, *shown.values()]))}, _CODE
    for name, text in reader.reached([*shown, *named], named, words):
        if name not in shown and len(text) <= room:
            shown[name], room = text, room - len(text)
    conventions = sorted((name for name in files if _governs(name, shown)), key=len)
    texts = {name: shorten(source_of(files, name).strip(), _CONVENTIONS // len(conventions)) for name in conventions}
    parts = [prompt("conventions", name=name, text=text) for name, text in texts.items()]
    others = {name: None for name in files if name not in shown and name not in conventions}
    if len(others) > _MOST_PREVIEWED:
        data = workspace.describe([name for name in others if is_data(name) and name.rpartition("/")[2] in task])
        parts.append(prompt("project", listing=f"{_map(list(files))}\n{data}".strip()))
    else:
        listing = workspace.describe(others)
        parts.append(prompt("project", listing="\n".join(filter(None, [", ".join(shown), listing]))))
    for name, text in shown.items():
        marks = "````" if "```" in text else "```"
        parts.append(f"{name}:\n{marks}{language.name if (language := by_suffix(name)) else ''}\n{text}\n{marks}")
    return Project("\n\n".join(parts), sorted(shown, key=is_test_code), len(sources) >= sum(map(is_data, files)))


class _Reader:
    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files
        self._text = cache(lambda name: source_of(files, name).replace("\r\n", "\n"))
        self._tree = cache(lambda name: parse_python(self._text(name)) if name.endswith(".py") else None)
        self._by_stem: dict[str, list[str]] = {}
        for name in filter(is_source, files):
            path = PurePosixPath(name)
            self._by_stem.setdefault(path.parent.name if path.stem == "__init__" else path.stem, []).append(name)

    def tests(self, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
        for name in dict.fromkeys(each.partition("::")[0] for each in ids):
            wanted = {each.rpartition("::")[2] for each in ids}
            nodes = [n for n in ast.walk(self._tree(name) or ast.Pass()) if getattr(n, "name", "") in wanted]
            text = self._text(name).strip()
            yield name, text if len(text) < _TEST // 3 else shorten(self._excerpt(name, nodes) or text, _TEST)

    def named_in(self, text: str) -> list[str]:
        """By its path, or by an ending that only it has."""
        found = []
        for word in dict.fromkeys(_WORD.findall(text[:20_000])):
            alike = [n for n in self._by_stem.get(PurePosixPath(word).stem, ()) if _end_alike(n, word)]
            found += alike if len(alike) == 1 else []
        return found

    def defining(self, task: str) -> list[str]:
        """The files that define what the task writes as code."""
        wanted = {part for found in _LOOKS_LIKE_CODE.findall(task[:20_000]) for part in "".join(found).split(".")}
        names = (name for each in self._by_stem.values() for name in each) if wanted else ()
        texts = ((name, source_of(self._files, name)) for name in names)
        return [name for name, text in texts if any(w in text for w in wanted) and wanted & defined_names(text)][:5]

    def reached(self, start: Sequence[str], named: Sequence[str], words: set[str]) -> Iterator[tuple[str, str]]:
        """Follows imports, and then the names that each definition uses. What is nearest comes first."""
        modules = list(dict.fromkeys(start))
        for name in modules:
            modules += [each for each in self._imported(name) if each not in modules][: _MOST_FOLLOWED - len(modules)]
        found: dict[str, list[ast.stmt]] = {}
        for _ in range(3):
            for name in modules:
                tree = self._tree(name)
                new = [n for n in (tree.body if tree else ()) if isinstance(n, Definition) and n.name in words]
                if new and (name in named or not is_test_code(name)):
                    found[name] = list(dict.fromkeys([*found.get(name, ()), *new]))
            inner = (each for nodes in found.values() for node in nodes for each in ast.walk(node))
            words = words | {getattr(each, "id", "") or getattr(each, "attr", "") for each in inner}
        unparsed = [name for name in modules if not self._tree(name)]
        for name in dict.fromkeys([*found, *named, *unparsed]):
            if len(text := self._text(name).strip()) <= _WHOLE_FILE:
                yield name, text
            elif name in found:
                nodes = found[name]
                while len(nodes) > 1 and len(self._excerpt(name, nodes)) > _CODE * 2 // 3:
                    nodes = nodes[:-1]
                yield name, shorten(self._excerpt(name, nodes), _CODE * 2 // 3)
            elif excerpt := self._functions(name, words):
                yield name, excerpt
            else:
                yield name, f"(It has {text.count(chr(10)) + 1:,} lines. It defines: {_outline(text)})"

    def _functions(self, name: str, words: set[str]) -> str:
        """In a language with braces, as many as fit: those that are named, those that they use, and the shortest."""
        text, language = self._text(name), by_suffix(name)
        if not (language and language.run) or is_test_code(name):
            return ""
        left = {each: text[each.start : each.end] for each in definitions(text, language.name) if not each.is_type}
        if len(text) < _CODE:
            return text.strip()
        taken: list[str] = []
        for _ in range(3):
            taken += [left.pop(each) for each in list(left) if each.name in words]
            words = words | {word for piece in taken for word in _WORD.findall(piece.replace(".", " "))}
        taken += sorted(left.values(), key=len)
        fitting = (
            piece for piece, size in zip(taken, accumulate(map(len, taken)), strict=True) if size < _CODE * 2 // 3
        )
        return "\n\n".join(fitting)

    def _imported(self, name: str) -> list[str]:
        tree = self._tree(name)
        if tree is None:
            lines = (line for line in self._text(name).split("\n") if re.search(r"import|require|include|use ", line))
            paths = [word.lstrip("./") for line in lines for word in _WORD.findall(line[:300])]
            paths.append(PurePosixPath(name).name.partition(".")[0].removesuffix("_test"))
        else:
            nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
            modules = [(getattr(node, "module", "") or "", alias.name) for node in nodes for alias in node.names]
            paths = [each.strip(".").replace(".", "/") for pair in modules for each in (pair[0], ".".join(pair))]
        found = []
        for path in map(PurePosixPath, dict.fromkeys(filter(None, paths))):
            alike = [each for each in self._by_stem.get(path.stem, ()) if str(path.parent).strip(".") in each]
            found += sorted(alike, key=lambda each: PurePosixPath(each).parent != PurePosixPath(name).parent)[:1]
        return list(dict.fromkeys(found))

    def _excerpt(self, name: str, nodes: Iterable[ast.AST]) -> str:
        lines, pieces = self._text(name).split("\n"), []
        for node in sorted((each for each in nodes if isinstance(each, Definition)), key=lambda each: each.lineno):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            pieces.append("\n".join(lines[first - 1 : node.end_lineno]))
        return "\n\n\n".join(pieces)


def _end_alike(name: str, word: str) -> bool:
    return f"/{name}".endswith(f"/{word}") or f"/{word}".endswith(f"/{name}")


def _governs(name: str, shown: Iterable[str]) -> bool:
    """An AGENTS.md holds for the folder that it is in."""
    folder = name.removesuffix("AGENTS.md")
    is_one = folder != name and folder[-1:] in ("", "/")
    return is_one and (folder.count("/") <= 1 or any(each.startswith(folder) for each in shown))


def _outline(text: str) -> str:
    return shorten(", ".join(sorted(defined_names(text))), 600) or "nothing"


def _map(names: Sequence[str]) -> str:
    """Folders are opened, the outermost and smallest first, for as long as it fits."""
    counts: Counter[str] = Counter()
    inside: dict[str, dict[str, None]] = {}
    for name in sorted(names):
        parts, folder = name.split("/"), ""
        for part in parts[:-1]:
            inside.setdefault(folder, {})[f"{part}/"] = None
            counts[folder := f"{folder}{part}/"] += 1
        inside.setdefault(folder, {})[parts[-1]] = None

    def line(folder: str) -> str:
        entries = (f"{each} ({counts[folder + each]:,})" if each.endswith("/") else each for each in inside[folder])
        return f"{folder or './'}: {', '.join(entries)}"

    lines = {"": shorten(line(""), _MAP // 2)}
    room = _MAP - len(lines[""])
    for folder in sorted(counts, key=lambda folder: (folder.count("/"), len(inside[folder]))):
        above = folder[:-1].rpartition("/")[0]
        if (above and f"{above}/") in lines and "/." not in f"/{folder}" and len(text := line(folder)) <= room:
            lines[folder], room = text, room - len(text)
    return "\n".join(lines[folder] for folder in sorted(lines))

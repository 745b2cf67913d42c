"""What a sandbox has installed, and what the `packages` setting adds to it."""

from __future__ import annotations

import importlib.util
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sandbox.decoding import decode
from sandbox.errors import SandboxError

NOTABLE = (
    *("numpy", "scipy", "sympy", "pandas", "matplotlib", "seaborn", "sklearn", "statsmodels", "networkx"),
    *("openpyxl", "xlrd", "xlsxwriter", "pyarrow", "tabulate", "PIL", "pypdf", "docx", "pptx", "reportlab", "pytest"),
)
"""What our image and the `science` extra have, by the names that code imports."""

_MOST_NAMED = 30
_LARGEST_FILE = 1 << 20
_MOST_INCLUDES = 10
FOR_TESTS = ("test", "tests", "testing")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_THE_PROJECT_ITSELF = re.compile(r"(?:(?:-e|--editable)[ =]*)?\./?(?:\[.*\])?")
_PIP_OPTION = re.compile(r"-[cif]|--(?!editable)")


def installed_here() -> list[str]:
    return [name for name in NOTABLE if importlib.util.find_spec(name)]


def installed_in_image(setting: Sequence[str]) -> list[str]:
    extra = [re.split(r"[^\w.-]", requirement)[0] for requirement in requirements_in(setting)]
    return list(dict.fromkeys([*NOTABLE, *extra[:_MOST_NAMED]]))


def requirements_in(setting: Sequence[str]) -> list[str]:
    """Each entry is a package, a requirements file or a pyproject.toml. Only names and versions reach pip."""
    found: set[str] = set()
    for entry in setting:
        if entry.endswith(".toml"):
            found.update(_of_project(Path(entry).expanduser()))
        elif entry.endswith((".txt", ".in")):
            found.update(_of_requirements(Path(entry).expanduser()))
        else:
            found.add(_checked(entry, "the `packages` setting"))
    return sorted(found)


def _of_requirements(path: Path, depth: int = 0) -> Iterator[str]:
    """The project itself is attached, not installed, and the index is the one that the user's pip is set to."""
    if depth > _MOST_INCLUDES:
        raise SandboxError(f"{path} in the `packages` setting includes itself.")
    for whole in re.sub(r"\\\r?\n", " ", _read(path)).splitlines():
        line = re.sub(r"(?:^|\s)#.*|\s--hash[= ]\S+", "", whole).strip()
        if included := _INCLUDE.fullmatch(line):
            yield from _of_requirements(path.parent / included[1], depth + 1)
        elif line and not (_THE_PROJECT_ITSELF.fullmatch(line) or _PIP_OPTION.match(line)):
            yield _checked(line, path)


def needed_for_tests(
    name: str, own: Sequence[str], extras: Any, groups: Any, checked: Callable[[str], str | None]
) -> list[str]:
    """A project's `own` dependencies, and those of an extra or a group for tests."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    def expanded(entries: Sequence[Any]) -> Iterator[str]:
        for entry in entries:
            if isinstance(entry, dict):
                yield from expanded(groups.pop(entry["include-group"], []))
            elif (text := checked(entry)) is None:
                continue
            elif canonicalize_name((wanted := Requirement(text)).name) == canonicalize_name(name):
                yield from expanded([each for extra in sorted(wanted.extras) for each in extras.pop(extra, [])])
            else:
                yield text

    return list(expanded([*own, *(e for kind in FOR_TESTS for table in (extras, groups) for e in table.get(kind, []))]))


def _of_project(path: Path) -> list[str]:
    try:
        tables = tomllib.loads(_read(path))
        project, groups = tables.get("project", {}), tables.get("dependency-groups", {})
        if not project or "dependencies" in project.get("dynamic", ()):
            raise SandboxError(
                f"{path} in the `packages` setting doesn't list its dependencies under [project]. "
                "Name a requirements.txt instead."
            )
        own, extras = project.get("dependencies", []), project.get("optional-dependencies", {})
        return needed_for_tests(project.get("name", ""), own, extras, groups, lambda text: _checked(text, path))
    except (tomllib.TOMLDecodeError, AttributeError, KeyError, TypeError) as error:
        raise SandboxError(f"{path} in the `packages` setting is not a valid pyproject.toml: {error}") from None


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is larger than 1 MiB")
        return decode(path.read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SandboxError(f"{path} in the `packages` setting can't be read: {cause}.") from None


def _checked(text: str, source: object) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        if text.isprintable() and not Requirement(text).url and not text.endswith((".whl", ".tar.gz", ".zip")):
            return text.strip()
    except InvalidRequirement:
        pass
    shown = re.sub(r"//[^/\s]*@", "//", text)  # an address may hold a password
    raise SandboxError(f"{shown[:200]!r} in {source} is not a package name with an optional version.")

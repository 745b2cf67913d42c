"""What `pip install -e .` would learn of a Python project, read from its files. None of its code is run."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from experts.text import parse_python
from sandbox.decoding import NotTextError, decode
from sandbox.packages import FOR_TESTS, needed_for_tests

_LARGEST = 1 << 20
_NO_VERSION = "0.0.0"
_LISTS = ("requirements.txt", *(form.format(name) for name in FOR_TESTS for form in (
    "requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt", "{}/requirements.txt"
)))  # fmt: skip
_VERSION = re.compile(r"""^_*version_*\s*(?::\s*str\s*)?=\s*["'](\d[\w.+!-]*)["']""", re.MULTILINE | re.IGNORECASE)


@dataclass
class Project:
    name: str = ""
    version: str = ""
    requirements: list[str] = field(default_factory=list)
    """With those for its tests."""
    entry_points: dict[str, dict[str, str]] = field(default_factory=dict)
    import_roots: list[str] = field(default_factory=list)
    version_file: str = ""
    """What its build would write from git's tags."""

    def metadata(self) -> dict[str, bytes]:
        """The files of its dist-info folder."""
        folder = f"{canonicalize_name(self.name).replace('-', '_')}-{self.version}.dist-info"
        groups = self.entry_points.items()
        points = "".join(f"[{group}]\n" + "".join(f"{n} = {at}\n" for n, at in each.items()) for group, each in groups)
        return {
            f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {self.version}\n".encode(),
            f"{folder}/entry_points.txt": points.encode(),
        }

    def version_module(self) -> bytes:
        numbers = tuple(int(part) for part in self.version.split(".") if part.isdecimal())
        return f"__version__ = version = {self.version!r}\n__version_tuple__ = version_tuple = {numbers}\n".encode()


def read_project(files: Mapping[str, Path], prefix: str) -> Project:
    """Raises ValueError where a file that describes it is malformed."""

    def text(name: str) -> str:
        path = files.get(posixpath.normpath(prefix + name))
        try:
            return decode(path.read_bytes()) if path and path.stat().st_size <= _LARGEST else ""
        except NotTextError as error:
            raise ValueError(f"{name}: {error}") from None

    try:
        tables = tomllib.loads(text("pyproject.toml"))
        tool, built = tables.get("tool", {}), HeaderParser().parsestr(text("PKG-INFO"))
        declared = _of_setup_py(text("setup.py")) | _of_setup_cfg(text("setup.cfg")) | _of_poetry(tool)
        declared |= tables.get("project", {})
        name, listed = declared.get("name") or built["Name"] or "", map(text, _LISTS)
        own = [*declared.get("dependencies", []), *(line for each in listed for line in _lines(each))]
        extras, groups = declared.get("optional-dependencies", {}), tables.get("dependency-groups", {})
        roots = _import_roots(tool, declared)
        package = canonicalize_name(name).replace("-", "_")
        places = [tool.get("hatch", {}).get("version", {}).get("path", "")]
        modules = ("/__init__", "/_version", "/__about__", "/version", "")
        places += [f"{root}/{package}{module}.py" for root in (*roots, "src", ".") for module in modules]
        written = (found[1] for place in places if (found := _VERSION.search(text(place))))
        versions = [str(each) for each in (declared.get("version"), built["Version"]) if str(each)[:1].isdecimal()]
        generated = tool.get("setuptools_scm", {}) | tool.get("hatch", {}).get("build", {}).get("hooks", {}).get(
            "vcs", {}
        )
        version_file = next(filter(None, map(generated.get, ("version_file", "write_to", "version-file"))), "")
        scripts = {"console_scripts": dict(declared.get("scripts", {}))}
        return Project(
            name=Requirement(name).name if name else "",
            version=re.sub(r"[^\w.+!]", "", next(iter(versions), "") or next(written, _NO_VERSION)),
            requirements=list(dict.fromkeys(needed_for_tests(name, own, extras, groups, _by_name))),
            entry_points={group: dict(each) for group, each in (scripts | declared.get("entry-points", {})).items()},
            import_roots=[posixpath.normpath(prefix + root) for root in roots],
            version_file=version_file and posixpath.normpath(prefix + version_file),
        )
    except (AttributeError, KeyError, TypeError, configparser.Error) as error:
        raise ValueError(str(error)) from None


def _by_name(text: str) -> str | None:
    """A path, an address or an option would have pip do more than fetch a wheel."""
    try:
        is_plain = text.isprintable() and not (Requirement(text).url or text.endswith((".whl", ".gz", ".zip")))
    except InvalidRequirement:
        return None
    return text.strip() if is_plain else None


def _lines(text: str) -> Iterator[str]:
    return (re.split(r"\s#|\s\\$|\s--hash", line)[0].strip() for line in text.splitlines() if line.strip())


def _import_roots(tool: dict[str, Any], declared: dict[str, Any]) -> list[str]:
    setuptools = tool.get("setuptools", {})
    packages = setuptools.get("packages")
    found = packages.get("find", {}).get("where", []) if isinstance(packages, dict) else []
    wheel = tool.get("hatch", {}).get("build", {}).get("targets", {}).get("wheel", {})
    roots = [*found, (setuptools.get("package-dir") or declared.get("package_dir", {})).get("")]
    roots += map(posixpath.dirname, wheel.get("packages", []))
    return [root for root in roots if root and root != "." and ".." not in root and not root.startswith("/")]


def _of_setup_py(source: str) -> dict[str, Any]:
    """The arguments of `setup` that are written out."""
    given: dict[str | None, Any] = {}
    for node in ast.walk(parse_python(source) or ast.Pass()):
        for word in node.keywords if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup") else ():
            try:
                given[word.arg] = ast.literal_eval(word.value)
            except (ValueError, TypeError):
                continue
    return _of_setuptools(given)


def _of_setup_cfg(source: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(source)
    sections = {name: dict(parser[name]) for name in parser.sections()}
    given: dict[Any, Any] = sections.get("metadata", {}) | sections.get("options", {})
    given["package_dir"] = _pairs(given.get("package_dir", ""))
    return _of_setuptools(
        given | {name: sections.get(f"options.{name}") for name in ("extras_require", "entry_points")}
    )


def _of_setuptools(given: Mapping[Any, Any]) -> dict[str, Any]:
    points = given.get("entry_points") if isinstance(given.get("entry_points"), dict) else None
    declared = {
        **{name: given.get(name) for name in ("name", "version", "package_dir")},
        "dependencies": [*_listed(given.get("install_requires", "")), *_listed(given.get("tests_require", ""))],
        "optional-dependencies": {name: _listed(each) for name, each in (given.get("extras_require") or {}).items()},
        "entry-points": {group: _pairs(each) for group, each in (points or {}).items()},
    }
    return {name: value for name, value in declared.items() if value}


def _of_poetry(tool: dict[str, Any]) -> dict[str, Any]:
    """Its ranges have a notation of their own, so the newest version of each is taken."""
    poetry = tool.get("poetry", {})
    tables = [poetry, *(poetry.get("group", {}).get(name, {}) for name in FOR_TESTS)]
    wanted = {name: how for table in tables for name, how in table.get("dependencies", {}).items() if name != "python"}
    elsewhere = {"path", "git", "url", "source", "optional"}
    names = [name for name, how in wanted.items() if not (isinstance(how, dict) and how.keys() & elsewhere)]
    declared = {name: poetry.get(name) for name in ("name", "version", "scripts")} | {"dependencies": names}
    return {name: value for name, value in declared.items() if value}


def _listed(value: str | list[str]) -> list[str]:
    return list(_lines(value) if isinstance(value, str) else value)


def _pairs(value: str | list[str]) -> dict[str, str]:
    return {name.strip(): rest.strip() for name, _, rest in (line.partition("=") for line in _listed(value))}

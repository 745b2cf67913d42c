"""Fetches what a project's package-lock.json names, and unpacks it as `npm ci` would. None of it is run."""

import base64
import hashlib
import json
import posixpath
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from conductor.projects.dependencies import require_room
from sandbox import Sandbox, SandboxError
from sandbox.cell import printable
from sandbox.opening import Opening

LOCK_FILES = ("npm-shrinkwrap.json", "package-lock.json")
# Nothing else may reach npm, which would take a path, an address or a repository as readily.
_SPEC = re.compile(
    r"(?:@[\w-][\w.-]*/)?\w[\w.-]*@\d+\.\d+\.\d+(?:[-+][\w.+-]+)?(?<!\.tgz)(?<!\.tar)(?<!\.gz)", re.A | re.I
)
_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}
_AT_ONCE = 200


class _Locked(BaseModel):
    name: str = ""
    version: str = ""
    integrity: str = ""
    resolved: str = ""
    link: bool = False
    inBundle: bool = False
    bundled: bool = False
    os: list[str] = []
    cpu: list[str] = []
    libc: list[str] = []


class _OldEntry(_Locked):
    dependencies: dict[str, "_OldEntry"] = {}


class _LockFile(BaseModel):
    packages: dict[str, _Locked] = {}
    dependencies: dict[str, _OldEntry] = {}


class Installed(NamedTuple):
    files: dict[str, tuple[bytes, bool]]
    """Each with whether it is a program."""
    links: dict[str, str]


async def fetch_packages(lock: bytes, sandbox: Sandbox, cache: Path, notify: Callable[[str], None]) -> Installed:
    """By their names under the project's folder."""
    try:
        locked = _LockFile.model_validate_json(lock.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise SandboxError(f"Its lock file can't be read: {error.errors()[0]['msg']}.") from None
    entries = {place: each for place, each in locked.packages.items() if "node_modules/" in place}
    if not (entries := entries or dict(_flattened(locked.dependencies, ""))):
        return Installed({}, {})
    machine = (await sandbox.run("import platform; print(platform.machine())")).stdout.strip()
    wanted, links = {}, {}
    for place, each in entries.items():
        spec = f"{each.name or place.rpartition('node_modules/')[2]}@{each.version}"
        fits = (
            _fits(each.os, "linux") and _fits(each.cpu, _PROCESSORS.get(machine, machine)) and _fits(each.libc, "glibc")
        )
        if each.link:
            links[place] = posixpath.relpath(f"/{each.resolved}", posixpath.dirname(f"/{place}"))
        elif fits and not (each.inBundle or each.bundled):
            if each.integrity and _SPEC.fullmatch(spec):
                wanted[place] = spec, each.integrity
            else:
                notify(f"{spec[:200]} is left out, as it doesn't come from a registry. Attach node_modules to use it.")

    def work(opening: Opening) -> Installed:
        if lacking := sorted({each for each in wanted.values() if not _kept(cache, each[1]).exists()}):
            opening.say(f"Fetching {len(lacking):,} packages that the lock file names.")
            for start in range(0, len(lacking), _AT_ONCE):
                _download(lacking[start : start + _AT_ONCE], cache, opening)
        return _unpacked({place: _kept(cache, integrity) for place, (_, integrity) in wanted.items()}, links)

    return await Opening(notify).run(work)


def _flattened(dependencies: Mapping[str, _OldEntry], above: str) -> Iterator[tuple[str, _Locked]]:
    for name, entry in dependencies.items():
        yield (place := f"{above}node_modules/{name}"), entry
        yield from _flattened(entry.dependencies, f"{place}/")


def _fits(allowed: Sequence[str], ours: str) -> bool:
    return f"!{ours}" not in allowed and (ours in allowed or all(each.startswith("!") for each in allowed))


def _kept(cache: Path, integrity: str) -> Path:
    return cache / f"{hashlib.sha256(integrity.encode()).hexdigest()[:32]}.tgz"


def _download(packages: Sequence[tuple[str, str]], cache: Path, opening: Opening) -> None:
    """This machine's npm knows the user's registry, proxy and certificates. The project's own .npmrc is not read."""
    if not (npm := shutil.which("npm")):
        raise SandboxError("This machine has no npm to fetch them with. Install it, or attach node_modules.")
    cache.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        Path(folder, "package.json").write_text("{}")  # or npm would look for settings in the folders above
        command = [npm, "pack", "--ignore-scripts", "--loglevel=error", "--", *(spec for spec, _ in packages)]
        quiet = subprocess.DEVNULL
        with (
            subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE) as process,
            opening.on_cancel(process.kill),
        ):
            errors = process.communicate()[1]
        opening.check()
        if process.returncode:
            raise SandboxError(f"npm could not fetch them:\n{printable(re.sub(rb'//[^/ ]*@', b'//', errors)[:600])}")
        found = {mark: path for path in Path(folder).glob("*.tgz") for mark in _marks(path.read_bytes())}
        for spec, integrity in packages:
            if not (path := next(filter(None, map(found.get, integrity.split())), None)):
                raise SandboxError(f"The registry's {spec} is not the one that the lock file names.")
            shutil.copyfile(path, draft := Path(folder, "draft"))
            draft.replace(_kept(cache, integrity))


def _marks(content: bytes) -> list[str]:
    return [f"{kind}-{base64.b64encode(hashlib.new(kind, content).digest()).decode()}" for kind in ("sha512", "sha1")]


def _unpacked(archives: Mapping[str, Path], links: dict[str, str]) -> Installed:
    files: dict[str, tuple[bytes, bool]] = {}
    size = 0
    for place, path in archives.items():
        with tarfile.open(path) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                require_room(size := size + member.size, len(files), "Attach what the tests need as node_modules.")
                if file := archive.extractfile(member):
                    name = posixpath.normpath(member.name).partition("/")[2]
                    files[f"{place}/{name}"] = file.read(), bool(member.mode & 0o100)
        modules, _, package = place.rpartition("node_modules/")
        programs = json.loads(files.get(f"{place}/package.json", (b"{}",))[0]).get("bin") or {}
        for command, target in programs.items() if isinstance(programs, dict) else [(package, programs)]:
            if (name := posixpath.normpath(f"{place}/{target}")) in files:
                files[name] = files[name][0], True
                links[f"{modules}node_modules/.bin/{posixpath.basename(command)}"] = f"../{package}{name[len(place) :]}"
    return Installed(files, links)

"""Fetches the wheels that a project needs and the sandbox lacks, and unpacks them as pip would."""

import configparser
import hashlib
import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from sandbox import Sandbox, SandboxError, wheels
from sandbox.files.scanning import size_text
from sandbox.opening import Opening

_MOST_BYTES, _MOST_FILES = 256 << 20, 15_000
_PROBE = f"""{wheels.PROBE}
import importlib.metadata, json
print(json.dumps({{each.name or "": each.version for each in importlib.metadata.distributions()}}))
"""
_LAUNCHER = "#!/usr/bin/env python3\nimport pkgutil, sys\nsys.exit(pkgutil.resolve_name({!r})())\n"


async def fetch(
    requirements: Sequence[str], own_names: Sequence[str], sandbox: Sandbox, cache: Path, notify: Callable[[str], None]
) -> dict[str, bytes]:
    """The files to install, by their names under site-packages."""
    probe = await sandbox.run(_PROBE)
    if probe.status != "ok":
        raise SandboxError(f"The {sandbox.name} sandbox can't say what it has installed.")
    platform, listed = probe.stdout.splitlines()
    installed = {canonicalize_name(name): version for name, version in json.loads(listed).items()}
    version = platform.split()[0]
    there = {"python_version": version, "python_full_version": version, "sys_platform": "linux", "extra": ""}
    lacking = [
        each
        for each in map(Requirement, requirements)
        if (each.marker is None or each.marker.evaluate(there | {"platform_system": "Linux", "os_name": "posix"}))
        and not _is_met(each, installed.get(canonicalize_name(each.name)))
    ]
    if not lacking:
        return {}
    for each in lacking:
        each.marker = None  # pip would judge it by this machine
    wanted = "\n".join(sorted(map(str, lacking)))
    folder = cache / hashlib.sha256(f"{platform}\n{wanted}".encode()).hexdigest()[:24]
    skipped = (installed.keys() - {canonicalize_name(each.name) for each in lacking}) | {
        *map(canonicalize_name, own_names)
    }

    def work(opening: Opening) -> dict[str, bytes]:
        if not folder.exists():
            opening.say(f"Fetching what the project needs: {', '.join(each.name for each in lacking)}.")
            cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.TemporaryDirectory(dir=cache) as parent:
                (draft := Path(parent, "wheels")).mkdir()
                (draft / "requirements.txt").write_text(wanted, encoding="utf-8")
                wheels.download(draft, wheels.target_options(platform), opening)
                with suppress(OSError):  # another run was quicker
                    draft.rename(folder)
        return _unpacked([each for each in folder.glob("*.whl") if parse_wheel_filename(each.name)[0] not in skipped])

    return await Opening(notify).run(work)


def launchers(installed: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """A program for each console script."""
    for name, content in installed.items():
        if name.endswith(".dist-info/entry_points.txt"):
            points = configparser.ConfigParser(interpolation=None, delimiters="=", strict=False)
            points.optionxform = str  # type: ignore[assignment]
            points.read_string(content.decode(errors="replace"))
            for command, target in points["console_scripts"].items() if "console_scripts" in points else ():
                yield f"bin/{command}", _LAUNCHER.format(target.partition("[")[0].strip()).encode()


def require_room(size: int, files: int, advice: str) -> None:
    if size > _MOST_BYTES or files >= _MOST_FILES:
        raise SandboxError(f"They come to more than {size_text(_MOST_BYTES)} or {_MOST_FILES:,} files. {advice}")


def _is_met(wanted: Requirement, version: str | None) -> bool:
    return version is not None and not wanted.extras and wanted.specifier.contains(version, prereleases=True)


def _unpacked(paths: Sequence[Path]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    size = 0
    for path in sorted(paths):
        with zipfile.ZipFile(path) as wheel:
            for member in (each for each in wheel.infolist() if not each.is_dir()):
                size += member.file_size
                require_room(
                    size, len(files), "Name the large ones in the `packages` setting, which puts them in the image."
                )
                top, _, inner = member.filename.partition("/")
                kind, _, name = inner.partition("/") if top.endswith(".data") else ("purelib", "", member.filename)
                if kind in ("purelib", "platlib", "scripts"):
                    files[f"bin/{name}" if kind == "scripts" else name] = wheel.read(member)
    return files

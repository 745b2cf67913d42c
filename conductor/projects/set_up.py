"""Sets an attached project up before any model call: installs it, fetches what it needs, and runs `--setup`."""

import asyncio
import configparser
import hashlib
import os
import tarfile
import tempfile
import zipfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from conductor.errors import InputError
from conductor.projects.dependencies import fetch, launchers
from conductor.projects.npm import LOCK_FILES, fetch_packages
from conductor.projects.python import Project, read_project
from conductor.settings import Settings
from sandbox import Sandbox, SandboxError, Workspace
from sandbox.files.snapshot import Entry, between, laid_over
from sandbox.files.underlay import SITE, Underlay
from sandbox.worker.files import is_safe_name, stays_inside

_SHOWN = 2000


class SetUp:
    def __init__(
        self, settings: Settings, get_sandbox: Callable[[], Awaitable[Sandbox]], notify: Callable[[str], None]
    ) -> None:
        self._settings, self._get_sandbox, self._notify = settings, get_sandbox, notify

    async def __call__(self, workspace: Workspace, command: str | None = None, is_stored: bool = False) -> None:
        """The result lasts for as long as a stored run has it, and serves any run with the same files and command."""
        projects = await asyncio.to_thread(self._projects, workspace) if workspace.state.attached.prefixes else {}
        locks = self._lock_files(workspace)
        if not (projects or command or locks):
            if workspace.state.underlay.key:
                workspace.update(underlay=Underlay())
            return
        settings = self._settings
        sandbox = (
            settings.sandbox,
            settings.image,
            settings.base_image,
            settings.packages,
            settings.fetch_dependencies,
        )
        key = hashlib.sha256(repr((command, sandbox, sorted(workspace.originals.items()))).encode()).hexdigest()
        pointer = settings.home / "cache" / "set-up" / key
        if workspace.state.underlay.key == key or await asyncio.to_thread(_take_over, workspace, pointer, key):
            return
        fetched = await self._fetched(workspace, projects)
        workspace.update(underlay=await asyncio.to_thread(_installed, workspace, projects, fetched or {}))
        is_whole = all([await self._install_packages(workspace, *each) for each in locks.items()])
        if command:
            await self._run(workspace, command)
        if fetched is not None and is_whole:  # or else the next run tries again
            workspace.update(underlay=workspace.state.underlay.model_copy(update={"key": key}))
            with suppress(OSError):
                if is_stored:
                    pointer.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                    pointer.write_bytes(os.fsencode(workspace.folder))

    def _projects(self, workspace: Workspace) -> dict[str, Project]:
        """By the start of their files' names."""
        found, files = {}, workspace.files(workspace.originals)
        for prefix in workspace.state.attached.prefixes:
            try:
                found[prefix] = read_project(files, prefix)
            except ValueError as error:  # mending that may be the task
                self._notify(f"The project {prefix or '.'} is not installed, as its settings can't be read: {error}")
        return {prefix: project for prefix, project in found.items() if project.name or project.requirements}

    async def _fetched(self, workspace: Workspace, projects: Mapping[str, Project]) -> dict[str, bytes] | None:
        """Only for folders on this machine: a service's client doesn't get to choose what the server downloads."""
        own = workspace.state.attached.folders.values()
        wanted = [each for prefix, project in projects.items() if prefix in own for each in project.requirements]
        if not (wanted and self._settings.fetch_dependencies):
            return {}
        names, cache = [each.name for each in projects.values()], self._settings.home / "cache" / "wheels"
        try:
            return await fetch(wanted, names, await self._get_sandbox(), cache, self._notify)
        except (SandboxError, OSError, zipfile.BadZipFile) as error:
            self._notify(f"The run goes on without the project's dependencies. {error}")
            return None

    def _lock_files(self, workspace: Workspace) -> dict[str, str]:
        """Of each folder on this machine that comes without its node_modules."""
        files = workspace.originals
        own = workspace.state.attached.folders.values() if self._settings.fetch_dependencies else ()
        bare = (prefix for prefix in own if f"{prefix}node_modules" not in files)
        return {prefix: prefix + name for prefix in bare for name in reversed(LOCK_FILES) if prefix + name in files}

    async def _install_packages(self, workspace: Workspace, prefix: str, lock: str) -> bool:
        cache, content = self._settings.home / "cache" / "npm", workspace.files(workspace.originals)[lock].read_bytes()
        try:
            installed = await fetch_packages(content, await self._get_sandbox(), cache, self._notify)
        except (SandboxError, OSError, ValueError, tarfile.TarError) as error:
            self._notify(f"The run goes on without the project's npm packages. {error}")
            return False
        entries = await asyncio.to_thread(
            _stored, workspace, {prefix + name: file for name, file in installed.files.items()}
        )
        links = ((prefix + name, target) for name, target in installed.links.items())
        entries |= {
            name: Entry("link", target=to) for name, to in links if is_safe_name(name) and stays_inside(name, to)
        }
        underlay = workspace.state.underlay
        added = between(workspace.originals, laid_over(workspace.originals, entries))
        workspace.update(underlay=underlay.model_copy(update={"files": {**underlay.files, **added}}))
        return True

    async def _run(self, workspace: Workspace, command: str) -> None:
        seconds, underlay = self._settings.setup_timeout, workspace.state.underlay
        limits = workspace.fit(self._settings.limits).model_copy(update={"timeout": seconds})
        # pip can only install what is attached, and only where the files are kept.
        program = f'export PIP_NO_INDEX=1 PIP_TARGET="$PWD/{SITE}"; exec 2>&1; {command}'
        before = underlay.beneath(workspace.originals)
        with tempfile.TemporaryDirectory() as folder:
            trial = workspace.fork(Path(folder), before)
            trial.update(underlay=Underlay(import_roots=underlay.import_roots))
            self._notify("Setting the project up.")
            execution = await (await self._get_sandbox()).run(program, limits=limits, workspace=trial, language="bash")
            if execution.status != "ok" or execution.warning:
                why = {
                    "error": f"failed with exit status {execution.exit_code}",
                    "timeout": f"was stopped after {seconds:g} s, which is `setup_timeout`",
                    "memory": "was stopped at the memory limit",
                    "ok": "made files that can't be kept",
                }[execution.status]
                printed = f"{execution.stdout}{execution.stderr}".strip()[-_SHOWN:]
                raise InputError(f"The set-up command {why}. It runs in the sandbox, which is offline.\n{printed}")
            if execution.stderr:  # the sandbox's own notes
                self._notify(execution.stderr.strip())
            made = {name: entry for name, entry in between(before, trial.snapshot).items() if entry}
            staged = {e.digest: trial.contents.path(e.digest, name) for name, e in made.items() if e.is_file}
            await asyncio.to_thread(workspace.contents.copy_in, staged.values())
        replaces = {name: entry for name in made if (entry := workspace.originals.get(name))}
        workspace.update(
            underlay=underlay.model_copy(update={"files": {**underlay.files, **made}, "replaces": replaces})
        )


def _installed(workspace: Workspace, projects: Mapping[str, Project], fetched: Mapping[str, bytes]) -> Underlay:
    site = {
        **fetched,
        **{name: data for each in projects.values() if each.name for name, data in each.metadata().items()},
    }
    with suppress(configparser.Error):
        site |= dict(launchers(site))
    files = {f"{SITE}/{name}": content for name, content in site.items()}
    files |= {each.version_file: each.version_module() for each in projects.values() if each.version_file}
    entries = _stored(workspace, {name: (data, name.startswith(f"{SITE}/bin/")) for name, data in files.items()})
    roots = [root for each in projects.values() for root in each.import_roots]
    return Underlay(
        files=between(workspace.originals, laid_over(workspace.originals, entries)), import_roots=[*roots, SITE]
    )


def _stored(workspace: Workspace, files: Mapping[str, tuple[bytes, bool]]) -> dict[str, Entry]:
    """Each comes with whether it is a program."""
    workspace.contents.hold([hashlib.sha256(content).hexdigest() for content, _ in files.values()])
    return {
        name: Entry("program" if is_program else "file", workspace.contents.put(content), len(content))
        for name, (content, is_program) in files.items()
        if is_safe_name(name) and name not in workspace.originals
    }


def _take_over(workspace: Workspace, pointer: Path, key: str) -> bool:
    try:
        underlay = Workspace(Path(os.fsdecode(pointer.read_bytes()))).state.underlay
    except OSError:
        return False
    digests = {entry.digest for entry in underlay.files.values() if entry.is_file}
    workspace.contents.hold(digests)
    if is_whole := underlay.key == key and all(map(workspace.contents.has, digests)):
        workspace.update(underlay=underlay)
    return is_whole

"""Cells that are child processes: what `local` and `restricted` share."""

from __future__ import annotations

import os
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from sandbox.cell import Cell, job_environment, launch, printable
from sandbox.errors import SandboxError
from sandbox.owner import owner
from sandbox.packages import NOTABLE

_PREFIX = "metaconductor-sandbox-"
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class _ProcessCell(Cell):
    def __init__(self, connection: socket.socket, process: subprocess.Popen[bytes], root: str, log: IO[bytes]) -> None:
        super().__init__(connection)
        self._process, self._root, self._log = process, root, log

    def last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        return printable(os.pread(self._log.fileno(), 8000, 0))

    def _remove(self) -> None:
        from sandbox.worker.on_host import remove_tree

        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._log.close()
        remove_tree(self._root)


def start_process(modules: tuple[str, ...], cpus: float, *arguments: object, path: Sequence[str] = ()) -> Cell:
    """Start a supervisor in a session of its own, so that Ctrl-C reaches only us and it lives to clean up."""
    folders = [str(Path(sys.executable).parent), *(each for each in path if each not in _SYSTEM_PATH), *_SYSTEM_PATH]
    environment = {**job_environment(cpus), "PATH": os.pathsep.join(folders)}
    environment |= {"PYTHONUSERBASE": site.getuserbase()} if site.ENABLE_USER_SITE else {"PYTHONNOUSERSITE": "1"}
    try:
        with ExitStack() as on_failure:
            root = os.path.realpath(tempfile.mkdtemp(prefix=f"{_PREFIX}{owner()}."))
            on_failure.callback(os.rmdir, root)
            log = on_failure.enter_context(tempfile.TemporaryFile())
            ours, theirs = socket.socketpair()
            on_failure.enter_context(ours)
            command, program = launch(("on_host", *modules), root, environment, *arguments)
            with theirs:
                end = theirs.fileno()
                process = subprocess.Popen(
                    command, stdin=end, stdout=end, stderr=log, cwd="/", env=environment, start_new_session=True
                )
            on_failure.pop_all()
    except OSError as error:
        raise SandboxError(f"The sandbox's process could not be started: {error}") from error
    cell = _ProcessCell(ours, process, root, log)
    try:
        cell.greet(program)
    except BaseException:
        cell.close()
        raise
    return cell


def pip_advice(module: str) -> str:
    command = 'pip install ".[science]" in the project\'s folder' if module in NOTABLE else "pip install its package"
    return (
        f"{module} is not installed, and code can't install anything. This sandbox uses the packages of "
        f"metaconductor's own environment: the user can {command}. (The `packages` setting is for Docker.)"
    )


def owned_folders() -> dict[Path, str]:
    """This user's sandbox folders, and the owner of each."""
    folders = {}
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if not path.is_symlink() and path.stat().st_uid == os.getuid():
                folders[path] = path.name.removeprefix(_PREFIX).partition(".")[0]
    return folders

"""The supervisor as a process on the host, where no control group holds the limits for it."""

from __future__ import annotations

import os
import resource
import shutil
import signal
import stat
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

from .jail import Jail, linux_call, prefer_for_oom_kill

_PR_SET_CHILD_SUBREAPER = 36
_MIB = 1 << 20
_BLOCK = 4096


class HostJail(Jail):
    """`root` holds all that the job may write, and goes when the job does."""

    def __init__(self, root: str, environment: dict[str, str]) -> None:
        super().__init__(f"{root}/tmp", environment)
        self.root = root
        self._job: dict[str, Any] = {}
        self._pid = 0
        self._next_check = 0.0
        self._paused: list[psutil.Process] = []
        if sys.platform == "linux":
            linux_call("prctl")(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that no descendant slips away
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit())

    def limit(self, pid: int, job: dict[str, Any]) -> None:
        self._job, self._pid = job, pid
        if sys.platform == "linux":
            prefer_for_oom_kill(pid)
            # Address space overstates use (thread stacks, BLAS buffers), so `breach` holds the exact limit.
            for kind, mib in (
                (resource.RLIMIT_DATA, job["memory_mib"] + 2048),
                (resource.RLIMIT_FSIZE, job["disk_mib"]),
            ):
                with suppress(ValueError, OSError):  # the user's own limit is lower
                    resource.prlimit(pid, kind, (mib * _MIB,) * 2)

    def breach(self) -> tuple[str, str] | None:
        if time.monotonic() < self._next_check:
            return None
        began = time.process_time()
        processes = psutil.Process().children(recursive=True)
        memory, disk = self._job["memory_mib"], self._job["disk_mib"]
        if all(sum(_memory(process, exact) for process in processes) > memory * _MIB for exact in (False, True)):
            return "memory", ""
        # The margin lets a single file meet its own limit first, which the job sees as an ordinary error.
        try:
            if _disk(self.root) + _unlinked(processes) > (disk + 1) * _MIB:
                return "error", f"Stopped at the disk limit of {disk} MiB."
        except OSError as error:
            return "error", f"Stopped, as a folder could not be measured against the disk limit: {error.strerror}."
        self._next_check = time.monotonic() + min(10 * (time.process_time() - began), 0.5)
        return None

    def peaked(self) -> bool:
        with suppress(OSError, IndexError), open(f"/proc/{self._pid}/status", "rb") as status:
            return bool(int(status.read().partition(b"\nVmHWM:")[2].split()[0]) > self._job["memory_mib"] * 1024)
        return False

    def memory_used(self, pid: int) -> int:
        with suppress(psutil.Error):
            return _memory(psutil.Process(pid), exact=False)
        return 0

    def pause(self) -> None:
        self._paused = psutil.Process().children(recursive=True)
        for process in self._paused:
            with suppress(psutil.Error):
                process.suspend()

    def resume(self) -> None:
        for process in self._paused:
            with suppress(psutil.Error):
                process.resume()

    def kill_all(self) -> None:
        while processes := psutil.Process().children(recursive=True):
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
            with suppress(ChildProcessError):
                os.waitpid(-1, 0)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass

    def close(self) -> None:
        self.kill_all()
        remove_tree(self.root)


def remove_tree(root: str) -> None:
    """Remove a job's folder, however it set the permissions and however deep it nested."""
    with suppress(OSError, RecursionError):
        shutil.rmtree(root)
    pending, moved = [root], 0
    while pending:
        folder = pending.pop()
        with suppress(OSError):
            os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    moved += 1
                    os.chmod(entry.path, 0o700)
                    os.rename(entry.path, flat := f"{root}/{moved}.{os.getpid()}")
                    pending.append(flat)
    shutil.rmtree(root, ignore_errors=True)


def _memory(process: psutil.Process, exact: bool) -> int:
    """The exact figure counts pages shared with forked children once, and is slower."""
    if exact:
        with suppress(psutil.Error):
            full = process.memory_full_info()
            return int(getattr(full, "pss", full.uss))
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _disk(root: str) -> int:
    total, pending = 0, [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        status = entry.stat(follow_symlinks=False)
                        total += max(status.st_blocks * 512, _BLOCK)
                        if stat.S_ISDIR(status.st_mode):
                            pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
    return total


def _unlinked(processes: list[psutil.Process]) -> int:
    """The size of files that are open but have no name, such as temporary ones."""
    sizes = {}
    for process in processes:
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{process.pid}/fd"):
                with suppress(OSError):
                    status = os.stat(f"/proc/{process.pid}/fd/{descriptor}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())

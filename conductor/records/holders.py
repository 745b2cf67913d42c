"""Tells whether the process that holds a run is alive. The system drops a process's lock when it dies."""

from pathlib import Path
from threading import Lock

from filelock import FileLock, Timeout


class Holders:
    def __init__(self, folder: Path, us: str) -> None:
        self._folder = folder
        self._ours = self._lock(us)
        self._one_thread = Lock()

    def show_that_we_live(self) -> None:
        with self._one_thread:
            if not self._ours.is_locked:
                self._folder.mkdir(exist_ok=True, mode=0o700)
                self._ours.acquire()

    def is_alive(self, holder: str) -> bool:
        try:
            with self._one_thread, self._lock(holder).acquire(blocking=False):
                (self._folder / f"{holder}.lock").unlink(missing_ok=True)
                return False
        except Timeout:
            return True

    def close(self) -> None:
        if self._ours.is_locked:
            self._ours.release()
            Path(self._ours.lock_file).unlink(missing_ok=True)

    def _lock(self, holder: str) -> FileLock:
        return FileLock(self._folder / f"{holder}.lock", thread_local=False)

"""The folder in which one process keeps its copies of what is shared. It goes when the process does."""

import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from conductor.records.holders import Holders

_KEPT_SECONDS = 3600


class Cache:
    def __init__(self, home: Path, us: str) -> None:
        self._all = home / "cache" / "shared"
        self.folder = self._all / us
        self._holders = Holders(self._all, us)

    def open(self) -> None:
        self._all.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._holders.show_that_we_live()
        for folder in self._all.glob("*/"):
            if folder != self.folder and not self._holders.is_alive(folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def trim(self, runs: Collection[str], contents: Collection[str]) -> None:
        """Drop the copies that are not recent, but for these."""
        copies = [*self.folder.glob("runs/*/"), *self.folder.glob("contents/??/*"), *self.folder.glob("uploads/*")]
        for path in copies:
            with suppress(OSError):
                if path.name in runs or path.name in contents or path.stat().st_ctime > time.time() - _KEPT_SECONDS:
                    continue
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._holders.close()

"""How far a batch has got: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections import Counter
from typing import Self

from conductor.evals.results import VERDICTS, Row
from conductor.evals.tasks import as_text
from conductor.terminal import progress_console, say

_SECONDS_BETWEEN_LINES = 10
_MOST_ERRORS_SHOWN = 10


class Progress:
    def __init__(self, total: int, done: Counter[str] | None = None) -> None:
        self.verdicts = Counter(done or ())
        self._total = total
        self._said_at = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from rich import progress

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.TextColumn("{task.description}"),
                progress.TimeRemainingColumn(),
                console=progress_console(),
                transient=True,
                speed_estimate_period=600,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task(str(self), total=total, completed=self.verdicts.total())

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *failure: object) -> None:
        if self._bar:
            self._bar.stop()

    def __str__(self) -> str:
        counts = ", ".join(f"{self.verdicts[verdict]:,} {verdict}" for verdict in VERDICTS if self.verdicts[verdict])
        return f"{self.verdicts.total():,} of {self._total:,} done" + (f": {counts}" if counts else "")

    def add(self, row: Row) -> None:
        self.verdicts[row["verdict"]] += 1
        if row["verdict"] == "error" and self.verdicts["error"] <= _MOST_ERRORS_SHOWN:
            say(f"Task {as_text(row.get('id'))[:80]}: {row['detail'][:500]}", "yellow")
        if self._bar:
            self._bar.update(self._task, advance=1, description=str(self))
        elif time.monotonic() - self._said_at > _SECONDS_BETWEEN_LINES:
            self._said_at = time.monotonic()
            say(str(self))

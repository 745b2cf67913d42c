"""The half of the run store that only reads."""

from pathlib import Path

from sqlalchemy import Connection, Select, bindparam, select

from conductor.records import rows
from conductor.records.database import Database, folded
from conductor.records.events import Event, RunFinished, RunStarted
from conductor.records.stored import LAST, Hold, RunSummary, StoredRun, StoreError, UnknownRunError
from conductor.records.tables import orders, runs

_BY_ID = rows.SUMMARIES.where(runs.c.id >= bindparam("start"), runs.c.id < bindparam("end")).limit(2)
_BY_OWNER_AND_ID = _BY_ID.where(runs.c.owner == bindparam("owner"))


class RunReader:
    """Where `owner` is None, every owner's runs are meant."""

    def __init__(self, database: Database, folders: Path) -> None:
        self.database = database
        self.holds: dict[str, Hold] = {}
        """On the runs that this process is working on."""
        self._folders = folders

    def folder(self, run_id: str) -> Path:
        """The run's files and notes. It exists only if there are any."""
        return self._folders / run_id

    def summaries(
        self,
        owner: str | None = None,
        limit: int = 50,
        offset: int = 0,
        search: str | None = None,
        thread: str | None = None,
    ) -> list[RunSummary]:
        """The newest first. Each word of `search` must be in the task or the answer, or begin the id."""
        tests = [
            runs.c[name] == value for name, value in {"owner": owner, "thread": thread}.items() if value is not None
        ]
        if words := folded(search or "").strip():
            tests.append(self.database.matching(words))
        return self._select(rows.SUMMARIES.where(*tests).order_by(runs.c.started.desc()).limit(limit).offset(offset))

    def summary(self, run_id: str, owner: str | None = None) -> RunSummary:
        """`run_id` may be `last`, or the start of an id if no other begins so."""
        found = []
        if run_id == LAST:
            found = self.summaries(owner, limit=1)
        elif run_id.isascii() and run_id.isalnum():
            query = _BY_ID if owner is None else _BY_OWNER_AND_ID
            found = self._select(query, start=run_id, end=f"{run_id}g", owner=owner)
        if len(found) != 1:
            problem = "More than one run begins with" if found else "There is no run"
            raise UnknownRunError(f"{problem} {run_id[:40]!r}. See `conductor runs list`.")
        return found[0]

    def load(self, run_id: str, owner: str | None = None) -> StoredRun:
        summary = self.summary(run_id, owner)
        is_queued = summary.status == "queued"
        with self.database.reading() as connection:  # in this order, as the run may end meanwhile
            order = rows.standing(connection, summary.id)[1] if is_queued else None
            events = rows.all_events(connection, summary.id)
        if not events:
            self.summary(summary.id)  # it may just have been deleted
        requests = [event.request for event in events if isinstance(event, RunStarted)]
        if not (request := order.request if order else requests[-1] if requests else None):
            raise StoreError(f"Can't use the run store {self.database.place}: run {summary.id} has lost its events.")
        has_news = len(events) > (order.after if order else 0)
        run = events[-1].run if has_news and isinstance(events[-1], RunFinished) else None
        return StoredRun(summary=summary, request=request, run=run, events=events)

    def events(self, run_id: str, after: int) -> list[Event]:
        """The next few events past number `after`: at least one, if there is any."""
        with self.database.reading() as connection:
            return rows.next_events(connection, run_id, after)

    def all_events(self, run_id: str, after: int = 0) -> list[Event]:
        with self.database.reading() as connection:
            return rows.all_events(connection, run_id, after)

    def thread_of(self, run_id: str) -> str | None:
        """None if there is no such run."""
        with self.database.reading() as connection:
            return rows.thread_of(connection, run_id)

    def ordered(self) -> list[str]:
        """The runs that a service has promised to carry out, the oldest first."""
        with self.database.reading() as connection:
            return list(connection.scalars(select(runs.c.id).join_from(orders, runs).order_by(runs.c.started)))

    def _is_held(self, connection: Connection, holder: str | None, run_id: str) -> bool:
        """Of our own runs we ask memory, as a full disk may have kept us from writing that one has ended."""
        if holder is None or holder == self.database.us:
            return holder is not None and run_id in self.holds
        return self.database.is_alive(holder, connection)

    def _select(self, query: Select[*tuple[object, ...]], **values: object) -> list[RunSummary]:
        found = []
        with self.database.reading() as connection:
            for row in connection.execute(query, values).mappings().all():
                found.append(summary := RunSummary.model_validate(dict(row)))
                if summary.status == "running" and self._is_held(connection, row["holder"], summary.id):
                    continue
                if row["ordered"]:
                    summary.status = "queued"
                elif summary.status == "running":
                    summary.status = "interrupted"
        return found

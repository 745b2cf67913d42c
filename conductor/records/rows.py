"""How runs, their events and their orders are written and read. Statements are built once, as that takes the time."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Text, bindparam, delete, insert, select, text, update

from conductor.records.database import Database
from conductor.records.events import Event, RunFinished, RunStarted
from conductor.records.run import Request, Run
from conductor.records.stored import Order, RunSummary
from conductor.records.tables import SUMMARY_CHARACTERS, events, orders, runs

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_PAGE_CHARACTERS = 256 * 1024
_PAGE_EVENTS = 64
_RUN = bindparam("run", type_=Text)

SUMMARIES = select(
    *(runs.c[name] for name in RunSummary.model_fields), runs.c.holder, orders.c.run_id.label("ordered")
).outerjoin_from(runs, orders)
_THREAD = select(runs.c.thread).where(runs.c.id == _RUN)
_NEW_RUN, _NEW_ORDER = insert(runs), insert(orders)
_CHANGE = update(runs).where(runs.c.id == _RUN)
_CHANGE_OURS = _CHANGE.where(runs.c.takeover == bindparam("ours"))
_TAKE = _CHANGE.values(takeover=runs.c.takeover + 1)
_HOLDER = select(runs.c.holder).where(runs.c.id == _RUN).with_for_update()
_STANDING = select(runs.c.takeover, orders.c.json, orders.c.job).outerjoin_from(runs, orders).where(runs.c.id == _RUN)
_END_ORDER = delete(orders).where(orders.c.run_id == _RUN)
_EVENTS = select(events.c.json).where(events.c.run_id == _RUN, events.c.seq > bindparam("after")).order_by(events.c.seq)
_PAGE = _EVENTS.limit(_PAGE_EVENTS)
_WRITE_EVENT = text(
    "INSERT INTO events (run_id, seq, json) VALUES (:run, :seq, :json)"
    " ON CONFLICT (run_id, seq) DO UPDATE SET json = excluded.json"
)


def thread_of(connection: Connection, run_id: str) -> str | None:
    """None if there is no such run."""
    thread: str | None = connection.scalar(_THREAD, {"run": run_id})
    return thread


def add_run(database: Database, connection: Connection, request: Request, **columns: Any) -> None:
    thread = (thread_of(connection, request.follows) or request.follows) if request.follows else request.id
    row = request.model_dump(include={"id", "owner", "strategy", "follows"}) | database.searchable(task=request.task)
    connection.execute(_NEW_RUN, row | {"task": _cut(request.task), "thread": thread} | columns)


def change_run(connection: Connection, run_id: str, if_takeover: int | None, **columns: Any) -> bool:
    """Whether there is such a run. Its row is then locked until the transaction ends."""
    if if_takeover is None:
        return bool(connection.execute(_CHANGE, {"run": run_id, **columns}).rowcount)
    return bool(connection.execute(_CHANGE_OURS, {"run": run_id, "ours": if_takeover, **columns}).rowcount)


def lock_run(connection: Connection, run_id: str) -> str | None:
    """Returns its holder."""
    holder: str | None = connection.scalar(_HOLDER, {"run": run_id})
    return holder


def take_run(connection: Connection, run_id: str, holder: str | None) -> None:
    connection.execute(_TAKE, {"run": run_id, "holder": holder})


def standing(connection: Connection, run_id: str) -> tuple[int, Order | None, int | None]:
    """Its takeover number, its order and that order's job."""
    takeover, order, job = connection.execute(_STANDING, {"run": run_id}).first() or (0, None, None)
    return takeover, Order.model_validate_json(order) if order else None, job


def add_order(connection: Connection, run_id: str, order: str, **columns: Any) -> None:
    connection.execute(_NEW_ORDER, {"run_id": run_id, "json": order, **columns})


def end_order(connection: Connection, run_id: str) -> None:
    connection.execute(_END_ORDER, {"run": run_id})


def columns_after(database: Database, written: Sequence[Event]) -> dict[str, Any]:
    """What these events change in their run's row."""
    columns: dict[str, Any] = {}
    for event in written:
        if isinstance(event, RunStarted):
            columns |= {"status": "running", "model": event.model, "answer": None, "evidence": None, "disputed": False}
            columns |= database.searchable(answer=None)
        elif isinstance(event, RunFinished):
            run = event.run
            columns |= {"status": run.status, "answer": _cut(run.answer), "evidence": run.evidence}
            columns |= {"disputed": _is_disputed(run), **database.searchable(answer=run.answer)}
    return columns


def write_events(connection: Connection, written: Sequence[Event]) -> None:
    """Writing them a second time changes nothing."""
    if written:
        connection.execute(_WRITE_EVENT, [{"run": e.run_id, "seq": e.seq, "json": _as_stored(e)} for e in written])


def all_events(connection: Connection, run_id: str, after: int = 0) -> list[Event]:
    return [_EVENT.validate_json(each) for each in connection.scalars(_EVENTS, {"run": run_id, "after": after}).all()]


def next_events(connection: Connection, run_id: str, after: int) -> list[Event]:
    found, size = [], 0
    with connection.execute(_PAGE, {"run": run_id, "after": min(after, 2**31 - 1)}) as page:
        for each in page.scalars():
            found.append(_EVENT.validate_json(each))
            if (size := size + len(each)) >= _PAGE_CHARACTERS:
                break
    return found


def _as_stored(event: Event) -> str:
    if isinstance(event, RunFinished):
        event = event.model_copy(update={"run": event.run.model_copy(update={"stored": True})})
    return event.model_dump_json()


def _is_disputed(run: Run) -> bool:
    if run.status != "answered" or not (votes := run.agreement):
        return False
    return 2 * votes.agreeing <= (votes.attempts if votes.passed is None else votes.passed)


def _cut(text: str | None) -> str | None:
    return text and text[:SUMMARY_CHARACTERS]

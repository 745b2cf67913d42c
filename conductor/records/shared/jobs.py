"""Each order has a job in Procrastinate's queue. The two are written in one transaction, and the order is the truth."""

from dataclasses import dataclass
from functools import cache

from procrastinate import SyncPsycopgConnector
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from sqlalchemy import Connection, text, update

from conductor.records import rows
from conductor.records.shared.postgres import driver_of
from conductor.records.tables import orders

QUEUE, TASK = "conductor", "conductor.run"
_LAST_TURN = 2**31 - 1
_LOAD = text("""
    SELECT count(*) AS orders, count(*) FILTER (WHERE owner = :owner) AS own,
        count(*) FILTER (WHERE holder IS NULL) AS waiting,
        (SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - interval '1 minute') AS workers,
        greatest(0, min(turn) FILTER (WHERE holder IS NULL),
            max(turn::bigint) FILTER (WHERE holder IS NULL AND owner = :owner) + 1) AS turn
    FROM orders, LATERAL (SELECT owner, holder FROM runs WHERE id = run_id OFFSET 0) AS run""")
# A job is also given up if it was handed out long ago and never begun: the reply that held it was lost.
_UNATTENDED = text("""
    SELECT run_id, job FROM orders LEFT JOIN procrastinate_jobs AS jobs ON jobs.id = job
    WHERE jobs.id IS NULL OR jobs.status NOT IN ('todo', 'doing')
        OR (jobs.status = 'doing' AND (SELECT holder IS NULL FROM runs WHERE id = run_id) AND EXISTS (
            SELECT FROM procrastinate_events
            WHERE job_id = job AND type = 'started' AND at < now() - make_interval(secs => :seconds)))
    ORDER BY job""")
_DROP = text("DELETE FROM procrastinate_jobs WHERE id = :job")


@dataclass(frozen=True)
class Load:
    """As one owner's next order finds it."""

    orders: int
    own: int
    waiting: int
    workers: int
    turn: int
    """An owner's waiting orders have rising turns, from the turn that is being served. So the owners take turns."""


def load_for(connection: Connection, owner: str) -> Load:
    return Load(**connection.execute(_LOAD, {"owner": owner}).mappings().one())


def defer(connection: Connection, run_id: str, turn: int) -> dict[str, int]:
    """Returns the order's columns."""
    turn = min(turn, _LAST_TURN)
    job = Job(
        queue=QUEUE, task_name=TASK, task_kwargs={"run_id": run_id}, priority=-turn, lock=None, queueing_lock=None
    )
    return {"job": _manager().defer_job(job, connection=driver_of(connection)).id or 0, "turn": turn}


def unattended(connection: Connection, seconds: float) -> list[tuple[str, int]]:
    """The orders that no job will carry out, each with the job that it had."""
    return [(run_id, job) for run_id, job in connection.execute(_UNATTENDED, {"seconds": seconds})]


def defer_again(connection: Connection, run_id: str, job: int) -> bool:
    """At the head of the queue. It is a new job, as a worker that was only paused will report the old one done."""
    rows.lock_run(connection, run_id)
    if rows.standing(connection, run_id)[2] != job:
        return False
    rows.take_run(connection, run_id, None)
    connection.execute(_DROP, {"job": job})
    connection.execute(update(orders).where(orders.c.run_id == run_id).values(job=defer(connection, run_id, -1)["job"]))
    return True


@cache
def _manager() -> JobManager:
    """It is never opened, as it is always given a connection."""
    return JobManager(SyncPsycopgConnector())

"""The tables of the run store, and how an event is written to them."""

import sqlite3

from conductor.records.events import Event, RunFinished, RunStarted

MIGRATIONS = {
    "runs and events": [
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, owner TEXT NOT NULL, started REAL NOT NULL, task TEXT NOT NULL,
            strategy TEXT NOT NULL, model TEXT NOT NULL, status TEXT NOT NULL, answer TEXT, evidence TEXT,
            holder TEXT)""",
        "CREATE INDEX runs_by_owner ON runs (owner, started)",
        """CREATE TABLE events (
            run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, seq INTEGER NOT NULL, json TEXT NOT NULL,
            PRIMARY KEY (run_id, seq))""",
    ],
    # No table changes, but an earlier release can't read these events, and must say so.
    "attempts and tool calls": [],
    "conversations, diffs and interpreters": [
        "ALTER TABLE runs ADD COLUMN follows TEXT",
        "ALTER TABLE runs ADD COLUMN thread TEXT",
        """UPDATE runs SET follows = (SELECT json_extract(json, '$.request.follows') FROM events
            WHERE run_id = runs.id AND seq = 1 AND json_valid(json))""",
        # It may be only the start of an id.
        """UPDATE runs SET follows = coalesce((SELECT id FROM runs AS earlier
            WHERE earlier.id BETWEEN runs.follows AND runs.follows || 'g' AND earlier.started <= runs.started), follows)
            WHERE follows IS NOT NULL""",
        """UPDATE runs SET thread = (WITH RECURSIVE line (id, depth) AS (VALUES (runs.id, 0) UNION ALL
                SELECT earlier.follows, depth + 1 FROM runs AS earlier JOIN line USING (id)
                WHERE earlier.follows IS NOT NULL AND depth < 10000)
            SELECT id FROM line ORDER BY depth DESC LIMIT 1)""",
        "CREATE INDEX runs_by_thread ON runs (thread)",
        "CREATE INDEX runs_by_start ON runs (started)",
    ],
    # A claim is made before its run's first event, so it can't refer to `runs`. Folders are migrated when first opened.
    "snapshots": [
        """CREATE TABLE claims (
            run_id TEXT NOT NULL, digest BLOB NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (run_id, digest))
            WITHOUT ROWID""",
        "CREATE INDEX claims_by_digest ON claims (digest)",
    ],
    "approvals and traced numbers": [],
}
SUMMARY_CHARACTERS = 300

# A run's row holds only the start of its task and answer. Its events hold the whole.
WHOLE_TASK = f"""CASE WHEN length(task) >= {SUMMARY_CHARACTERS} THEN (SELECT json_extract(json, '$.request.task')
    FROM events WHERE run_id = id AND seq = 1 AND json_valid(json)) ELSE task END"""
WHOLE_ANSWER = f"""CASE WHEN length(answer) >= {SUMMARY_CHARACTERS} THEN (SELECT json_extract(json, '$.run.answer')
    FROM events WHERE run_id = id AND json_valid(json) ORDER BY seq DESC LIMIT 1) ELSE answer END"""
DISPUTED = """coalesce((SELECT 2 * json_extract(votes, '$.agreeing')
        <= coalesce(json_extract(votes, '$.passed'), json_extract(votes, '$.attempts'))
    FROM (SELECT json_extract(json, '$.run.agreement') AS votes
        FROM events WHERE run_id = id AND status = 'answered' AND json_valid(json) ORDER BY seq DESC LIMIT 1)), 0)"""

_START = """INSERT INTO runs (id, owner, started, task, strategy, model, status, holder, follows, thread)
    VALUES (:id, :owner, :started, :task, :strategy, :model, 'running', :holder, :follows,
        coalesce((SELECT thread FROM runs WHERE id = :follows), :follows, :id))
    ON CONFLICT (id) DO UPDATE SET status = 'running', model = excluded.model, answer = NULL, evidence = NULL"""


def write_event(database: sqlite3.Connection, event: Event, holder: str) -> None:
    """Writing a run's events a second time changes nothing."""
    if isinstance(event, RunStarted):
        row = event.request.model_dump(include={"id", "owner", "strategy", "follows"})
        row |= {"task": _cut(event.request.task), "started": event.at, "model": event.model, "holder": holder}
        database.execute(_START, row)
    elif isinstance(event, RunFinished):
        event = event.model_copy(update={"run": event.run.model_copy(update={"stored": True})})
        database.execute(
            "UPDATE runs SET status = ?, answer = ?, evidence = ?, holder = NULL WHERE id = ?",
            (event.run.status, _cut(event.run.answer), event.run.evidence, event.run_id),
        )
    database.execute("REPLACE INTO events VALUES (?, ?, ?)", (event.run_id, event.seq, event.model_dump_json()))


def _cut(text: str | None) -> str | None:
    return text and text[:SUMMARY_CHARACTERS]

"""Each format that the run store's SQLite file has had. `tables.py` describes the latest."""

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
    "orders and takeovers": [
        "ALTER TABLE runs ADD COLUMN takeover INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE runs ADD COLUMN disputed BOOLEAN NOT NULL DEFAULT 0",
        """UPDATE runs SET disputed = coalesce((SELECT 2 * json_extract(votes, '$.agreeing')
                <= coalesce(json_extract(votes, '$.passed'), json_extract(votes, '$.attempts'))
            FROM (SELECT json_extract(json, '$.run.agreement') AS votes
                FROM events WHERE run_id = id AND json_valid(json) ORDER BY seq DESC LIMIT 1)), 0)
            WHERE status = 'answered'""",
        """CREATE TABLE orders (
            run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, json TEXT NOT NULL, job INTEGER, turn INTEGER)
            WITHOUT ROWID""",
    ],
}

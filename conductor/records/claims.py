"""Which runs name which stored content. A run claims it before relying on it, and it goes with its last claim.

Both happen under the database's write lock, so content is never removed between a claim and its use.
"""

import sqlite3
import time
from collections.abc import Collection
from contextlib import suppress

from sandbox.files.contents import INCOMING, Contents

_ABANDONED_SECONDS = 86_400


def claim(database: sqlite3.Connection, run_id: str, digests: Collection[str]) -> None:
    now = int(time.time())
    rows = ((run_id, bytes.fromhex(digest), now) for digest in digests)
    database.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", rows)


def has_claim(database: sqlite3.Connection, run_id: str, digest: str | None = None) -> bool:
    query = "SELECT 1 FROM claims WHERE run_id = ? AND digest = coalesce(?, digest) LIMIT 1"
    return bool(database.execute(query, (run_id, digest and bytes.fromhex(digest))).fetchall())


def release(database: sqlite3.Connection, run_id: str, contents: Contents) -> None:
    only_its = """SELECT digest FROM claims AS its WHERE run_id = ?1
        AND NOT EXISTS (SELECT 1 FROM claims WHERE digest = its.digest AND run_id != ?1)"""
    unused = database.execute(only_its, (run_id,)).fetchall()
    database.execute("DELETE FROM claims WHERE run_id = ?", (run_id,))
    for (digest,) in unused:
        with suppress(OSError):
            contents.place(digest.hex()).unlink()


def abandoned(database: sqlite3.Connection) -> list[str]:
    """Runs that were accepted long ago, and whose process died before they started."""
    query = "SELECT run_id FROM claims WHERE run_id NOT IN (SELECT id FROM runs) GROUP BY run_id HAVING max(at) < ?"
    return [run_id for (run_id,) in database.execute(query, (time.time() - _ABANDONED_SECONDS,))]


def clear_incoming(contents: Contents) -> None:
    """What a killed process left on its way in."""
    for path in contents.folder.glob(f"{INCOMING}/*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()

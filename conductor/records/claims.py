"""Which runs name which stored content. A run claims it before relying on it, and it goes with its last claim.

Both happen under `Database.lock_contents`, so content is never removed between a claim and its use.
"""

import time
from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import Connection, delete, exists, func, select, text

from conductor.records.tables import claims, runs
from sandbox.files.contents import INCOMING, Contents

_ABANDONED_SECONDS = 86_400
_CLAIM = text("INSERT INTO claims (run_id, digest, at) VALUES (:run_id, :digest, :at) ON CONFLICT DO NOTHING")


def claim(connection: Connection, run_id: str, digests: Collection[str]) -> None:
    now = int(time.time())
    connection.execute(_CLAIM, [{"run_id": run_id, "digest": bytes.fromhex(each), "at": now} for each in digests])


def claimed_by(connection: Connection, run_id: str) -> list[str]:
    return [digest.hex() for digest in connection.scalars(select(claims.c.digest).where(claims.c.run_id == run_id))]


def has_claim(connection: Connection, run_id: str, digest: str | None = None) -> bool:
    that_one = [claims.c.digest == bytes.fromhex(digest)] if digest else []
    return bool(connection.scalar(select(exists().where(claims.c.run_id == run_id, *that_one))))


def release(connection: Connection, run_id: str) -> list[str]:
    """Returns the content that no run names any more."""
    other = claims.alias()
    is_shared = exists().where(other.c.digest == claims.c.digest, other.c.run_id != run_id)
    unused = connection.scalars(select(claims.c.digest).where(claims.c.run_id == run_id, ~is_shared)).all()
    connection.execute(delete(claims).where(claims.c.run_id == run_id))
    return [digest.hex() for digest in unused]


def abandoned(connection: Connection) -> list[str]:
    """Runs that were accepted long ago, and whose process died before they were stored."""
    unstored = select(claims.c.run_id).where(~exists().where(runs.c.id == claims.c.run_id)).group_by(claims.c.run_id)
    return list(connection.scalars(unstored.having(func.max(claims.c.at) < time.time() - _ABANDONED_SECONDS)))


def clear_incoming(contents: Contents) -> None:
    """What a killed process left on its way in."""
    for path in contents.folder.glob(f"{INCOMING}/*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()

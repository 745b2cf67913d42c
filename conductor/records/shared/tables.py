"""The tables for what one machine keeps in folders. Only PostgreSQL has them."""

from sqlalchemy import BigInteger, Column, ForeignKey, Identity, Index, LargeBinary, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY

from conductor.records.tables import AnyText, Id, metadata, runs

about = Table(
    "conductor",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
run_files = Table(
    "run_files",
    metadata,
    Column("run_id", Id, ForeignKey(runs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("name", LargeBinary, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("content", LargeBinary, comment="Null for a large file, which is in the file store."),
)
uploads = Table(
    "uploads",
    metadata,
    Column("owner", Id, primary_key=True),
    Column("id", Id, primary_key=True),
    Column("record", Text, nullable=False),
)
notes = Table(
    "notes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("space", LargeBinary, nullable=False, comment="A hash of the owner and the namespace, which may be long."),
    Column("owner", Id, nullable=False),
    Column("namespace", AnyText, nullable=False),
    Column("folded_key", AnyText, nullable=False),
    Column("key", AnyText, nullable=False),
    Column("value", AnyText, nullable=False),
    Column("stored_at", Text, nullable=False),
    Column("terms", ARRAY(Text), nullable=False),
    Index("notes_by_key", "space", "folded_key", unique=True),
    Index("notes_by_age", "space", "id"),
    Index("notes_by_term", "terms", postgresql_using="gin"),
)

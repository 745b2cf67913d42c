"""The run store's tables, in either database."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
)
from sqlalchemy.types import TypeEngine

SUMMARY_CHARACTERS = 300
"""A run's row holds only the start of its task and answer. Its events hold the whole."""


class AnyText(TypeDecorator[str]):
    """What a user or a model wrote. PostgreSQL's own text can't hold a NUL, so there it is kept as bytes."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return dialect.type_descriptor(Text() if dialect.name == "sqlite" else LargeBinary())

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | bytes | None:
        return value if value is None or dialect.name == "sqlite" else value.encode(errors="replace")

    def process_result_value(self, value: str | bytes | None, dialect: Dialect) -> str | None:
        return value.decode() if isinstance(value, bytes) else value


Id = Text().with_variant(Text(collation="C"), "postgresql")  # so that the ids with one start lie together
metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("owner", Id, nullable=False),
    Column("started", Double, nullable=False),
    Column("task", AnyText, nullable=False),
    Column("strategy", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("answer", AnyText),
    Column("evidence", Text),
    Column("holder", Text),
    Column("follows", Id),
    Column("thread", Id),
    Column("takeover", Integer, nullable=False, server_default="0"),
    Column("disputed", Boolean, nullable=False, server_default=false()),
    # Only in PostgreSQL, for searches. SQLite reads the events.
    Column("task_words", AnyText),
    Column("answer_words", AnyText),
    Index("runs_by_owner", "owner", "started"),
    Index("runs_by_thread", "thread"),
    Index("runs_by_start", "started"),
)
events = Table(
    "events",
    metadata,
    Column("run_id", Id, ForeignKey(runs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("json", Text, nullable=False),
)
claims = Table(
    "claims",
    metadata,
    Column("run_id", Id, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Index("claims_by_digest", "digest"),
)
orders = Table(
    "orders",
    metadata,
    Column("run_id", Id, ForeignKey(runs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("json", Text, nullable=False),
    Column("job", BigInteger),
    Column("turn", Integer),
)

"""PostgreSQL as the run store's database. The first process to connect makes the tables."""

import selectors
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, and_, create_engine, event, func, insert, literal, or_, select, text
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.exc import TimeoutError as NoFreeConnectionError

from conductor.errors import InputError
from conductor.records.database import SHORTEST_ID_START, Database, folded
from conductor.records.redaction import is_secret, redact
from conductor.records.shared.tables import about
from conductor.records.shared.urls import passwords_for, shown
from conductor.records.stored import StoreError
from conductor.records.tables import AnyText, metadata, runs

FORMAT = 1
CHANNEL = "conductor"
"""Hears `changed RUN` whenever a run's holder writes its row, which every write of its events does."""
_CONNECTIONS = 8
# A server that has vanished is noticed within seconds.
_UNLESS_GIVEN = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
# A process that is paused within a transaction must not keep its locks.
_SESSION = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '30s'"
_ANNOUNCE_CHANGES = f"""
    CREATE FUNCTION conductor_run_changed() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN PERFORM pg_notify('{CHANNEL}', 'changed ' || OLD.id); RETURN NULL; END $$;
    CREATE TRIGGER changed AFTER UPDATE ON runs FOR EACH ROW WHEN (OLD.takeover = NEW.takeover)
        EXECUTE FUNCTION conductor_run_changed()"""
_IS_CONNECTED = text("SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = :name)")
_LOCK = text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
_SHARE_LOCK = text("SELECT pg_advisory_xact_lock_shared(hashtextextended(:name, 0))")


class Postgres(Database):
    def __init__(self, url: str) -> None:
        super().__init__(shown(url))
        self._passwords = list(filter(is_secret, passwords_for(url)))
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its message quotes the address
            raise InputError("Bad setting: database_url has an unknown option, a space or a stray %.") from None
        options: dict[str, Any] = {**_UNLESS_GIVEN, **given, "client_encoding": "utf8"}
        self.address = make_conninfo(**options | {"application_name": f"conductor {self.us}"})
        """With the password."""
        self._id = ""
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=10,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        event.listen(self._engine, "checkout", _require_open)

    @property
    def id(self) -> str:
        """Made with the tables. The file store keeps this database's content under it."""
        if not self._id:
            with self.reading():
                pass
        return self._id

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                self._id = self._id or self._open_tables(connection)
                yield connection
        except (DBAPIError, psycopg.Error, NoFreeConnectionError, ValidationError) as error:
            raise self.failure(getattr(error, "orig", error)) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.reading() as connection, _transaction(connection):
            yield connection

    def failure(self, error: BaseException) -> StoreError:
        cause = "it holds a damaged record" if isinstance(error, ValidationError) else str(error).partition("\n")[0]
        is_refusal = any(word in cause for word in ("authentication", "password", "denied", "does not exist", "pg_hba"))
        is_down = isinstance(error, psycopg.OperationalError) and not is_refusal
        public = "its database" + (", which refuses it" if is_refusal else ", which is out of reach" if is_down else "")
        return StoreError(redact(f"Can't use the database {self.place}: {cause.rstrip('.')}.", self._passwords), public)

    def is_alive(self, holder: str, connection: Connection) -> bool:
        return bool(connection.scalar(_IS_CONNECTED, {"name": f"conductor {holder}"}))

    def matching(self, words: str) -> ColumnElement[bool]:
        def has(word: str) -> ColumnElement[bool]:
            texts = (runs.c.task_words, runs.c.answer_words)
            may_be_id = len(word) >= SHORTEST_ID_START and word.isascii() and word.isalnum()
            by_id = [runs.c.id.startswith(word)] if may_be_id else []
            return or_(*(func.pg_catalog.position(each, literal(word, AnyText)) > 0 for each in texts), *by_id)

        return and_(*map(has, words.split()))

    def searchable(self, **texts: str | None) -> dict[str, str]:
        return {f"{name}_words": folded(whole or "") for name, whole in texts.items()}

    def lock_contents(self, connection: Connection, to_remove: bool) -> None:
        connection.execute(_LOCK if to_remove else _SHARE_LOCK, {"name": "conductor contents"})
        if to_remove:  # the file store is asked meanwhile
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '25s'")

    def shrink(self, spare_share: float) -> None:
        """PostgreSQL vacuums by itself."""

    def show_that_we_live(self) -> None:
        """Our connections bear our name."""

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self.address, autocommit=True)  # so that a read is one round trip
        connection.execute(_SESSION)
        return connection

    def _open_tables(self, connection: Connection) -> str:
        with _transaction(connection):
            lock(connection, "tables")
            if not connection.scalar(select(func.to_regclass(about.name))):
                _make_tables(connection)
            known = {row.name: row.value for row in connection.execute(select(about))}
        if int(known["format"]) > FORMAT:
            raise StoreError(
                f"Can't use the database {self.place}: its format is version {known['format']} and this release "
                f"reads up to {FORMAT}: upgrade metaconductor."
            )
        return str(known["id"])


def lock(connection: Connection, name: str) -> None:
    """Until the transaction ends, on every machine."""
    connection.execute(_LOCK, {"name": f"conductor {name}"})


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    with connection.begin():
        connection.exec_driver_sql("BEGIN")
        yield


def _make_tables(connection: Connection) -> None:
    from procrastinate.schema import SchemaManager

    metadata.create_all(connection, checkfirst=False)  # another program's table of the same name is an error
    driver_of(connection).execute(_ANNOUNCE_CHANGES.encode())
    if not connection.scalar(select(func.to_regclass("procrastinate_jobs"))):
        driver_of(connection).execute(SchemaManager.get_schema())
    connection.execute(insert(about), [{"name": "format", "value": str(FORMAT)}, {"name": "id", "value": uuid4().hex}])


def _require_open(driver: psycopg.Connection[Any], *pool: object) -> None:
    """An idle connection has something to read only if its server has closed it. That takes no round trip."""
    with selectors.DefaultSelector() as selector:
        selector.register(driver.fileno(), selectors.EVENT_READ)
        if selector.select(0):
            raise DisconnectionError

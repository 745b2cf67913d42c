"""The run store that several machines share. No process keeps anything that matters in its own folder."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from conductor.records import claims, rows
from conductor.records.events import Event
from conductor.records.run_files import SAVED
from conductor.records.shared import jobs
from conductor.records.shared.cache import Cache
from conductor.records.shared.file_store import FileStore
from conductor.records.shared.mirror import Listing, Mirror, SharedContents, content_name, lay_out, listing_of
from conductor.records.shared.notes import SharedNotebook
from conductor.records.shared.postgres import Postgres, lock
from conductor.records.shared.shelf import SharedShelf
from conductor.records.store import RunStore
from conductor.records.stored import Hold, Order, StoredRun, StoreError, TakenOverError
from sandbox import Workspace

_LOCKS = 64


class SharedStore(RunStore):
    is_shared = True
    gathering_seconds = 0.03
    _WRITERS = 4  # so that one run's upload doesn't hold up all the others
    database: Postgres
    contents: SharedContents

    def __init__(self, home: Path, database_url: str, files_url: str | None = None) -> None:
        super().__init__(home, Postgres(database_url))
        self.files = FileStore(files_url or str(self.home / "files"), self.database)
        self._cache = Cache(self.home, self.database.us)
        self._cache.open()
        self._folders = self._cache.folder / "runs"
        self.contents = SharedContents(self._cache.folder / "contents", self.files)
        self._mirrors = WeakKeyDictionary[Hold, Mirror]()
        self._laying_out = [Lock() for _ in range(_LOCKS)]

    def workspace(self, run_id: str, stored: StoredRun | None = None) -> Workspace:
        if run_id not in self.holds:
            self._lay_out(run_id)
        return super().workspace(run_id, stored)

    def notebook(self, owner: str, hold: Hold | None = None) -> SharedNotebook:
        return SharedNotebook(self.database, owner, hold)

    def shelf(self, owner: str) -> SharedShelf:
        return SharedShelf(self.database, self.files, owner, self._cache.folder / "uploads")

    def check(self) -> None:
        super().check()
        self.files.check()

    def restore(self, events: Sequence[Event], hold: Hold | None = None) -> None:
        if not hold:  # with no takeover number to go by, a late write yields to whoever has the run now
            with self.database.reading() as connection:
                if rows.lock_run(connection, events[0].run_id) not in (None, self.database.us):
                    return
        super().restore(events, hold)

    def enqueue(self, order: Order, hold: Hold, admit: Callable[[jobs.Load], None]) -> None:
        """Leave the run to whichever worker is free, unless `admit` raises."""
        with self._writing(hold.run_id, hold) as connection:
            lock(connection, f"orders of {order.request.owner}")
            admit(load := jobs.load_for(connection, order.request.owner))
            self._add_order(connection, order, hold, None, **jobs.defer(connection, hold.run_id, load.turn))
        hold.order, hold.is_lost = order, True

    def requeue(self, seconds: float) -> list[str]:
        """Give a new job to each order that has lost its own. Returns those runs."""
        with self.database.reading() as connection:
            unattended = jobs.unattended(connection, seconds)
        requeued = []
        for run_id, job in unattended:
            with self.database.writing() as connection:
                requeued += [run_id] * jobs.defer_again(connection, run_id, job)
        return requeued

    def save_files(self, hold: Hold) -> None:
        """What has changed since the run's last event, such as its variables, which are saved in the background."""
        with suppress(TakenOverError, OSError):
            if hold.is_marked and self._mirror(hold).changes():
                self.restore([], hold)

    def let_go(self, hold: Hold) -> None:
        """Store nothing more of it, so that another worker goes on from here."""
        self._release(hold)
        hold.lose()

    def trim_cache(self) -> None:
        held = list(self.holds)
        with self.database.reading() as connection:
            in_use = {digest for run_id in held for digest in claims.claimed_by(connection, run_id)}
        self._cache.trim(held, in_use)

    def close(self) -> None:
        super().close()
        self._cache.close()

    def _mirror(self, hold: Hold) -> Mirror:
        return self._mirrors.setdefault(hold, Mirror(self.folder(hold.run_id), self.contents))

    @contextmanager
    def _writing(self, run_id: str, hold: Hold | None) -> Iterator[Connection]:
        if hold and hold.is_lost:
            raise TakenOverError(run_id)
        mirror = self._mirror(hold) if hold else Mirror(self.folder(run_id), self.contents)
        try:
            changes = mirror.changes()
        except OSError as error:
            raise StoreError(f"The files of run {run_id} can't be stored: {error}.") from error
        self.claim_now(run_id, changes.claims)
        places = {content_name(digest): self.contents.place(digest) for digest in changes.contents}
        self.files.put({name: place for name, place in places.items() if place.exists()})
        with self.database.writing() as connection:
            yield connection
            changes.write(connection, run_id)
        mirror.stored(changes)

    def _contents_for(self, run_id: str) -> SharedContents:
        if not (hold := self.holds.get(run_id)):
            return SharedContents(self.contents.folder, self.files)
        mirror = self._mirror(hold)

        def hold_on_to(digests: Collection[str]) -> None:
            # What is in the cache may have been deleted from the file store since.
            mirror.note([digest for digest in digests if self.contents.place(digest).exists()])
            try:
                self.claim_now(run_id, digests)
            except StoreError:  # the run goes on, and its next write tries again
                mirror.note(claims=digests)

        return SharedContents(self.contents.folder, self.files, hold_on_to, mirror.note)

    def is_going(self, connection: Connection, run_id: str, but_for_us: bool = False) -> bool:
        return super().is_going(connection, run_id, but_for_us) or rows.standing(connection, run_id)[1] is not None

    def _take_over(self, hold: Hold) -> None:
        super()._take_over(hold)
        try:
            if self._lay_out(hold.run_id, hold) and hold.job:  # so that no outage of the file store fails the run
                with self.database.reading() as connection:
                    needed = claims.claimed_by(connection, hold.run_id)
                self.contents.fetch(needed)
        except BaseException:
            hold.is_lost = True  # its folder is not whole, and must not be stored
            with suppress(StoreError), self.database.writing() as connection:
                rows.change_run(connection, hold.run_id, hold.takeover, holder=None)
            raise

    def _lay_out(self, run_id: str, hold: Hold | None = None) -> bool:
        """Whether the run has any files."""
        with self._laying_out[hash(run_id) % _LOCKS]:
            if not hold and run_id in self.holds:
                return False
            listing: Listing = {}
            if not (hold and hold.finds_nothing):
                with self.database.reading() as connection:
                    listing = listing_of(connection, run_id)
            if hold or not listing:  # not even an empty folder may be left of an earlier holder
                shutil.rmtree(self.folder(run_id), ignore_errors=True)
            lay_out(listing, self.folder(run_id), self.contents)
            if hold:
                self._mirror(hold).begin_with(listing)
        return bool(listing)

    def _remove_files(self, connection: Connection, run_id: str) -> None:
        super()._remove_files(connection, run_id)
        shutil.rmtree(saved := self.home / "runs" / run_id / SAVED, ignore_errors=True)
        with suppress(OSError):  # they aren't empty in a home that the run was copied from
            saved.parent.rmdir()
            saved.parent.parent.rmdir()

    def _remove_contents(self, digests: Collection[str]) -> None:
        """Our copies stay until the cache is trimmed, as a run that is about to claim one may have just made it."""
        self.files.remove([content_name(digest) for digest in digests])

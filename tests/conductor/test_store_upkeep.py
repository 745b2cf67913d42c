"""Finding, pruning and sharing the store. The runs are written straight into it, in either database."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from conductor.records.events import Notice, RunFinished, RunStarted
from conductor.records.journal import Journal
from conductor.records.run import Agreement, Request, Run
from conductor.records.stored import Hold, Order, StillGoingError, UnknownRunError
from conductor.settings import load_settings


@pytest.fixture
def store(either_database):
    with closing(load_settings().open_store()) as store:
        yield store


only_sqlite = pytest.mark.parametrize("either_database", ["sqlite"], indirect=True)


def begun(task, at=0, **fields):
    request = Request(task=task, strategy="standard", **fields)
    return RunStarted(request=request, model="m", run_id=request.id, seq=1, at=at)


def ended(start, answer="1"):
    return Run(id=start.run_id, task="", strategy="standard", model="m", status="answered", answer=answer)


def put(store, task, at=0, answer="1", **fields):
    start = begun(task, at, **fields)
    store.restore([start, RunFinished(run=ended(start, answer), run_id=start.run_id, seq=2)])
    return start.run_id


def ids(summaries):
    return [summary.id for summary in summaries]


def test_search_reads_the_whole_task_and_answer_as_plain_text(store):
    long = put(store, "pad " * 100 + "Größe of 北京", 1, "pad " * 100 + "FORTY-two")
    short = put(store, '100% "sure"', 2, owner="a")
    for text in ("GRÖSSE", "北京 forty", long[:6]):
        assert ids(store.summaries(search=text)) == [long]
    assert [ids(store.summaries(search=text)) for text in ("%", '"', "_", "sure 北京")] == [[short], [short], [], []]
    assert (ids(store.summaries("b", search="sure")), ids(store.summaries(search=" "))) == ([], [short, long])


def test_last_is_the_owners_newest_run(store):
    with pytest.raises(UnknownRunError):
        store.summary("last")
    mine, theirs = put(store, "a", 1, owner="me"), put(store, "b", 2)
    assert (store.load("last").summary.id, store.summary("last", "me").id) == (theirs, mine)


def test_follow_ups_stay_one_thread_without_their_first_run_and_after_migration(store):
    first = put(store, "a", 1)
    second = put(store, "b", 2, follows=first)
    third = put(store, "c", 3, follows=second)
    put(store, "apart", 4)
    store.delete(first)
    before = store.summaries(thread=first)
    assert [(each.id, each.follows) for each in before] == [(third, second), (second, first)]
    if store.is_shared:
        return
    store.close()
    with closing(sqlite3.connect(store.home / "runs.db")) as database:
        database.executescript(
            "DROP TABLE orders; ALTER TABLE runs DROP COLUMN takeover; ALTER TABLE runs DROP COLUMN disputed;"
            "DROP TABLE claims; DROP INDEX runs_by_thread; DROP INDEX runs_by_start; PRAGMA user_version = 2;"
            "ALTER TABLE runs DROP COLUMN follows; ALTER TABLE runs DROP COLUMN thread"
        )
    assert store.summaries(thread=first) == before


def size(store):
    return sum(file.stat().st_size for file in store.home.glob("runs.db*"))


@pytest.mark.anyio
async def test_pruning_and_deleting_give_the_space_back_and_spare_a_run_that_goes_on(store):
    runs = [put(store, "x" * 200_000, at) for at in range(10)]
    (store.folder(runs[0]) / "files").mkdir(parents=True)
    going = begun("going")
    async with store.claimed(Hold(going.run_id)):
        store.restore([going])
        assert store.prune(started_before=8) == 8
    assert ids(store.summaries()) == [runs[9], runs[8], going.run_id]
    assert not store.folder(runs[0]).exists()
    assert store.is_shared or 400_000 < size(store) < 600_000
    store.delete("last")
    assert size(store) < 400_000


def test_events_come_in_pages(store):
    start = begun("a")
    store.restore([start, *(Notice(message="x" * 200_000, run_id=start.run_id, seq=seq) for seq in (2, 3, 4))])
    assert [[event.seq for event in store.events(start.run_id, after)] for after in (0, 3, 4)] == [[1, 2, 3], [4], []]


@pytest.mark.anyio
@only_sqlite
async def test_a_run_goes_on_and_is_kept_while_another_process_holds_the_lock(store):
    earlier, start, heard = put(store, "earlier"), begun("now", 1), []
    with closing(sqlite3.connect(store.home / "runs.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        async with store.claimed(Hold(start.run_id)):
            journal = Journal(start.run_id, store, [heard.append])
            journal.emit(start)
            finishing = asyncio.create_task(journal.finish(ended(start)))
            assert ids(await asyncio.to_thread(store.summaries)) == [earlier]
            assert (heard, finishing.done()) == ([start], False)
            other.rollback()
            assert (await finishing).stored
    assert store.load("last").events == heard


@pytest.mark.anyio
@pytest.mark.parametrize("room_in_time", [True, False])
@only_sqlite
async def test_a_full_disk_loses_no_event_once_there_is_room(store, room_in_time):
    def allow(pages):
        with store.database.writing() as database:
            database.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    start = begun("x" * 100_000)
    allow(1)
    async with store.claimed(Hold(start.run_id)):
        journal = Journal(start.run_id, store)
        journal.emit(start)
        store.soon(start.run_id, lambda: allow(1000 if room_in_time else 1)).result()
        run = await journal.finish(ended(start, "42"))
    assert (run.answer, run.stored, journal.events[-1].run) == ("42", room_in_time, run)
    if not room_in_time:
        assert "disk is full" in journal.events[-2].message
        allow(1000)
        store.restore(journal.events)
    stored = store.load("last")
    assert (stored.summary.status, stored.run.stored, len(stored.events)) == ("answered", True, len(journal.events))


def test_any_text_is_kept_and_found(store):
    odd = put(store, "a\0b \\u0000 %s :name", answer="c\0d")
    assert (store.load(odd).request.task, store.summary(odd).answer) == ("a\0b \\u0000 %s :name", "c\0d")
    assert ids(store.summaries(search=":name")) == [odd]


def test_an_answer_without_a_majority_is_disputed_also_after_migration(store):
    for at, (agreeing, passed) in enumerate([(1, None), (3, None), (2, 3)]):
        start = begun("a", at)
        run = ended(start).model_copy(update={"agreement": Agreement(attempts=4, agreeing=agreeing, passed=passed)})
        store.restore([start, RunFinished(run=run, run_id=start.run_id, seq=2)])
    if not store.is_shared:
        before = store.summaries()
        store.close()
        with closing(sqlite3.connect(store.home / "runs.db")) as database:
            database.executescript(
                "DROP TABLE orders; ALTER TABLE runs DROP COLUMN takeover; ALTER TABLE runs DROP COLUMN disputed;"
                "PRAGMA user_version = 5"
            )
        assert store.summaries() == before
    assert [each.disputed for each in store.summaries()] == [False, False, True]


@pytest.mark.anyio
async def test_a_queued_run_is_read_found_and_not_pruned(store):
    request = Request(task="pad " * 100 + "needle", strategy="standard")
    async with store.claimed(hold := Hold(request.id)):
        store.place(Order(request=request, at=1), hold)
    assert store.prune(started_before=2) == 0
    assert (ids(store.summaries(search="needle")), store.ordered()) == ([request.id], [request.id])
    stored = store.load(request.id)
    assert (stored.summary.status, stored.request, stored.events) == ("queued", request, [])


@pytest.mark.anyio
async def test_a_run_is_held_by_one_process_until_that_ends(store):
    start = begun("a")
    with closing(load_settings().open_store()) as other:
        async with other.claimed(hold := Hold(start.run_id)):
            other.restore([start], hold)
            assert store.summary("last").status == "running"
            with pytest.raises(StillGoingError):
                store.delete("last")
            with pytest.raises(StillGoingError):
                async with store.claimed(Hold(start.run_id)):
                    pass
    assert store.summary("last").status == "interrupted"
    store.delete("last")
    assert store.summaries() == []

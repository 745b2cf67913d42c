"""Copies a SQLite home into the shared store: runs, their files, notes and uploads, of every owner.

Each run is copied whole or not at all, and what is there already stays. So a copy that was cut short is run again.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import insert, select

from conductor.errors import InputError
from conductor.records import claims, rows
from conductor.records.shared import jobs
from conductor.records.shared.mirror import Mirror, content_name
from conductor.records.shared.store import SharedStore
from conductor.records.shelf import FolderShelf
from conductor.records.store import RunStore
from conductor.records.stored import StoredRun
from conductor.records.tables import events, runs
from experts.memory.notes import Note, Notes
from experts.memory.store import FILE_NAME, FileNotebook


def copy_home(source: RunStore, target: SharedStore, warn: Callable[[str], None]) -> Counter[str]:
    """Returns how many it copied of each kind."""
    homes = {"": source.home} | {folder.name: folder for folder in sorted(source.home.glob("owners/*/"))}
    has_runs = (source.home / "runs.db").exists()
    if not (has_runs or any((home / name).exists() for home in homes.values() for name in (FILE_NAME, "uploads"))):
        raise InputError(f"There is nothing to copy: {source.home} holds no runs, notes or uploads.")
    target.check()
    copied = Counter[str]()
    summaries = source.summaries(limit=2**62)[::-1] if has_runs else []
    with source.database.reading() as connection:
        if going := [each.id for each in summaries if source.is_going(connection, each.id)]:
            raise InputError(f"Run {going[0]} is still going on. Stop what uses {source.home}, and copy again.")
    for summary in summaries:
        if not target.thread_of(summary.id):
            _copy_run(source.load(summary.id), source, target, warn)
            copied["runs"] += 1
    for owner, home in homes.items():
        copied["notes"] += _copy_notes(home, owner, target) if (home / FILE_NAME).exists() else 0
        copied["uploads"] += _copy_uploads(FolderShelf(home / "uploads"), owner, target)
    return copied


def _copy_run(stored: StoredRun, source: RunStore, target: SharedStore, warn: Callable[[str], None]) -> None:
    run_id = stored.summary.id
    try:
        source.workspace(run_id, stored)  # brings an old folder up to date
    except (OSError, InputError) as error:
        warn(f"Run {run_id} is copied as it is, though its files can't be read. {error}")
    changes = Mirror(source.folder(run_id), target.contents).changes()
    with source.database.reading() as connection:
        own = claims.claimed_by(connection, run_id)
        columns = [column for column in runs.c if not column.name.endswith("_words")]
        row = dict(connection.execute(select(*columns).where(runs.c.id == run_id)).mappings().one())
        written = [
            dict(each) for each in connection.execute(select(events).where(events.c.run_id == run_id)).mappings()
        ]
        order = rows.standing(connection, run_id)[1]
    whole = [digest for digest in own if source.contents.has(digest)]
    if lost := len(own) - len(whole):
        warn(f"Run {run_id} is copied without {lost:,} of its files' versions, which are missing or damaged.")
    target.claim_now(run_id, {*own, *changes.claims})
    places = {digest: source.contents.place(digest) for digest in whole}
    places |= {digest: target.contents.place(digest) for digest in changes.contents}
    target.files.put({content_name(digest): place for digest, place in places.items()})
    words = target.database.searchable(task=stored.request.task, answer=stored.run.answer if stored.run else None)
    with target.database.writing() as connection:
        # It counts as a takeover, or a worker would take a run that was interrupted for one that has not begun.
        connection.execute(insert(runs), row | words | {"holder": None, "takeover": row["takeover"] + 1})
        if written:
            connection.execute(insert(events), written)
        changes.write(connection, run_id)
        if order:
            rows.add_order(connection, run_id, order.model_dump_json(), **jobs.defer(connection, run_id, 0))


def _copy_notes(home: Path, owner: str, target: SharedStore) -> int:
    def add_new(theirs: list[Note], ours: Notes) -> int:
        new = [note for note in theirs if not ours.recall(note.key)]
        for note in new:
            ours.add(note)
        return len(new)

    def read(notes: Notes) -> list[Note]:
        return list(notes)

    source, shared = FileNotebook(home), target.notebook(owner)
    return sum(
        shared.use(name, partial(add_new, source.use(name, read, write=False)), write=True)
        for name in source.namespaces()
    )


def _copy_uploads(source: FolderShelf, owner: str, target: SharedStore) -> int:
    shelf = target.shelf(owner)
    new = [path for path in sorted(source.folder.glob("*/record.json")) if not shelf.records(path.parent.name)]
    for path in new:
        shelf.put(path.parent.name, path.read_text(encoding="utf-8"), source.content(path.parent.name).read_bytes())
    return len(new)

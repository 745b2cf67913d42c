import pytest

from conductor import Conductor
from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import load_settings
from experts.testing import ScriptedModel
from tests.conductor.helpers import Solved
from tests.endpoint import call, final


def following(first, *replies, options=(), **settings):
    return Solved(*replies, task="NEXT", options={"follows": first.run.id, **dict(options)}, **settings)


def request_of(solved):
    return solved.of("run_started")[0].request


@pytest.fixture
def only_seven(tmp_path):
    (tmp_path / "check.py").write_text("def check(answer):\n    assert answer == '7', 'NOT SEVEN'\n    return True\n")
    return tmp_path / "check.py"


def test_it_is_told_the_code_that_worked_and_the_files_and_lists_only_its_own():
    write = "open('a.txt', 'w').write('1'); open('b.txt', 'w').write('1'); print(6 * 7)"
    first = Solved(call("Python", "print(BROKEN)"), call("Python", write), final("42"))
    change = "open('b.txt', 'w').write('22'); open('c.txt', 'w').write('3')"
    second = following(first, call("Python", change), final("done"))
    assert write in second.told(0)
    assert "Files written: a.txt, b.txt" in second.told(0)
    assert "BROKEN" not in second.told(0)
    assert second.run.files == ["b.txt", "c.txt"]
    assert following(second, final("yes")).run.files == []
    read = following(first, call("Python", "print(open('b.txt').read())"), final("<<output>>"))
    assert read.run.answer == "1"


def test_it_knows_of_a_refuted_answer_and_keeps_the_check(only_seven):
    first = Solved(final("6"), options={"check": only_seven}, max_rounds=1)
    second = following(first, final("7"))
    assert "the check rejected: 6" in second.told(0)
    assert "NOT SEVEN" in second.told(0)
    assert second.run.evidence == "checked"
    assert following(second, final("8"), options={"check": ""}).run.evidence == "claimed"


def test_it_keeps_the_options_that_are_not_named_again():
    first = Solved(final("1"), strategy="cot", instructions="In French.", max_rounds=3, max_tokens=9000)
    kept = request_of(following(first, final("2"), max_rounds=5))
    assert (kept.strategy, kept.instructions) == ("cot", "In French.")
    assert (kept.budget.max_rounds, kept.budget.max_tokens) == (5, 9000)
    assert following(first, final("2"), strategy="standard").run.strategy == "standard"
    assert following(first, final("2"), options={"strategy": "standard"}).run.strategy == "standard"


def test_a_file_that_is_attached_again_replaces_the_earlier_and_one_that_is_gone_is_named(tmp_path):
    for name, text in {"old/a.txt": "OLD", "new/a.txt": "NEW", "gone.txt": "GONE"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    first = Solved(final("1"), options={"files": [tmp_path / "old/a.txt", tmp_path / "gone.txt"]})
    (tmp_path / "gone.txt").unlink()
    second = following(first, final("2"), options={"files": [tmp_path / "new/a.txt"]})
    assert ["| NEW" in second.told(0), "| OLD" in second.told(0), "| GONE" in second.told(0)] == [True, False, False]
    assert f"no longer there: {tmp_path / 'gone.txt'}" in second.of("notice")[0].message


def test_a_long_conversation_leaves_room_for_the_task():
    with Conductor(ScriptedModel(*[final("x" * 900)] * 9), strategy="standard", context_tokens=1000) as conductor:
        run = conductor.solve("FIRST")
        for _ in range(8):
            started, *_, finished = conductor.stream("NEXT", follows=run.id)
            run = finished.run
    assert "FIRST" in started.request.background
    assert len(started.request.background) < 2000


@pytest.mark.anyio
async def test_an_upload_is_stored_once_and_outlives_the_run_that_it_came_with(home):
    read = call("Python", "print(open('data/n.txt').read())"), final("<<output>>")
    settings = load_settings(sandbox="local", self_check=False, pool_size=0)
    async with Engine(settings, model=ScriptedModel(final("1"), final("2"), *read)) as engine:
        first = Request(task="FIRST")
        uploads = engine.store.folder(first.id) / f"given-{first.id}" / "files" / "data"
        uploads.mkdir(parents=True)
        (uploads / "n.txt").write_text("41")
        await engine.solve(first.model_copy(update={"files": [uploads]}))
        second = await engine.solve(Request(task="SECOND", follows=first.id))
        engine.store.delete(first.id)
        third = await engine.solve(Request(task="THIRD", follows=second.id))
        assert third.answer == "41"
        assert [path.is_file() and path.read_bytes() for path in home.rglob("*")].count(b"41") == 1
        engine.store.delete(second.id)
        assert (await engine.rerun(third.id))[0]

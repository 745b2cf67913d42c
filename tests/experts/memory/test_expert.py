import asyncio
from types import SimpleNamespace

import pytest

from experts import ExpertError
from experts.memory import Memory
from experts.memory.store import FileNotes, open_notes

pytestmark = pytest.mark.anyio


@pytest.fixture
def ask(tmp_path):
    def consult(instruction, run="run", namespace=None):
        context = SimpleNamespace(run_folder=tmp_path / run, home=tmp_path / "home", namespace=namespace)
        return Memory().consult(instruction, context)

    return consult


async def test_each_command(ask):
    assert (await ask("list")).text == "There are no notes."
    assert (await ask("store a = 1\nstore a = 2\nstore plan:\nfactor\ncheck\nremember that 7 is prime")).text == (
        'Stored "a".\nReplaced "a".\nStored "plan" (2 lines).\nStored "note 3".'
    )
    recalled = await ask("recall the plan")
    assert (recalled.text, recalled.value, recalled.code) == ("plan = factor\ncheck", "factor\ncheck", None)
    assert (await ask("search primes")).text == "- note 3 = 7 is prime"
    assert (await ask("forget a; list")).text == 'Forgot "a".\n- plan = factor\n  check\n- note 3 = 7 is prime'


async def test_a_missing_key_fails_and_shows_the_closest(ask):
    await ask("store best move = Qh5")
    for verb in ("recall", "forget"):
        output = await ask(f"{verb} move")
        assert (output.ok, output.text) == (False, 'No note has the key "move". The closest:\n- best move = Qh5')


async def test_notes_belong_to_the_run_unless_a_namespace_is_named(ask, tmp_path):
    await ask("store k = passing")
    assert not (tmp_path / "home").exists()
    assert (tmp_path / "run" / "memory.db").stat().st_mode & 0o077 == 0
    await ask("store k = lasting", namespace="work")
    assert (await ask("recall k")).value == "passing"
    assert not (await ask("recall k", run="later")).ok
    assert (await ask("recall k", run="later", namespace="work")).value == "lasting"
    assert not (await ask("recall k", namespace="play")).ok


@pytest.mark.parametrize(
    "second", [f"store b = {'x' * 100_001}", f"store {'k' * 201} = 1", f"search {'x' * 501}", "list\ndance"], ids=len
)
async def test_a_refused_instruction_changes_nothing(ask, second):
    with pytest.raises(ExpertError, match=r"othing was (changed|done)"):
        await ask(f"store a = 1\n{second}")
    assert (await ask("list")).text == "There are no notes."


async def test_listings_are_short_and_recall_is_whole(ask):
    value = "word " * 19_999 + "end\0!"
    await ask("\n".join(f"store k{number} = v" for number in range(60)) + f"\nstore long = {value}")
    listing = (await ask("list")).text
    assert len(listing) < 1000
    assert listing.endswith("[11 older notes left out: search finds them]")
    assert len((await ask("search word")).text) < 1000
    assert (await ask("recall long")).value == value


async def test_another_writer_blocks_neither_the_loop_nor_reading(ask, tmp_path):
    await ask("store a = 1")
    with open_notes(tmp_path / "run") as database, FileNotes(database, "").transaction():
        waiting = asyncio.create_task(ask("store b = 2"))
        assert (await ask("recall a")).value == "1"
        assert not waiting.done()
    assert (await waiting).ok

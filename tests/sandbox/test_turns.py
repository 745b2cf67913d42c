"""Fair turns."""

import asyncio

import pytest

from sandbox.turns import Turns, caller

pytestmark = pytest.mark.anyio


async def test_a_freed_place_goes_to_whoever_holds_fewest_and_cancelling_loses_none():
    turns, began, go_on = Turns(2), [], asyncio.Event()

    async def work(name):
        caller.set(name[0])
        async with turns.take():
            began.append(name)
            await go_on.wait()

    tasks = {name: asyncio.create_task(work(name)) for name in ("a1", "a2", "a3", "a4", "c1", "b1")}
    await asyncio.sleep(0)
    for name in ("c1", "a1"):
        tasks[name].cancel()
        await asyncio.wait([tasks[name]])
    go_on.set()
    await asyncio.wait(tasks.values())
    assert began == ["a1", "a2", "b1", "a3", "a4"]
    async with asyncio.timeout(60), turns.take(), turns.take():
        pass

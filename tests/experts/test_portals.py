import asyncio
import threading
from contextlib import closing

import pytest

from experts.portals import LoopThread

pytestmark = pytest.mark.anyio


async def test_a_cancelled_call_finishes_its_clean_up_before_the_loop_ends():
    began, done = threading.Event(), []

    async def work():
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            for _ in range(20):
                await asyncio.sleep(0.001)
            done.append("clean-up")

    async def last():
        done.append("last")

    thread = LoopThread("test")
    call = asyncio.create_task(thread.acall(work))
    await asyncio.to_thread(began.wait)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    thread.close(last)
    assert done == ["clean-up", "last"]


async def test_closing_cancels_whoever_waits():
    began = threading.Event()

    async def work():
        began.set()
        await asyncio.Event().wait()

    thread = LoopThread("test")
    call = asyncio.create_task(thread.acall(work))
    await asyncio.to_thread(began.wait)
    thread.close()
    with pytest.raises(asyncio.CancelledError):
        await call


def test_a_call_can_call_into_its_own_loop():
    async def name():
        return threading.current_thread().name

    with closing(LoopThread("test")) as thread:
        assert thread.call(lambda: thread.acall(name)) == "test"

"""Servers that make a chat fit by dropping its oldest messages, as Ollama 0.24 does."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from conductor import Conductor
from experts import expert
from experts.models import Completion
from tests.conductor.helpers import Solved
from tests.endpoint import call, completion, final

pytestmark = pytest.mark.anyio
WINDOW = 2000
TASK = "What is on the pages?"


@expert("Reader")
def read(instruction):
    return f"Page {instruction}. " + "word " * 400


class SmallServer:
    """Its model reads six pages, and then answers whether it still has the task."""

    def __init__(self, is_ollama, reply_tokens=10):
        self.app, self.pages = web.Application(), 0
        self._reply_tokens = reply_tokens
        self._fingerprint = "fp_ollama" if is_ollama else None
        self.app.router.add_post("/v1/chat/completions", self._complete)
        if is_ollama:
            self.app.router.add_post("/api/chat", self._chat)
            self.app.router.add_get("/api/ps", self._loaded)

    async def _loaded(self, request):
        return web.json_response({"models": [{"name": "m:latest", "context_length": WINDOW}]})

    async def _chat(self, request):
        body = await request.json()
        if body["truncate"] is False and tokens(body["messages"]) > WINDOW:
            return web.json_response({"error": "the input length exceeds the context length"}, status=400)
        return web.json_response({"done": True})

    async def _complete(self, request):
        messages = (await request.json())["messages"]
        while tokens(messages) > WINDOW and len(messages) > 2:
            del messages[1]
        has_task = any(TASK in message["content"] for message in messages)
        self.pages += 1
        text = final("lost") if not has_task else final("kept") if self.pages > 6 else call("Reader", self.pages)
        usage = {"prompt_tokens": min(tokens(messages), WINDOW), "completion_tokens": self._reply_tokens}
        return web.json_response(completion(text, usage=usage, system_fingerprint=self._fingerprint).body)


def tokens(messages):
    return sum(len(message["content"]) // 4 for message in messages)


async def solve(small, task=TASK):
    def events(url):
        with Conductor("m", base_url=url, experts=[read], allowed_experts=[], self_check=False) as conductor:
            return list(conductor.stream(task))

    async with Server(small.app) as server:
        return await asyncio.to_thread(events, f"http://127.0.0.1:{server.port}/v1")


@pytest.mark.parametrize("is_ollama", [True, False])
async def test_the_history_gives_way_and_the_task_is_kept(is_ollama):
    events = await solve(SmallServer(is_ollama))
    assert events[-1].run.answer == "kept"
    assert any("history was shortened" in event.message for event in events if event.type == "notice")


@pytest.mark.parametrize(("task", "reply_tokens"), [(TASK + " word" * 2000, 0), (TASK, WINDOW)], ids=["task", "reply"])
async def test_what_cannot_fit_ends_the_run_with_the_fix(task, reply_tokens):
    run = (await solve(SmallServer(True, reply_tokens), task))[-1].run
    assert (run.ok, run.answer) == (False, None)
    assert "2,000 tokens" in run.reason and "OLLAMA_CONTEXT_LENGTH" in run.reason


@pytest.mark.parametrize("counts", [[(1000, 0)] * 2, [(1000, 0), (100, 0)], [(1000, 0), (600, 900)]])
def test_a_count_that_is_fixed_or_leaves_out_the_cache_is_no_loss(counts):
    texts = call("Reader", 1), final("kept")
    replies = [Completion(text, False, read, 9, cached) for text, (read, cached) in zip(texts, counts, strict=True)]
    assert Solved(*replies, experts=[read], allowed_experts=[]).run.answer == "kept"

"""The real server on loopback, in the test's own event loop or as a process, with real clients."""

import asyncio
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import openai

from conductor.engine import Engine
from conductor.server.config import service_settings
from conductor.server.serving import listening
from conductor.server.work.service import Service
from conductor.settings import Settings
from experts.models import Completion
from experts.testing import ScriptedModel
from tests.endpoint import call, final

ALICE, BOB = "alice-0123456789abcdef", "bob-0123456789abcdef"
PATIENCE = 120
PAUSE = object()


def reply_to(task, output):
    """The script that most tests share. A task is its own plan: `Expert: instruction`, or else its own answer."""
    expert, colon, instruction = task.partition(": ")
    if not (colon and expert.isalpha()):
        return final(task)
    if output:
        return final(output)
    return call(expert, f"```python\n{instruction}\n```" if expert == "Python" else instruction)


def follow_the_plan(contents):
    """`contents` are the texts of the messages that the model was sent."""
    if not re.search("consult an expert|Final answer:", contents[0]):
        return f"echo: {contents[-1]}"
    asked = re.sub(r"\AThese files are in .*?\n\n", "", contents[1], flags=re.S)
    task = asked.rpartition("The task now:\n")[2].partition("\n\n")[0].strip()
    if "consult an expert" not in contents[0]:  # an attempt by reasoning alone
        return final(task)
    output = (
        re.search(r'output[^\n]*:\n"""\n(.*?)\n(?:Files written|""")', contents[-1], re.S) if contents[2:] else None
    )
    return reply_to(task, output and output[1].rpartition("Result: ")[2])


class Planner:
    """Follows the plan, and counts 10 + 5 tokens a call. A task that says `hold` waits until it is released."""

    name = "planner"
    guided = False

    def __init__(self):
        self.requests = []
        self.release = asyncio.Event()
        self.holding = 0
        self.cancelled = 0

    async def generate(self, query, on_text=None):
        self.requests.append((messages := query.messages, query.max_tokens))
        if any(message.role == "user" and "hold" in message.content for message in messages[:2]):
            self.holding += 1
            try:
                await self.release.wait()
            except asyncio.CancelledError:
                self.cancelled += 1
                raise
        text = follow_the_plan([message.content for message in messages])
        if on_text and text:
            on_text(text)
        return Completion(text, prompt_tokens=10, completion_tokens=5)

    async def aclose(self):
        pass


class Writer(Planner):
    """Streams these pieces in every call. At `PAUSE` it waits until it is released."""

    def __init__(self, *pieces):
        super().__init__()
        self.pieces = pieces

    async def generate(self, query, on_text=None):
        for piece in self.pieces:
            if piece is PAUSE:
                self.holding += 1
                await self.release.wait()
            elif on_text:
                on_text(piece)
        return Completion("".join(piece for piece in self.pieces if piece is not PAUSE))


def disagreeing():
    """A model that never gives the same answer twice."""
    numbers = itertools.count(11)
    return ScriptedModel(lambda messages: f"I count {(number := next(numbers))} of them.\n{final(number)}")


@dataclass
class Served:
    url: str
    service: Service
    model: Planner
    http: httpx2.AsyncClient

    def openai(self, key="none"):
        return openai.AsyncOpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0, http_client=self.http)

    async def start(self, task, key=None, **fields):
        response = await self.http.post("/v1/runs", json={"task": task, **fields}, headers=bearer(key))
        assert response.status_code == 202, response.text
        return response.json()

    async def solve(self, task, key=None, **fields):
        response = await self.http.post("/v1/runs?wait=true", json={"task": task, **fields}, headers=bearer(key))
        assert response.status_code == 200, response.text
        return response.json()

    async def get(self, path, key=None):
        return (await self.http.get(path, headers=bearer(key))).json()

    async def idle(self):
        await until(lambda: self.service.admission.running == 0)


@asynccontextmanager
async def serving(model=None, experts=(), service=None, **settings):
    """With a `base_url`, the model is the one there."""
    defaults = {"sandbox": "local", "pool_size": 0, "self_check": False, "model": "planner", "retries": 0}
    settings = Settings(**defaults | settings, service=service or {})
    model = None if settings.base_url else model or Planner()
    async with Engine(settings, model=model, experts=experts) as engine:
        served = Service(engine, service_settings(settings, port=0))
        async with listening(served) as url, httpx2.AsyncClient(base_url=url, timeout=PATIENCE) as http:
            yield Served(url, served, model, http)


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def user(content):
    return [{"role": "user", "content": content}]


def events_in(text):
    return [json.loads(line.removeprefix("data: ")) for line in text.split("\n") if line.startswith("data: {")]


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)


@dataclass
class Process:
    url: str
    popen: subprocess.Popen
    log: Path

    def wait_for(self, pattern):
        deadline = time.monotonic() + 5 * PATIENCE
        while not (found := re.search(pattern, self.log.read_text())):
            assert self.popen.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)
        return found


@contextmanager
def server_process(base_url, *flags, **environment):
    command = [sys.executable, "-m", "conductor", "serve", "--port", "0", "--no-self-check"]
    command += ["--model", "scripted", "--base-url", base_url, *flags]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        popen = subprocess.Popen(command, stderr=log, cwd=folder, env={**os.environ, **environment})
        process = Process("", popen, Path(log.name))
        try:
            process.url = process.wait_for(r"Serving at (\S+)")[1]
            yield process
        finally:
            popen.send_signal(signal.SIGINT)
            try:
                popen.wait(PATIENCE)
            finally:
                popen.kill()

"""MCP, through the SDK's real client."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from experts import expert
from tests.conductor.server.harness import ALICE, BOB, PATIENCE, bearer, disagreeing, follow_the_plan, serving, until
from tests.endpoint import Endpoint

pytestmark = pytest.mark.anyio
both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])


@asynccontextmanager
async def connected(served, key=None, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=bearer(key), timeout=PATIENCE) as http,
        Client(streamable_http_client(f"{served.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@expert("Solve")
def shout(instruction: str) -> str:
    """Shouts."""
    return instruction.upper()


@both_protocols
async def test_each_expert_is_a_tool_and_solve_reports_progress_and_evidence(mode):
    said = []

    async def on_progress(progress, total, message):
        said.append(message)

    async with serving(experts=[shout]) as served, connected(served, mode=mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"solve", "get_run", "cancel_run", "calculator", "python", "memory", "solve_2"} <= names
        assert (await client.call_tool("solve_2", {"instruction": "hi"})).content[0].text == "HI"
        arguments = {"task": "Calculator: 2^10", "wait_seconds": PATIENCE}
        result = await client.call_tool("solve", arguments, progress_callback=on_progress)
    assert not result.is_error and result.structured_content["answer"] == "1024"
    assert "Evidence: computed" in result.content[0].text and "2^10" in result.content[0].text
    assert "To Expert Calculator" in said


async def test_a_typed_expert_has_the_same_schema_over_rest_and_mcp():
    @expert("Convert")
    def convert(amount: float, currency: str) -> dict:
        """Doubles money."""
        return {"amount": amount * 2, "currency": currency}

    arguments, output = {"amount": "2", "currency": "EUR"}, '{"amount": 4.0, "currency": "EUR"}'
    async with serving(experts=[convert]) as served, connected(served) as client:
        listed = {each["name"]: each["parameters"] for each in await served.get("/v1/experts")}
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert listed["Convert"] == tools["convert"] and tools["convert"]["required"] == ["amount", "currency"]
        assert listed["Calculator"] is None and tools["calculator"]["required"] == ["instruction"]
        assert (await client.call_tool("convert", arguments)).content[0].text == output
        assert (await served.http.post("/v1/experts/Convert", json={"arguments": arguments})).json()["output"] == output
        bad = await client.call_tool("convert", {"amount": "two", "currency": "EUR"})
        assert bad.is_error and "amount" in bad.content[0].text
        assert (await served.http.post("/v1/experts/Convert", json={})).status_code == 400


async def test_solve_gives_the_explanation_and_warns_of_disagreement():
    async with serving(disagreeing()) as served, connected(served) as client:
        result = await client.call_tool("solve", {"task": "How many?", "attempts": 3, "wait_seconds": PATIENCE})
    run, text = result.structured_content, result.content[0].text
    assert text.startswith(f"{run['answer']}\n\nExplanation:\n```\nI count {run['answer']} of them.")
    assert "Warning: only 1 of 3" in text and len(run["agreement"]["rivals"]) == 2
    assert "Attempt 3 answered (claimed):\n```\n13" in text


async def test_a_long_solve_is_started_polled_and_cancelled_by_its_key_alone():
    async with (
        serving(service={"api_keys": [ALICE, BOB]}) as served,
        connected(served, ALICE) as alice,
        connected(served, BOB) as bob,
    ):
        runs = [await alice.call_tool("solve", {"task": "hold", "wait_seconds": 0}) for _ in range(2)]
        assert "get_run" in runs[0].content[0].text and not runs[0].is_error
        assert "get_run" in runs[0].structured_content["hint"] and runs[0].structured_content["ok"] is None
        first, second = ({"run_id": run.structured_content["id"]} for run in runs)
        assert (await bob.call_tool("get_run", first)).is_error and (await bob.call_tool("cancel_run", first)).is_error
        await until(lambda: served.model.holding == 2)
        assert (await alice.call_tool("get_run", first | {"wait_seconds": 0})).structured_content["status"] == "running"
        assert (await alice.call_tool("cancel_run", first)).structured_content["status"] == "cancelled"
        served.model.release.set()
        assert (await alice.call_tool("get_run", second)).structured_content["answer"] == "hold"


@both_protocols
async def test_progress_goes_on_while_nothing_happens_and_giving_up_cancels_the_run(mode):
    said = []

    async def on_progress(progress, total, message):
        said.append(message)

    async with serving(service={"keep_alive_seconds": 0.02}) as served:
        async with connected(served, mode=mode) as client:
            arguments = {"task": "hold", "wait_seconds": 3600}
            solving = asyncio.create_task(client.call_tool("solve", arguments, progress_callback=on_progress))
            await until(lambda: served.model.holding and said[-2:] == ["Still working"] * 2)
            solving.cancel()
            await asyncio.wait([solving])
        await until(lambda: served.model.cancelled)


async def test_files_go_in_and_come_out_and_failures_are_tool_errors():
    code = "open('a.png', 'wb').write(b'\\x89PNG'); open('b.txt', 'w').write(open('in.txt').read()); print('done')"
    async with serving() as served, connected(served) as client:
        result = await client.call_tool("python", {"instruction": code, "files": [{"name": "in.txt", "text": "é"}]})
        text, image, file = result.content
        assert text.text.startswith("done") and (image.mime_type, file.resource.text) == ("image/png", "é")
        for tool, arguments, cause in [
            ("calculator", {"instruction": "1/0"}, "zero"),
            ("solve", {}, "task"),
            ("solve", {"task": "1", "max_rounds": 99}, "at most 15"),
            ("solve", {"task": "1", "attempts": 6}, "at most 5"),
            ("nothing", {}, "no tool"),
        ]:
            failed = await client.call_tool(tool, arguments)
            assert failed.is_error and cause in failed.content[0].text


async def test_the_command_speaks_mcp_over_stdio_and_remembers_between_calls(tmp_path):
    with Endpoint(lambda body: follow_the_plan([each["content"] for each in body["messages"]])) as endpoint:
        flags = ["--sandbox", "local", "--model", "scripted", "--base-url", endpoint.url]
        environment = {**os.environ, "CONDUCTOR_POOL_SIZE": "0"}
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "conductor", "mcp", *flags], env=environment, cwd=tmp_path
        )
        async with Client(command) as client:
            await client.call_tool("memory", {"instruction": "store n = 6"})
            assert (await client.call_tool("memory", {"instruction": "recall n"})).content[0].text == "n = 6"
            result = await client.call_tool("solve", {"task": "Calculator: 6 * 7", "wait_seconds": PATIENCE})
    assert result.structured_content["answer"] == "42"


async def test_execute_takes_a_language_here_and_over_http():
    program = {"code": "echo $((6 * 7))", "language": "bash"}
    async with serving() as served, connected(served) as client:
        assert (await client.call_tool("execute", program)).structured_content["stdout"] == "42\n"
        assert (await served.http.post("/v1/execute", json=program)).json()["stdout"] == "42\n"
        unknown = await served.http.post("/v1/execute", json=program | {"language": "cobol"})
    assert unknown.status_code in (400, 422) and "javascript" in unknown.text

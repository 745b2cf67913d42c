import asyncio
import socket
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import psutil
import pytest
from pydantic import ValidationError

from conductor import Conductor
from experts import ExpertError
from experts.mcp.server import McpServer
from experts.mcp.tools import McpConnection
from experts.registry import Entry
from experts.testing import ScriptedModel, aconsult
from tests.endpoint import call, final

pytest.importorskip("mcp", reason="needs the mcp extra")
pytestmark = pytest.mark.anyio

SERVER = str(Path(__file__).with_name("tool_server.py"))


def connection(*args, **settings):
    server = McpServer(command=sys.executable, args=list(args) or [SERVER], **{"start_timeout": 120, **settings})
    return aclosing(McpConnection("kit", server))


async def experts_of(opening):
    return {expert.name: expert for expert in await opening.open()}


@pytest.fixture(scope="module")
async def kit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KIT_TOKEN", "hunter2-hunter2")
        patch.setenv("OTHER_KEY", "not-for-the-server")
        async with connection(env={"TOKEN": "${KIT_TOKEN}", "COLOUR": "dark blue"}) as opened:
            yield await experts_of(opened)


async def test_descriptions_tell_the_arguments(kit):
    described = {name: Entry(name, tool.description, tool).description for name, tool in kit.items()}
    assert described["Kit Shout"] == "Upper-cases a text. Send only its `text`: string."
    assert described["Kit Process Id"] == "It takes no arguments."
    assert described["Kit Convert"] == (
        "Converts a length. Send a JSON object: "
        '{"amount": number (In metres.), "unit": "cm" or "mm", "digits": optional integer (1 unless given)}'
    )


@pytest.mark.parametrize(
    ("name", "instruction", "ok", "output"),
    [
        ("Kit Shout", "grüße\nzwei", True, "GRÜSSE\nZWEI"),
        ("Kit Shout", "", True, '{"result": ""}'),
        ("Kit Convert", '{"amount": 1.5, "unit": "cm"}', True, "150.0 cm"),
        ("Kit Convert", "1.5 m in cm", False, "Send a JSON object"),
        ("Kit Convert", '{"amount": 1.5, "unit": "feet"}', False, "'cm' or 'mm'"),
        ("Kit expert Picture", "go", True, "[image content left out]"),
        ("Kit Variable", "COLOUR", True, "dark blue"),
        ("Kit Variable", "TOKEN", True, "[hidden]"),
        ("Kit Variable", "OTHER_KEY", False, "OTHER_KEY is not set"),
    ],
)
async def test_calls(kit, name, instruction, ok, output):
    reply = await aconsult(kit[name], instruction)
    assert reply.ok is ok
    assert output in reply.output


async def test_a_call_that_hangs_holds_up_no_other_and_can_be_cancelled(kit):
    hanging = asyncio.create_task(aconsult(kit["Kit Hang"], ""))
    replies = await asyncio.gather(*(aconsult(kit["Kit Shout"], f"n{number}") for number in range(10)))
    assert [reply.output for reply in replies] == [f"N{number}" for number in range(10)]
    hanging.cancel()
    with pytest.raises(asyncio.CancelledError):
        await hanging
    assert (await aconsult(kit["Kit Shout"], "on")).output == "ON"


async def test_a_server_that_dies_is_reported_and_started_again(kit):
    before = await aconsult(kit["Kit Process Id"], "")
    reply = await aconsult(kit["Kit Die"], "")
    assert not reply.ok
    assert "The MCP server kit stopped during the call" in reply.output
    assert "out of cheese, with [hidden]" in reply.output
    after = await aconsult(kit["Kit Process Id"], "")
    assert after.ok
    assert after.output != before.output


async def test_tools_can_be_picked_and_another_task_can_close():
    async with connection(tools=["kit_processId"]) as opened:
        (expert,) = await asyncio.create_task(opened.open())
        process = int((await aconsult(expert, "")).output)
        await asyncio.create_task(opened.aclose())
        assert not psutil.pid_exists(process)
        assert "is closed" in (await aconsult(expert, "")).output


async def test_an_unknown_tool_is_named_with_those_there_are():
    async with connection(tools=["shuot"]) as opened:
        with pytest.raises(ExpertError, match=r"no tool shuot\. It has: shout, convert"):
            await opened.open()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": sys.executable, "args": ["-c", "import nothing_here"]}, "No module named 'nothing_here'"),
        ({"command": sys.executable, "env": {"A": "${NOT_SET}"}}, "variable NOT_SET is not set"),
        (
            {
                "command": sys.executable,
                "args": ["-c", "import os; exit('bad key ' + os.environ['API_KEY'])"],
                "env": {"API_KEY": "written-in-the-file"},
            },
            r"bad key \[hidden\]",
        ),
    ],
)
async def test_a_server_that_does_not_start(settings, cause):
    with pytest.raises(ExpertError, match=f"(?s)The MCP server kit did not start.*{cause}"):
        await McpConnection("kit", McpServer(**settings)).open()


def test_a_run_uses_the_servers_in_its_settings_and_logs_no_secret(caplog):
    servers = {
        "broken": {"command": "no-such-program"},
        "kit": {"command": sys.executable, "args": [SERVER], "env": {"TOKEN": "hunter2"}, "start_timeout": 120},
    }
    model = ScriptedModel(call("Kit Shout", "hello"), final("<<output>>"))
    with Conductor(model, mcp_servers=servers, allowed_experts=[], self_check=False) as conductor:
        assert conductor.solve("Shout hello.").answer == "HELLO"
    assert "- Expert Kit Shout: Upper-cases a text." in model.requests[0][0].content
    assert "The MCP server broken did not start" in caplog.text
    assert "hunter2" not in caplog.text


def silent_servers(mark):
    return [child for child in psutil.Process().children() if child.status() != "zombie" and mark in child.cmdline()]


async def test_a_silent_server_is_given_up_and_killed():
    async with connection("-c", "import time; time.sleep(600)", "silent", start_timeout=0.3) as opened:
        with pytest.raises(ExpertError, match=r"no answer within 0\.3 s"):
            await opened.open()
        assert not silent_servers("silent")


async def test_cancelling_the_start_kills_the_server():
    async with connection("-c", "import time; time.sleep(600)", "cancelled") as opened, asyncio.timeout(60):
        opening = asyncio.create_task(opened.open())
        while not silent_servers("cancelled"):
            await asyncio.sleep(0.02)
        opening.cancel()
        with pytest.raises(asyncio.CancelledError):
            await opening
        assert not silent_servers("cancelled")


async def test_a_server_at_a_url(monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setenv("KIT_TOKEN", "open-sesame")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process = subprocess.Popen([sys.executable, SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
    try:
        server = McpServer(url=url, headers={"Authorization": "Bearer ${KIT_TOKEN}"}, start_timeout=120)
        async with aclosing(McpConnection("kit", server)) as opened:
            kit = await experts_of(opened)
            assert (await aconsult(kit["Kit Shout"], "far")).output == "FAR"

            wrong = McpServer(url=f"{url}?key=in-the-query", headers={"Authorization": "Bearer wrong-token"})
            with pytest.raises(ExpertError, match="401") as refusal:
                await McpConnection("kit", wrong).open()
            assert "wrong-token" not in str(refusal.value)
            assert "in-the-query" not in str(refusal.value) + caplog.text

            reply = await aconsult(kit["Kit Die"], "")
            assert not reply.ok
            assert "The MCP server kit" in reply.output
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    "settings",
    [{}, {"command": "a", "url": "http://b"}, {"url": "b"}, {"url": "http://b", "args": ["c"]}, {"comand": "a"}],
)
def test_bad_settings_are_refused_without_showing_secrets(settings):
    with pytest.raises(ValidationError) as refusal:
        McpServer(**settings, headers={"X": "s3cret"})
    assert "s3cret" not in str(refusal.value)


def test_settings_do_not_show_secrets():
    server = McpServer(command="a", env={"TOKEN": "s3cret"})
    assert "s3cret" not in repr(server) + server.model_dump_json()


def test_importing_does_not_import_the_sdk():
    code = "import sys, experts.mcp.tools; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_code_gets_a_tools_structured_content_and_a_destructive_tool_needs_approval():
    kit = {"kit": {"command": sys.executable, "args": [SERVER], "start_timeout": 120}}
    replies = (
        call("Kit Stock", "{}"),
        call("Python", "print(sum(experts.kit_stock().values()))"),
        call("Kit Wipe", "{}"),
    )
    model = ScriptedModel(*replies, final("42"))
    with Conductor(model, mcp_servers=kit, sandbox="local", self_check=False) as conductor:
        conductor.solve("Count them.")
    both, summed, wiped = (request[-1].content for request in model.requests[1:])
    assert "Two kinds" in both and "nails" in both and "42" in summed and "approval" in wiped

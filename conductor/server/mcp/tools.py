"""MCP tools: `solve`, two more to poll and cancel it, and one for each registered expert."""

import asyncio
import base64
import itertools
import mimetypes
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from conductor.server import files
from conductor.server.openai_api.narration import changes, conclusion, evidence, explanation, headline
from conductor.server.privacy import public_event
from conductor.server.refusals import Refusal, as_refusal, log
from conductor.server.schemas import RUN_ID, Consultation, ExpertInfo, Filled, Program, RunState, Strict, Task
from conductor.server.work.service import Service
from experts.python import describe

_Report = Callable[[str], Awaitable[None]]
_INLINE_BYTES = 512 * 1024  # clients limit a message's size
_IMAGES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
_UNFINISHED = ("queued", "running")


class _Waits(Strict):
    wait_seconds: float = Field(
        default=45, ge=0, le=3600, description="How long to wait for the end. The default suits a limit of 60 s a call."
    )


class _Solve(_Waits, Task):
    pass


class _Instruction(Consultation):
    instruction: Filled = Field(description="All that the expert will see.")
    arguments: SkipJsonSchema[None] = None


class _Cancel(Strict):
    run_id: str = Field(pattern=RUN_ID)


class _Poll(_Waits, _Cancel):
    pass


_OWN_TOOLS: dict[str, tuple[type[BaseModel], str]] = {
    "solve": (
        _Solve,
        "Solve a maths or code task: a conductor model consults experts, executes code in a sandbox and checks the "
        "answer. The result has the answer, its explanation, the evidence that backs it, and how many independent "
        "attempts agree. If its status is `queued` or `running`, call get_run.",
    ),
    "get_run": (_Poll, "Wait for a run that solve started, and get its result or how far it is."),
    "cancel_run": (_Cancel, "Stop a run that solve started."),
    "execute": (Program, "Build and run one program in an offline sandbox, with no model, and get what it prints."),
}


def build_mcp(service: Service) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any, Any], params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, description=description, input_schema=arguments.model_json_schema())
            for name, (arguments, description) in _OWN_TOOLS.items()
        ]
        schema = _Instruction.model_json_schema()
        tools += [
            types.Tool(
                name=name,
                title=f"Expert {expert.name}",
                description=expert.purpose,
                input_schema=expert.parameters or schema,
            )
            for name, expert in (await _expert_tools(service, _owner(context))).items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        owner = _owner(context)
        try:
            async with _progress(context, service.config.keep_alive_seconds) as report:
                return await _call(service, owner, params.name, params.arguments or {}, report)
        except Exception as error:
            if (refusal := as_refusal(error)).status_code == 500:
                log.exception("An MCP call failed unexpectedly.")
            return types.CallToolResult(content=[types.TextContent(text=refusal.detail)], is_error=True)

    return Server("metaconductor", version=version("metaconductor"), on_list_tools=list_tools, on_call_tool=call_tool)


def _owner(context: ServerRequestContext[Any, Any]) -> str:
    return "" if context.request is None else str(context.request.state.owner)


async def _expert_tools(service: Service, owner: str) -> dict[str, ExpertInfo]:
    tools: dict[str, ExpertInfo] = {}
    for expert in await service.experts(owner):
        if expert.available:
            plain = re.sub(r"[^a-z0-9]+", "_", expert.name.lower()).strip("_") or "expert"
            names = itertools.chain([plain], (f"{plain}_{number}" for number in itertools.count(2)))
            tools[next(name for name in names if name not in tools and name not in _OWN_TOOLS)] = expert
    return tools


async def _call(
    service: Service, owner: str, tool: str, arguments: dict[str, Any], report: _Report
) -> types.CallToolResult:
    if tool == "solve":
        task = _Solve.model_validate(arguments)
        live = await service.starter.start(owner, task)
        try:
            await live.announce()
            return await _await_run(service, owner, live.request.id, task.wait_seconds, report)
        except asyncio.CancelledError:  # the client never learnt the id, so nobody could stop the run
            live.cancel()
            raise
    if tool == "get_run":
        poll = _Poll.model_validate(arguments)
        return await _await_run(service, owner, poll.run_id, poll.wait_seconds, report)
    if tool == "cancel_run":
        run = await service.runs.cancel(owner, _Cancel.model_validate(arguments).run_id)
        return _result(f"Run {run.id} has ended: {run.status}.", run.model_dump(mode="json"), False)
    if tool == "execute":
        ran = await service.execute(owner, Program.model_validate(arguments))
        data = ran.model_dump(mode="json", exclude={"outputs"})
        return _result(describe(ran, ""), data, ran.status != "ok", ran.outputs)
    if not (expert := (await _expert_tools(service, owner)).get(tool)):
        raise Refusal(404, "tool_not_found", f"There is no tool {tool[:80]!r}.")
    reply = await service.consult(owner, expert.name, _consultation(expert, arguments))
    data = reply.model_dump(mode="json", exclude={"outputs", "tmid"})
    return _result(reply.output, data, not reply.ok, reply.outputs)


def _consultation(expert: ExpertInfo, arguments: dict[str, Any]) -> Consultation:
    """Every expert still takes an `instruction`, unless one of its own arguments has that name."""
    if expert.parameters and (
        "instruction" not in arguments or "instruction" in expert.parameters.get("properties", {})
    ):
        return Consultation(arguments=arguments)
    return _Instruction.model_validate(arguments)


async def _await_run(
    service: Service, owner: str, run_id: str, seconds: float, report: _Report
) -> types.CallToolResult:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            async for event in service.runs.events(owner, run_id):
                if event and (said := headline(public_event(event))):
                    await report(said)
    run = await service.runs.state(owner, run_id)
    if run.status in _UNFINISHED:  # some hosts show only the data, where `ok: false` would read as a failure
        hint = f'The run is {run.status}. Call get_run with run_id "{run.id}" for its result, or cancel_run to stop it.'
        return _result(hint, {"hint": hint, **run.model_dump(mode="json"), "ok": None}, False)
    made = files.downloads(await service.runs.outputs(owner, run_id), _INLINE_BYTES)
    return _result(_summary(run), run.model_dump(mode="json"), not (run.ok or run.status == "no_solution"), made)


def _summary(run: RunState) -> str:
    return f"{conclusion(run)}\n\n{explanation(run)}{changes(run)}{evidence(run)}Run {run.id}: {run.status}."


def _result(text: str, data: dict[str, Any], failed: bool, made: Sequence[files.Download] = ()) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=text)]
    room = _INLINE_BYTES
    for file in made:
        kind = mimetypes.guess_type(file.name)[0] or ""
        if file.base64 is None or file.size > room:
            content.append(types.TextContent(text=f"{file.name} ({file.size:,} bytes) is too large to send here."))
            continue
        room -= file.size
        if kind in _IMAGES:
            content.append(types.ImageContent(data=file.base64, mime_type=kind))
        else:
            content.append(types.EmbeddedResource(resource=_resource(file.name, file.base64)))
    return types.CallToolResult(content=content, structured_content=data, is_error=failed)


def _resource(name: str, encoded: str) -> types.TextResourceContents | types.BlobResourceContents:
    uri = f"sandbox:///{quote(name)}"
    try:
        return types.TextResourceContents(uri=uri, text=base64.b64decode(encoded).decode(), mime_type="text/plain")
    except UnicodeDecodeError:
        return types.BlobResourceContents(uri=uri, blob=encoded, mime_type="application/octet-stream")


@asynccontextmanager
async def _progress(context: ServerRequestContext[Any, Any], every: float) -> AsyncIterator[_Report]:
    """Also reports while nothing happens, for clients whose time limit starts anew with each report."""
    steps = itertools.count(1)

    async def report(message: str) -> None:
        await context.session.report_progress(next(steps), None, message)

    async def beat() -> None:
        with suppress(Exception):  # the client has gone, which the call learns by itself
            while True:
                await asyncio.sleep(every)
                await report("Still working")

    beating = asyncio.create_task(beat())
    try:
        yield report
    finally:
        beating.cancel()

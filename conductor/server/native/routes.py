"""The native API: runs, their events and files, experts, and code."""

from collections.abc import AsyncIterator
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.sse import format_sse_event
from starlette.responses import FileResponse

from conductor.records.events import TextWritten
from conductor.server.files import FileInfo
from conductor.server.http.transport import ERRORS, KEEP_ALIVE, KEYED, EventStream, Owner, TheService, while_connected
from conductor.server.privacy import PublicEvent, public_event
from conductor.server.refusals import Refusal
from conductor.server.schemas import (
    RUN_ID,
    Consultation,
    Consulted,
    Decision,
    Executed,
    ExpertInfo,
    Program,
    RunLimits,
    RunLine,
    RunState,
    Task,
)
from conductor.server.work.live import LiveRun

router = APIRouter(prefix="/v1", responses=ERRORS, dependencies=[KEYED])
RunId = Annotated[str, Path(pattern=RUN_ID)]
_INERT = {"Content-Security-Policy": "default-src 'none'; sandbox"}


@router.post("/runs", tags=["Runs"], status_code=202, responses={200: {"model": RunState, "description": "It ended."}})
async def start_run(
    task: Task,
    request: Request,
    response: Response,
    service: TheService,
    owner: Owner,
    wait: Annotated[bool, Query(description="Reply when the run has ended. Hanging up then cancels it.")] = False,
) -> RunState:
    """Start a run. Its limits can be lower than the server's, never higher."""
    live = await service.starter.start(owner, task, wait)
    response.headers["Location"] = f"/v1/runs/{live.request.id}"
    if not wait:
        return await _announced(live)
    response.status_code = 200
    try:
        return await while_connected(request, _ending(live))
    finally:
        live.cancel()


@router.get("/runs", tags=["Runs"])
async def list_runs(
    service: TheService,
    owner: Owner,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    search: Annotated[str, Query(max_length=200, description="Only runs whose task or answer has these words.")] = "",
    thread: Annotated[str | None, Query(pattern=RUN_ID, description="Only the runs of this conversation.")] = None,
) -> list[RunLine]:
    """Your runs, the newest first."""
    return await service.runs.lines(owner, limit, offset, search, thread)


@router.get("/runs/{run_id}", tags=["Runs"])
async def read_run(run_id: RunId, service: TheService, owner: Owner) -> RunState:
    """How far a run is, or how it ended."""
    return await service.runs.state(owner, run_id)


@router.post("/runs/{run_id}/cancel", tags=["Runs"])
async def cancel_run(run_id: RunId, service: TheService, owner: Owner) -> RunState:
    """Stop its model call and its code. A run that has ended stays as it is."""
    return await service.runs.cancel(owner, run_id)


@router.post("/runs/{run_id}/resume", tags=["Runs"], status_code=202)
async def resume_run(run_id: RunId, service: TheService, owner: Owner, limits: RunLimits | None = None) -> RunState:
    """Go on with a run that failed, was stopped or reached a limit. It gets the server's limits, or these."""
    return await _announced(await service.starter.resume(owner, run_id, limits or RunLimits()))


@router.post("/runs/{run_id}/approval", tags=["Runs"], status_code=202)
async def decide_approval(run_id: RunId, decision: Decision, service: TheService, owner: Owner) -> RunState:
    """Allow or refuse the call that a run is `waiting` at. Either way, the run goes on."""
    return await _announced(await service.starter.decide(owner, run_id, decision))


@router.post("/runs/{run_id}/retry", tags=["Runs"], status_code=202)
async def retry_run(run_id: RunId, service: TheService, owner: Owner) -> RunState:
    """Start a new run with the same task, files, check and options."""
    return await _announced(await service.starter.retry(owner, run_id))


@router.delete("/runs/{run_id}", tags=["Runs"], status_code=204)
async def delete_run(run_id: RunId, service: TheService, owner: Owner) -> None:
    """Cancel a run if need be, and delete it with its files."""
    await service.runs.delete(owner, run_id)


@router.get(
    "/runs/{run_id}/events",
    tags=["Runs"],
    status_code=200,
    response_class=EventStream,
    responses={
        200: {
            "model": PublicEvent | TextWritten,
            "description": "Server-sent events, each with one of these as its data.",
        },
        204: {"description": "The run has ended, and you have all its events."},
    },
)
async def stream_events(
    run_id: RunId,
    service: TheService,
    owner: Owner,
    last_event_id: Annotated[
        int, Header(alias="Last-Event-ID", ge=0, le=10**9, description="Go on after this event.")
    ] = 0,
    tokens: Annotated[
        bool, Query(description="Also send `text_written`, from the start of each unfinished reply.")
    ] = False,
) -> Response:
    """A run's events, from its first to its last. Hanging up does not cancel it."""
    if not await service.runs.has_more(owner, run_id, last_event_id):
        return Response(status_code=204)

    async def frames() -> AsyncIterator[bytes]:
        follow = service.runs.events_and_text if tokens else service.runs.events
        async for event in follow(owner, run_id, last_event_id):
            if event is None:
                yield KEEP_ALIVE
            elif isinstance(event, TextWritten):  # it has no id, as nothing can go on after it
                yield format_sse_event(data_str=event.model_dump_json(), event=event.type)
            else:
                yield format_sse_event(
                    data_str=public_event(event).model_dump_json(), event=event.type, id=str(event.seq)
                )

    return EventStream(frames())


@router.get("/runs/{run_id}/files", tags=["Runs"])
async def list_files(run_id: RunId, service: TheService, owner: Owner) -> list[FileInfo]:
    """The files that a run's code made or changed."""
    made = await service.runs.outputs(owner, run_id)
    return [FileInfo(name=name, size=path.stat().st_size) for name, path in made.items()]


@router.get(
    "/runs/{run_id}/files/{name:path}",
    tags=["Runs"],
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}, "description": "The file."}},
)
async def download_file(run_id: RunId, name: str, service: TheService, owner: Owner) -> Response:
    """Always a download, so that no browser runs what a model wrote."""
    if not (path := (await service.runs.outputs(owner, run_id, inherited=True)).get(name)):
        raise Refusal(404, "file_not_found", "The run made no file of that name.")
    return FileResponse(path, headers=_INERT, media_type="application/octet-stream", filename=PurePosixPath(name).name)


@router.get("/experts", tags=["Experts"])
async def list_experts(service: TheService, owner: Owner) -> list[ExpertInfo]:
    """The registered experts."""
    return await service.experts(owner)


@router.post("/experts/{name:path}", tags=["Experts"])
async def consult_expert(
    name: Annotated[str, Path(min_length=1, max_length=80, examples=["Calculator"])],
    asked: Consultation,
    request: Request,
    service: TheService,
    owner: Owner,
) -> Consulted:
    """Consult one expert, with no conductor. A name that is not registered is a persona, played by the model."""
    return await while_connected(request, service.consult(owner, name, asked))


@router.post("/execute", tags=["Experts"])
async def execute_code(program: Program, request: Request, service: TheService, owner: Owner) -> Executed:
    """Run Python in a sandbox of its own. If the code fails, `status` says so and the reply is still a 200."""
    return await while_connected(request, service.execute(owner, program))


async def _announced(live: LiveRun) -> RunState:
    await live.announce()
    return live.state()


async def _ending(live: LiveRun) -> RunState:
    await live.announce()
    async for _ in live.follow():
        pass
    return live.state()

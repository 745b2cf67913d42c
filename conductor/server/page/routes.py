"""Routes that only the web page needs. They are not part of the promised API."""

import asyncio
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from html import escape
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel, Field
from starlette.responses import FileResponse, StreamingResponse

from conductor import markup
from conductor.export import as_html
from conductor.markup.numbers import with_numbers
from conductor.records.run import TracedNumber
from conductor.server.http.transport import Owner, TheService
from conductor.server.native.routes import RunId
from conductor.server.privacy import discreet
from conductor.server.refusals import Refusal
from conductor.strategies import STRATEGIES

router = APIRouter(include_in_schema=False)

_MOST_CHARACTERS_AT_ONCE = 2 * markup.MOST_CHARACTERS
_EXPLANATIONS = {
    "conductor": "Calls experts, runs code and gets a second opinion.",
    "paper": "Meta-Prompting as published: experts and Python, with nothing added.",
    "paper-no-python": "Meta-Prompting as published, with experts only.",
    "standard": "The model answers directly.",
    "cot": "The model reasons step by step.",
    "expert-static": "The model is told that it is an expert.",
    "expert-dynamic": "The model describes the ideal expert, and then plays it.",
    "multipersona": "The model plays several people who discuss the task.",
    "python": "The model has a Python interpreter, and no experts.",
}


class Piece(BaseModel):
    kind: Literal["prose", "line", "answer", "code"]
    text: str
    language: str = Field(default="", max_length=20)
    numbers: list[TracedNumber] = Field(default=[], max_length=5000)

    def html(self) -> str:
        if self.numbers and self.kind == "answer":
            return with_numbers(markup.answer(self.text), self.numbers, _button)
        if self.kind == "code":
            return markup.code_block(self.text, self.language)
        return {"prose": markup.prose, "line": markup.line, "answer": markup.answer}[self.kind](self.text)


def _button(number: TracedNumber, text: str) -> str:
    step, line = escape(number.step or ""), escape(number.line or "")
    return f'<button class="traced" data-step="{step}" title="{line}">{text}</button>'


class StrategyChoice(BaseModel):
    name: str
    explanation: str
    runs_code: bool


class Form(BaseModel):
    """What the form for a task offers, and its limits."""

    strategies: list[StrategyChoice]
    strategy: str
    max_body_bytes: int


@router.get("/static/markup.css")
async def stylesheet() -> Response:
    return FileResponse(markup.STYLESHEET)


@router.get("/static/colours.css")
async def colours() -> Response:
    return FileResponse(markup.COLOURS)


@router.get("/v1/page/form")
async def form(service: TheService) -> Form:
    settings = service.engine.settings
    return Form(
        strategies=[
            StrategyChoice(name=name, explanation=_EXPLANATIONS.get(name, ""), runs_code=strategy.executes)
            for name, strategy in STRATEGIES.items()
        ],
        strategy=settings.strategy,
        max_body_bytes=service.config.max_body_bytes,
    )


@router.get("/v1/page/runs/{run_id}/versions/{digest}")
async def version(run_id: RunId, digest: str, service: TheService, owner: Owner) -> Response:
    """A file as one execution wrote it."""
    await service.runs.state(owner, run_id)  # refuses another owner's run
    if not (path := await asyncio.to_thread(service.engine.store.version, run_id, digest)):
        raise Refusal(404, "file_not_found", "That version of the file was not kept.")
    return FileResponse(path, media_type="application/octet-stream", filename=digest)


@router.get("/v1/page/runs/{run_id}/report")
async def report(run_id: RunId, service: TheService, owner: Owner) -> Response:
    """Its conversation, as one file."""
    page = await asyncio.to_thread(as_html, service.engine.store, run_id, owner, discreet)
    return Response(page, media_type="application/octet-stream")


@router.get("/v1/page/runs/{run_id}/archive")
async def archive(run_id: RunId, service: TheService, owner: Owner) -> Response:
    """All the files that it made."""
    made = await service.runs.outputs(owner, run_id)

    def packed() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
                for name, path in made.items():
                    with path.open("rb") as content, files.open(name, "w", force_zip64=True) as member:
                        shutil.copyfileobj(content, member)
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")

    return StreamingResponse(packed(), media_type="application/zip")


@router.post("/v1/page/markup")
async def render(pieces: Annotated[list[Piece], Body(max_length=200)]) -> list[str]:
    if sum(len(piece.text) for piece in pieces) > _MOST_CHARACTERS_AT_ONCE:
        raise Refusal(413, "body_too_large", f"At most {_MOST_CHARACTERS_AT_ONCE:,} characters are typeset at once.")
    return await asyncio.to_thread(lambda: [piece.html() for piece in pieces])

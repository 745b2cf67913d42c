"""Routes that only the web page needs. They are not part of the promised API."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel, Field
from starlette.responses import FileResponse

from conductor import markup
from conductor.server.api import RunId
from conductor.server.refusals import Refusal
from conductor.server.transport import Owner, TheService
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

    def html(self) -> str:
        if self.kind == "code":
            return markup.code_block(self.text, self.language)
        return {"prose": markup.prose, "line": markup.line, "answer": markup.answer}[self.kind](self.text)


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


@router.post("/v1/page/markup")
async def render(pieces: Annotated[list[Piece], Body(max_length=200)]) -> list[str]:
    if sum(len(piece.text) for piece in pieces) > _MOST_CHARACTERS_AT_ONCE:
        raise Refusal(413, "body_too_large", f"At most {_MOST_CHARACTERS_AT_ONCE:,} characters are typeset at once.")
    return await asyncio.to_thread(lambda: [piece.html() for piece in pieces])

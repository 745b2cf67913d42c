"""OpenAI's file flow: uploads that a response names by id, and the containers from which its files are fetched."""

import asyncio
import base64
import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel, Field
from starlette.responses import FileResponse

from conductor.server.files import Upload
from conductor.server.http.transport import ERRORS, KEYED, Owner, TheService
from conductor.server.refusals import Refusal
from conductor.server.schemas import Text
from conductor.server.work.service import Service
from sandbox.worker.files import is_safe_name

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"], responses=ERRORS, dependencies=[KEYED])
_BYTES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/octet-stream": {}}, "description": "The file."}
}
_OF_A_RUN = re.compile(r"cntr_([0-9a-f]{16})")


class StoredFile(BaseModel):
    id: str = Field(default_factory=lambda: f"file-{secrets.token_hex(12)}")
    object: Literal["file"] = "file"
    bytes: int
    created_at: int = Field(default_factory=lambda: int(time.time()))
    filename: str
    purpose: str
    status: Literal["processed"] = "processed"


class NewContainer(BaseModel):
    name: Text = ""
    file_ids: list[str] = Field(default=[], max_length=500)


class Container(NewContainer):
    id: str = Field(default_factory=lambda: f"cntr_{secrets.token_hex(12)}")
    object: Literal["container"] = "container"
    created_at: int = Field(default_factory=lambda: int(time.time()))
    status: Literal["running"] = "running"
    run_id: str | None = Field(default=None, description="The latest run in it, which has its files.")


class Shelf:
    """One key's uploads and containers."""

    def __init__(self, service: Service, owner: str) -> None:
        self._kept = service.engine.store.shelf(owner)

    def put(self, record: StoredFile | Container, content: bytes | None = None) -> None:
        self._kept.put(record.id, record.model_dump_json(), content)

    def files(self) -> list[StoredFile]:
        return sorted(
            map(StoredFile.model_validate_json, self._kept.records("file-")), key=lambda each: -each.created_at
        )

    def file(self, file_id: str) -> StoredFile:
        return StoredFile.model_validate_json(self._record(file_id, "file-"))

    def content(self, file: StoredFile) -> Path:
        return self._kept.content(file.id)

    def container(self, container_id: str) -> Container:
        if own := _OF_A_RUN.fullmatch(container_id):
            return Container(id=container_id, run_id=own[1])
        return Container.model_validate_json(self._record(container_id, "cntr_"))

    def note_run(self, container: Container, run_id: str) -> None:
        if not _OF_A_RUN.fullmatch(container.id):
            self.put(container.model_copy(update={"run_id": run_id, "file_ids": []}))

    def uploads(self, file_ids: Sequence[str]) -> list[Upload]:
        contents = {file.filename: self.content(file) for file in map(self.file, file_ids)}
        return [
            Upload(name=name, base64=base64.b64encode(path.read_bytes()).decode()) for name, path in contents.items()
        ]

    def remove(self, name: str, prefix: str) -> None:
        self._record(name, prefix)
        self._kept.remove(name)

    def _record(self, name: str, prefix: str) -> str:
        if not (re.fullmatch(f"{prefix}[0-9a-f]{{24}}", name) and (found := self._kept.records(name))):
            kind = "file" if prefix == "file-" else "container"
            raise Refusal(404, f"{kind}_not_found", f"There is no {kind} {name[:60]!r}.")
        return found[0]


def container_file_id(name: str) -> str:
    return f"cfile_{name.encode().hex()}"


@router.post("/files")
async def upload_file(
    file: UploadFile, service: TheService, owner: Owner, purpose: Annotated[str, Form()] = "user_data"
) -> StoredFile:
    """Keep a file until it is deleted, for responses to name by its id."""
    if not is_safe_name(name := PurePosixPath((file.filename or "").replace("\\", "/")).name):
        raise Refusal(400, "invalid_request", "The file needs a plain name, such as sales.csv.", "file")
    content = await file.read()
    service.runs.keeper.require_room(len(content))
    record = StoredFile(bytes=len(content), filename=name, purpose=purpose[:40])
    await asyncio.to_thread(Shelf(service, owner).put, record, content)
    return record


@router.get("/files")
def list_uploads(service: TheService, owner: Owner) -> dict[str, Any]:
    """Your uploads, the newest first."""
    return {"object": "list", "data": Shelf(service, owner).files(), "has_more": False}


@router.get("/files/{file_id}")
def read_upload(file_id: str, service: TheService, owner: Owner) -> StoredFile:
    """An upload's name and size."""
    return Shelf(service, owner).file(file_id)


@router.get("/files/{file_id}/content", response_class=Response, responses=_BYTES)
def download_upload(file_id: str, service: TheService, owner: Owner) -> Response:
    """An upload, as it was sent."""
    shelf = Shelf(service, owner)
    return _download(shelf.content(file := shelf.file(file_id)), file.filename)


@router.delete("/files/{file_id}")
def delete_upload(file_id: str, service: TheService, owner: Owner) -> dict[str, Any]:
    """Runs that were given it keep their own copy."""
    Shelf(service, owner).remove(file_id, "file-")
    return {"id": file_id, "object": "file", "deleted": True}


@router.post("/containers")
def create_container(asked: NewContainer, service: TheService, owner: Owner) -> Container:
    """Responses that name it follow one another, with their files and variables."""
    shelf = Shelf(service, owner)
    for file_id in asked.file_ids:
        shelf.file(file_id)
    shelf.put(container := Container(**dict(asked)))
    return container


@router.delete("/containers/{container_id}")
def delete_container(container_id: str, service: TheService, owner: Owner) -> dict[str, Any]:
    """Its runs stay."""
    Shelf(service, owner).remove(container_id, "cntr_")
    return {"id": container_id, "object": "container.deleted", "deleted": True}


@router.get("/containers/{container_id}/files")
async def list_container_files(container_id: str, service: TheService, owner: Owner) -> dict[str, Any]:
    """The files that code has made in it."""
    common = {"object": "container.file", "container_id": container_id, "source": "assistant"}
    data = [
        {
            **common,
            "id": container_file_id(name),
            "path": name,
            "bytes": path.stat().st_size,
            "created_at": int(path.stat().st_mtime),
        }
        for name, path in (await _made_in(container_id, service, owner)).items()
    ]
    return {"object": "list", "data": data, "has_more": False}


@router.get("/containers/{container_id}/files/{file_id}/content", response_class=Response, responses=_BYTES)
async def download_container_file(container_id: str, file_id: str, service: TheService, owner: Owner) -> Response:
    """A file that a `container_file_citation` names."""
    for name, path in (await _made_in(container_id, service, owner)).items():
        if container_file_id(name) == file_id:
            return _download(path, name)
    raise Refusal(404, "file_not_found", "The container has no such file.")


async def _made_in(container_id: str, service: Service, owner: str) -> dict[str, Path]:
    run_id = (await asyncio.to_thread(Shelf(service, owner).container, container_id)).run_id
    return dict(await service.runs.outputs(owner, run_id, inherited=True)) if run_id else {}


def _download(path: Path, name: str) -> Response:
    return FileResponse(path, media_type="application/octet-stream", filename=PurePosixPath(name).name)

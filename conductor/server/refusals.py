"""Every failure, in OpenAI's error shape."""

import errno
import json
import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from conductor.errors import InputError, ModelUnreachableError, SandboxUnreachableError
from conductor.records.stored import StillGoingError, StoreError, TakenOverError, UnknownRunError
from conductor.server.privacy import discreet

log = logging.getLogger("conductor.server")
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# The model's client has retried already, and a run is too dear to repeat blindly.
_NO_RETRY = {"x-should-retry": "false"}
TRY_AGAIN = {"Retry-After": "5"}
OUR_FAULT = "The server failed. Its log says why."


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ErrorBody(BaseModel):
    error: ErrorDetail


class Refusal(HTTPException):
    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code
        self.param = param

    def json(self) -> str:
        kind = _TYPES.get(self.status_code, "invalid_request_error" if self.status_code < 500 else "server_error")
        return json.dumps({"error": {"message": self.detail, "type": kind, "param": self.param, "code": self.code}})

    def response(self) -> Response:
        return Response(self.json(), self.status_code, self.headers, "application/json")


def as_refusal(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(
                error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail, None, error.headers
            )
        case RequestValidationError() | ValidationError():
            return _invalid(error)
        case UnknownRunError():
            return Refusal(404, "run_not_found", "There is no such run.")
        case StillGoingError() | TakenOverError():
            return not_ended()
        case InputError():
            return Refusal(400, "invalid_request", discreet(str(error)))
        case ModelUnreachableError():
            return Refusal(502, "model_unreachable", f"The model failed: {discreet(str(error))}", None, _NO_RETRY)
        case SandboxUnreachableError():
            return Refusal(503, "sandbox_unreachable", f"The sandbox failed: {discreet(str(error))}", None, _NO_RETRY)
        case StoreError():
            log.error("%s", error)
            return Refusal(503, "store_unavailable", cant_use(error), None, TRY_AGAIN)
        case OSError() if is_disk_full(error):
            return disk_full()
    return Refusal(500, "internal_error", OUR_FAULT, None, _NO_RETRY)


def cant_use(error: StoreError) -> str:
    return f"At the moment the server can't use {error.public}. Its log says why."


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def disk_full() -> Refusal:
    message = "The server's disk is full, so it takes no new work. Delete some runs, or tell its operator."
    return Refusal(503, "disk_full", message, None, TRY_AGAIN)


def not_ended(param: str | None = None) -> Refusal:
    return Refusal(409, "run_not_ended", "That run has not ended yet.", param)


def unsupported(param: str, why: str) -> Refusal:
    return Refusal(400, "unsupported_parameter", f"{param} is not supported. {why}", param)


def _invalid(error: RequestValidationError | ValidationError) -> Refusal:
    fault = error.errors()[0]
    place = fault["loc"][1:] if isinstance(error, RequestValidationError) else fault["loc"]
    if fault["type"] == "json_invalid" or (not place and not isinstance(fault.get("input"), dict)):
        return Refusal(400, "invalid_json", "Send a JSON object, with Content-Type: application/json.")
    param = ".".join(map(str, place))[:200]
    why = "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    return Refusal(400, "invalid_request", f"{param}: {why}" if param else why, param or None)

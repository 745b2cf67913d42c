"""The one place that reads a provider's failure, and says what to do about it."""

import errno
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto

import aiohttp

from experts.models.options import ModelOptions
from experts.models.protocol import ContextOverflowError, ImagesRefusedError, ModelError, WantsToolsError
from experts.models.replies import MalformedReplyError, ReportedError, UnfinishedReplyError
from experts.text import shorten

_LONGEST_WAIT = 120  # seconds. A provider that asks for more is having an outage


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Statuses say too little: providers give 400 for a bad key and for no credit, and 403 for one flagged input.
_FLAGGED = _any_of("flagged", "moderation", "guardrail", "content[ _](filter|policy|management)", "request blocked")
_BAD_KEY = _any_of("api[ _]key[ _](not valid|invalid|expired)", "(incorrect|invalid|a valid)[ _]api[ _]key")
_NO_CREDIT = _any_of(
    "insufficient[ _](quota|balance|credits)",
    "credit balance is too low",
    "billing_hard_limit|spend_limit_reached|reached your (specified )?API usage limits",
    r"\wPerDay|limit: 0\b",  # Gemini's quota for the day, or a model that the plan lacks
)
_NO_MODEL = _any_of("model_not_found", "invalid_model", "not a valid model", "model not exist")
_WRONG_REGION = _any_of("location is not supported", "unsupported_country")
_TOO_LONG = _any_of(
    "context[ _](length|size|window|limit)",
    "(prompt|input) is too long",
    "too many (input )?tokens",
    "token count.{0,40}exceeds",
    "maximum (prompt|input) length|input tokens exceed|exceeded model token limit",
    "no user query found in messages",  # Ollama, once it has dropped the task
)
_NO_IMAGES = _any_of("image", "vision", "multimodal", "content.{0,40}string")
_TRIED_A_TOOL = _any_of("tool_use_failed", "error parsing tool call", "malformed_function_call", "unexpected_tool_call")
_NEEDS_RESPONSES = _any_of("v1/responses", "responses api")
_OUT_OF_ROOM = _any_of("could not finish the message because max_tokens")
_PASSING_FINISH = _any_of("error", "abort", "cancel", "resource", "timeout", "interrupt")
_RETRY_DELAY = re.compile(r"""retryDelay\W+([\d.]+)s""")


class Remedy(Enum):
    TRY_AGAIN = auto()
    WAIT = auto()
    """An outage that another try at once would not mend."""
    GIVE_UP_TASK = auto()
    SHORTEN = auto()
    LEAVE_OUT_IMAGES = auto()
    OFFER_TOOLS = auto()
    USE_RESPONSES = auto()
    GIVE_MORE_ROOM = auto()
    STOP_EVERYTHING = auto()


@dataclass(frozen=True)
class Failure:
    remedy: Remedy
    message: str
    delay: float | None = None
    """Seconds that the provider asked us to wait."""
    complaint: str = ""
    """All that it said of a request that it found wrong, which may name a parameter. It may also echo the key."""

    def error(self, advice: str = "") -> ModelError:
        kinds = {Remedy.SHORTEN: ContextOverflowError, Remedy.LEAVE_OUT_IMAGES: ImagesRefusedError}
        kinds[Remedy.OFFER_TOOLS] = WantsToolsError
        return kinds.get(self.remedy, ModelError)(
            f"{self.message} {advice}".strip(),
            permanent=self.remedy is Remedy.STOP_EVERYTHING,
            task_only=self.remedy in (Remedy.GIVE_UP_TASK, Remedy.USE_RESPONSES),
        )


@dataclass(frozen=True)
class Classifier:
    spec: ModelOptions
    where: str
    """What to call the endpoint."""

    def classify(self, error: Exception, *, has_images: bool, began_to_reply: bool) -> Failure:
        match error:
            case ReportedError():
                return self._reported(error, has_images)
            case UnfinishedReplyError():
                return self._unfinished(error)
            case MalformedReplyError():
                said = f"{self.where} sent something that is not a whole chat completion: {self._quote(error)}."
                return Failure(Remedy.WAIT, f"{said} Check --base-url, which usually ends in /v1.")
        return self._disconnected(error, began_to_reply)

    def _reported(self, error: ReportedError, has_images: bool) -> Failure:
        detail = error.detail
        if isinstance(detail, dict):  # Groq quotes what the model wrote, which may hold any word
            detail = {name: part for name, part in detail.items() if name != "failed_generation"}
        status, whole, said = error.status, str(detail), self._quote(_message(detail))
        spec, where, delay = self.spec, self.where, _delay(error.headers, whole)
        is_busy = status in (408, 409, 429) or status > 500
        if _TRIED_A_TOOL.search(whole):
            return self._tried_a_tool(said)
        # Early, as the body quotes the input, which may hold any of the words below.
        if status in (200, 400, 403) and _FLAGGED.search(whole):
            return Failure(Remedy.GIVE_UP_TASK, f"{where} refused this input: {said}.")
        if (status == 402 and delay is None) or _NO_CREDIT.search(whole):
            return Failure(Remedy.STOP_EVERYTHING, f"The account at {where} has no quota left: {said}.")
        if _WRONG_REGION.search(whole):
            return Failure(Remedy.STOP_EVERYTHING, f"{where} does not serve this region: {said}.")
        if status in (401, 403) or _BAD_KEY.search(whole):
            key = "the key" if spec.api_key else "a request with no key"
            return Failure(Remedy.STOP_EVERYTHING, f"{where} refused {key}: {said}. Check {spec.key_name}.")
        if status in (400, 404) and _NEEDS_RESPONSES.search(whole):
            return Failure(Remedy.USE_RESPONSES, f"{where} wants its Responses API for {spec.name}: {said}.")
        if _OUT_OF_ROOM.search(whole):
            return Failure(Remedy.GIVE_MORE_ROOM, said)
        # A request that is over the limit for a minute all by itself would never get through.
        if status == 413 or ("Request too large" in whole if status == 429 else _TOO_LONG.search(whole)):
            too_long = f"The text is too long for the context of {spec.name}: {said}."
            return Failure(Remedy.SHORTEN, too_long, complaint=whole)
        if has_images and not is_busy and _NO_IMAGES.search(whole):
            refusal = f"{spec.name} can't take images ({said}). Declare a persona on a vision model."
            return Failure(Remedy.LEAVE_OUT_IMAGES, refusal)
        if status in (404, 405) or _NO_MODEL.search(whole):
            fix = "Check --model, and --base-url, which usually ends in /v1."
            return Failure(Remedy.STOP_EVERYTHING, f"{where} has no model {spec.name} ({status}: {said}). {fix}")
        message = f"{where} answered with an error{'' if status == 200 else f' ({status})'}: {said}."
        if not (is_busy or status in (200, 402, 500)) or (status == 200 and "invalid_request" in whole):
            return Failure(Remedy.GIVE_UP_TASK, message, complaint=whole)
        if delay and delay > _LONGEST_WAIT:
            return Failure(Remedy.WAIT, f"{message} It asks for a wait of {delay:,.0f} s.")
        may_retry = error.headers.get("x-should-retry") != "false"
        return Failure(Remedy.TRY_AGAIN if may_retry else Remedy.WAIT, message, delay)

    def _tried_a_tool(self, said: str) -> Failure:
        return Failure(
            Remedy.OFFER_TOOLS, f"{self.spec.name} made a tool call that {self.where} could not take: {said}."
        )

    def _unfinished(self, error: UnfinishedReplyError) -> Failure:
        if _TRIED_A_TOOL.search(error.reason or ""):
            return self._tried_a_tool(self._quote(error.reason))
        if not error.reason:
            return Failure(Remedy.TRY_AGAIN, f"{self.where} sent no whole reply: {self._quote(error)}.")
        message = f"{self.where} gave up on the reply: {self._quote(error.reason)}."
        if _TOO_LONG.search(error.reason):
            return Failure(Remedy.SHORTEN, message)
        return Failure(Remedy.TRY_AGAIN if _PASSING_FINISH.search(error.reason) else Remedy.GIVE_UP_TASK, message)

    def _disconnected(self, error: BaseException, began_to_reply: bool) -> Failure:
        if isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ClientError):
            late = f"{self.where} did not answer in time ({self.spec.timeout:g} s). Check it, or raise model_timeout."
            return Failure(Remedy.GIVE_UP_TASK if began_to_reply else Remedy.WAIT, late)
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):  # the SDK calls nearly all a time-out
            error = error.__cause__
        if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
            return Failure(Remedy.TRY_AGAIN, f"{self.where} hung up before its reply was whole. Check its log.")
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno == errno.ECONNREFUSED else error
        message = f"Can't reach {self.where} ({self._quote(cause)}). Check --base-url and the server."
        return Failure(Remedy.TRY_AGAIN, message)

    def _quote(self, said: object) -> str:
        """Servers echo keys in their errors."""
        text = str(said).replace(self.spec.api_key, "[key]") if len(self.spec.api_key or "") > 3 else str(said)
        return " ".join(shorten(text, 400).split()).rstrip(".") or type(said).__name__


def _message(detail: object) -> object:
    if not isinstance(detail, dict) or "message" not in detail:
        return detail
    # OpenRouter's own message may only be "Provider returned error".
    raw = metadata.get("raw") if isinstance(metadata := detail.get("metadata"), dict) else None
    return f"{detail['message']}: {raw}" if raw else detail["message"]


def _delay(headers: Mapping[str, str], body: str) -> float | None:
    in_body = _RETRY_DELAY.search(body)
    after = headers.get("retry-after", "")
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (after, 1), (in_body[1] if in_body else "", 1)):
        with suppress(ValueError):
            return max(0, float(text) * unit)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    return None

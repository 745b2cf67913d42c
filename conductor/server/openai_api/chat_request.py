"""An OpenAI chat request: what it asks for, and what of that we can't honour."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from conductor.records.run import Strategy
from conductor.server.openai_api.forms import Choice, Form, Format, Tool, form_of
from conductor.server.refusals import Refusal, unsupported
from conductor.server.schemas import Attempts, Text

PASS_THROUGH = "passthrough"
MODELS: tuple[str, ...] = (*get_args(Strategy), PASS_THROUGH)
NO_LOGPROBS = "An answer comes from many calls, so it has no log probabilities."


class ImageUrl(BaseModel):
    url: str = Field(description="A data: URL. Nothing is fetched.")


class FileData(BaseModel):
    filename: str
    file_data: str = Field(description="Base64, bare or as a data: URL.")


class Part(BaseModel):
    type: Literal["text", "refusal", "image_url", "file"]
    text: str | None = None
    refusal: Text | None = None
    image_url: ImageUrl | None = None
    file: FileData | None = None


class FunctionCall(BaseModel):
    name: Text
    arguments: Text


class EarlierCall(BaseModel):
    function: FunctionCall | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None
    tool_calls: list[EarlierCall] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Asking(BaseModel):
    """What the requests of both of OpenAI's APIs have."""

    model: str = Field(description="A strategy, or `passthrough`.", examples=["conductor"])
    stream: bool | None = None
    attempts: Attempts = None
    evidence_in_content: bool | None = Field(
        default=None, description="Put the evidence below the answer. Unset, the server's setting decides."
    )
    tools: list[Tool] | None = Field(default=None, description="Ignored, unless `tool_choice` forces a function.")
    tool_choice: Choice = Field(default=None, description="The answer comes as the arguments of a forced function.")

    def form_with(self, wanted: Format | None, param: str) -> Form | None:
        """Also refuses what the model that is named can't do."""
        require_model(self.model)
        form = form_of(wanted, param, self.tools or [], self.tool_choice)
        if self.model == PASS_THROUGH and form:
            raise unsupported(form.param, "Only a strategy, such as `conductor`, fits its answer to a schema.")
        if self.model == PASS_THROUGH and (self.attempts or 1) > 1:
            raise unsupported("attempts", "Only a strategy holds a vote.")
        return form


class ChatRequest(Asking):
    """Other fields, such as `temperature`, are accepted and have no effect."""

    messages: list[ChatMessage] = Field(min_length=1, examples=[[{"role": "user", "content": "What is 2^100 mod 97?"}]])
    response_format: Format | None = Field(default=None, description="An answer that doesn't fit goes back for repair.")
    stream_options: StreamOptions | None = None
    stop: str | list[str] | None = Field(default=None, description="The answer is cut at the first of these.")
    max_tokens: int | None = Field(default=None, ge=1, description="For `passthrough` only.")
    max_completion_tokens: int | None = Field(default=None, ge=1, description="For `passthrough` only.")
    n: int | None = Field(default=None, ge=1, description="Refused above 1.")
    function_call: Any = Field(default=None, description="Refused if it forces a function.")
    logprobs: bool | None = Field(default=None, description="Refused.")

    def require_supported(self) -> None:
        for param, is_asked_for, why in (
            ("function_call", isinstance(self.function_call, dict), "Use tools and tool_choice."),
            ("n", (self.n or 1) > 1, "A request gives one answer. Send one request for each."),
            ("logprobs", self.logprobs, NO_LOGPROBS),
        ):
            if is_asked_for:
                raise unsupported(param, why)

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or []))


def require_model(name: str) -> None:
    if name not in MODELS:
        raise Refusal(404, "model_not_found", f"There is no model {name[:80]!r}. Use: {', '.join(MODELS)}.", "model")

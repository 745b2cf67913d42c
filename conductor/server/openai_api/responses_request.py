"""A request to OpenAI's Responses API, read as the chat that it stands for."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from conductor.server.openai_api.chat_request import (
    NO_LOGPROBS,
    PASS_THROUGH,
    Asking,
    ChatMessage,
    EarlierCall,
    FileData,
    FunctionCall,
    ImageUrl,
    Part,
)
from conductor.server.openai_api.forms import Format, Tool
from conductor.server.refusals import Refusal, unsupported
from conductor.server.schemas import Text

_OUR_WORKING = ("reasoning", "code_interpreter_call")
_CLIENTS_TOOLS = ("function", "custom", "namespace")


class InputPart(BaseModel):
    type: Literal["input_text", "output_text", "refusal", "input_image", "input_file"]
    text: str | None = None
    refusal: Text | None = None
    image_url: str | None = Field(default=None, description="A data: URL. Nothing is fetched.")
    filename: str | None = None
    file_data: str | None = Field(default=None, description="Base64, bare or as a data: URL.")
    file_id: str | None = Field(default=None, description="Of an upload.")

    def as_part(self) -> Part:
        if self.file_id:
            return Part(type="text", text="")  # it is attached beside the conversation
        if self.type == "input_image":
            return Part(type="image_url", image_url=ImageUrl(url=self.image_url or ""))
        if self.type != "input_file":
            return Part(type="text", text=self.text or self.refusal)
        if self.file_data is None or not self.filename:
            message = "A file needs file_id, or filename and file_data. The server fetches nothing."
            raise Refusal(400, "unsupported_value", message, "input")
        return Part(type="file", file=FileData(filename=self.filename, file_data=self.file_data))


class InputItem(BaseModel):
    """A message, or an item of an earlier response."""

    type: str = "message"
    id: str | None = Field(default=None, description="Of an `item_reference`.")
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: str | list[InputPart] | None = None
    name: Text | None = None
    arguments: Text | None = None
    output: str | list[InputPart] | None = None

    @property
    def is_reference(self) -> bool:
        return self.type == "item_reference" or bool(self.id and self.model_fields_set == {"id"})

    def as_message(self) -> ChatMessage:
        if self.type == "message" and self.role:
            return ChatMessage(role=self.role, content=_content(self.content))
        if self.type == "function_call":
            call = FunctionCall(name=self.name or "", arguments=self.arguments or "")
            return ChatMessage(role="assistant", tool_calls=[EarlierCall(function=call)])
        if self.type == "function_call_output":
            return ChatMessage(role="tool", content=_content(self.output))
        what = "A message with no role" if self.type == "message" else f"An item of the type {self.type[:80]!r}"
        raise Refusal(400, "unsupported_value", f"{what} is not supported. Send each earlier turn in full.", "input")


class TextOptions(BaseModel):
    format: Format | None = Field(default=None, description="An answer that doesn't fit goes back for repair.")


class ResponseRequest(Asking):
    """Other fields, such as `temperature`, are accepted and have no effect."""

    input: Annotated[list[InputItem], Field(min_length=1, examples=["What is 2^100 mod 97?"])]
    instructions: Text | None = None
    previous_response_id: str | None = Field(default=None, description="Go on with its conversation and its files.")
    text: TextOptions | None = None
    store: bool | None = Field(default=None, description="If false, the run is deleted once the reply is sent.")
    metadata: dict[str, str] | None = None
    max_output_tokens: int | None = Field(default=None, ge=1, description="For `passthrough` only.")
    background: bool | None = Field(default=None, description="Refused.")
    conversation: Any = Field(default=None, description="Refused.")
    prompt: Any = Field(default=None, description="Refused.")
    top_logprobs: int | None = Field(default=None, description="Refused.")

    @field_validator("input", mode="before", json_schema_input_type=str | list[InputItem])
    @classmethod
    def _items(cls, given: object) -> object:
        """The working of an earlier response comes back with its answer, and is not needed."""
        if isinstance(given, list):
            return [item for item in given if not (isinstance(item, dict) and item.get("type") in _OUR_WORKING)]
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def require_supported(self) -> None:
        tools = self.tools or []
        hosted = any(tool.type not in (*_CLIENTS_TOOLS, "code_interpreter") for tool in tools)
        is_passed_on = self.model == PASS_THROUGH
        for param, is_asked_for, why in (
            ("tools", hosted, "Of the built-in tools, there is only code_interpreter."),
            ("input", is_passed_on and (self.file_ids() or self.referenced()), "Only a strategy has files and runs."),
            ("background", self.background, "POST /v1/runs starts a run that goes on without its client."),
            ("conversation", self.conversation, "Use previous_response_id."),
            ("prompt", self.prompt, "Send its text as instructions."),
            ("top_logprobs", self.top_logprobs, NO_LOGPROBS),
            ("previous_response_id", is_passed_on and self.previous_response_id, "Only a strategy's runs are kept."),
        ):
            if is_asked_for:
                raise unsupported(param, why)

    def messages(self) -> list[ChatMessage]:
        """A strategy gets the instructions apart, as a follow-up must not inherit them."""
        system = [ChatMessage(role="system", content=self.instructions)] if self.instructions else []
        return [*(system if self.model == PASS_THROUGH else []), *(item.as_message() for item in self._new_items())]

    @property
    def interpreter(self) -> Tool | None:
        return next((tool for tool in self.tools or [] if tool.type == "code_interpreter"), None)

    def file_ids(self) -> list[str]:
        container = self.interpreter and self.interpreter.container
        named = container.get("file_ids") or [] if isinstance(container, dict) else []
        if not (isinstance(named, list) and all(isinstance(each, str) for each in named)):
            raise Refusal(400, "invalid_request", "A container's file_ids must be a list of ids.", "tools")
        parts = (part for item in self._new_items() if isinstance(item.content, list) for part in item.content)
        return list(dict.fromkeys([*named, *(part.file_id for part in parts if part.file_id)]))

    def referenced(self) -> str | None:
        """The run that the last `item_reference` is of. That has all the turns before it."""
        if not (ids := [item.id or "" for item in self.input if item.is_reference]):
            return None
        if not (found := re.fullmatch(r"[a-z]{2,3}_([0-9a-f]{16})_\d+", ids[-1])):
            raise no_previous_response("input")
        return found[1]

    def _new_items(self) -> list[InputItem]:
        last = max((at for at, item in enumerate(self.input) if item.is_reference), default=-1)
        return [item for at, item in enumerate(self.input) if at > last or item.role in ("system", "developer")]

    def follows(self) -> str | None:
        if not self.previous_response_id:
            return self.referenced()
        if not (found := re.fullmatch(r"resp_([0-9a-f]{16})", self.previous_response_id)):
            raise no_previous_response()
        return found[1]


def no_previous_response(param: str = "previous_response_id") -> Refusal:
    message = "There is no such earlier response. It may have been deleted, or never stored."
    return Refusal(400, "previous_response_not_found", message, param)


def _content(content: str | list[InputPart] | None) -> str | list[Part] | None:
    return [part.as_part() for part in content] if isinstance(content, list) else content

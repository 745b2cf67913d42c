"""Reads an OpenAI chat request: what it asks for, and what of that we can't honour."""

import re
from pathlib import Path
from typing import Any, Literal, cast, get_args

from pydantic import BaseModel, Field

from conductor.records.run import Strategy
from conductor.server.files import Upload
from conductor.server.refusals import Refusal
from conductor.server.schemas import Attempts, Task, Text
from experts.models import Message

PASS_THROUGH = "passthrough"
MODELS: tuple[str, ...] = (*get_args(Strategy), PASS_THROUGH)
_IMAGE = re.compile(r"data:image/(png|jpe?g|gif|webp);base64,")


class ImageUrl(BaseModel):
    url: str = Field(description="A data: URL. Nothing is fetched.")


class FileData(BaseModel):
    filename: str
    file_data: str = Field(description="Base64, bare or as a data: URL.")


class Part(BaseModel):
    type: Literal["text", "refusal", "image_url", "file"]
    text: Text | None = None
    refusal: Text | None = None
    image_url: ImageUrl | None = None
    file: FileData | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Text | list[Part] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Other fields, such as `temperature`, are accepted and have no effect."""

    model: str = Field(description="A strategy, or `passthrough`.", examples=["conductor"])
    messages: list[ChatMessage] = Field(min_length=1, examples=[[{"role": "user", "content": "What is 2^100 mod 97?"}]])
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    stop: str | list[str] | None = Field(default=None, description="The answer is cut at the first of these.")
    max_tokens: int | None = Field(default=None, ge=1, description="For `passthrough` only.")
    max_completion_tokens: int | None = Field(default=None, ge=1, description="For `passthrough` only.")
    attempts: Attempts = None
    n: int | None = Field(default=None, ge=1, description="Refused above 1.")
    tools: list[Any] | None = Field(default=None, description="Refused, unless `tool_choice` is `none`.")
    tool_choice: Any = None
    functions: list[Any] | None = Field(default=None, description="Refused.")
    logprobs: bool | None = Field(default=None, description="Refused.")
    response_format: dict[str, Any] | None = Field(default=None, description="Refused, unless its type is `text`.")

    def require_supported(self) -> None:
        require_model(self.model)
        no_tools = "The conductor calls its own experts, not a client's tools. Turn tool use off for this model."
        for param, is_asked_for, why in (
            ("tools", self.tools and self.tool_choice != "none", no_tools),
            ("functions", self.functions, no_tools),
            ("n", (self.n or 1) > 1, "A request gives one answer. Send one request for each."),
            ("attempts", self.model == PASS_THROUGH and (self.attempts or 1) > 1, "Only a strategy holds a vote."),
            ("logprobs", self.logprobs, "An answer comes from many calls, so it has no log probabilities."),
            ("response_format", (self.response_format or {}).get("type", "text") != "text", "Ask for it in words."),
        ):
            if is_asked_for:
                raise Refusal(400, "unsupported_parameter", f"{param} is not supported. {why}", param)

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or []))

    def cut_at_stop(self, text: str) -> str:
        return text[: min((text.index(stop) for stop in self.stops if stop in text), default=len(text))]

    def conversation(self) -> tuple[list[Message], list[Upload]]:
        """The messages as text, and what they attach. An image is named by its upload."""
        messages: list[Message] = []
        uploads: dict[str, Upload] = {}  # a file that is sent again replaces the earlier one
        for message in self.messages:
            content = message.content
            parts = content if isinstance(content, list) else [Part(type="text", text=content)]
            texts, images = [part.text or part.refusal or "" for part in parts], []
            for part in parts:
                if part.image_url:
                    image = _image(part.image_url.url, len(uploads) + 1)
                    uploads[image.name] = image
                    images.append(Path(image.name))
                elif part.file and self.model == PASS_THROUGH:
                    raise Refusal(400, "unsupported_value", "Only a strategy can read files.", "messages")
                elif part.file:
                    name, data = part.file.filename, part.file.file_data
                    uploads[name] = Upload(name=name, base64=data.rpartition(",")[2])
                    texts.append(f"(attached: {name})")
            text = "\n".join(filter(None, texts))
            match message.role:
                case "system" | "developer":
                    messages.append(Message("system", text))
                case "user" | "assistant":
                    messages.append(Message(message.role, text, tuple(images)))
                case _:
                    messages.append(Message("user", f"A tool's result:\n{text}"))
        return messages, list(uploads.values())

    def task(self) -> Task:
        """The user's last message is the task, and all else its background."""
        messages, uploads = self.conversation()
        turns = [index for index, message in enumerate(messages) if message.role != "system"]
        if not turns or messages[turns[-1]].role != "user" or not _text(messages[turns[-1]]).strip():
            raise Refusal(400, "invalid_request", "The conversation must end with a message from the user.", "messages")
        asked = messages.pop(turns[-1])
        background = "\n\n".join(f"{each.role.title()}: {_text(each)}" for each in messages if _text(each))
        return Task(
            task=_text(asked),
            background=background,
            files=uploads,
            strategy=cast(Strategy, self.model),
            attempts=self.attempts,
        )


def require_model(name: str) -> None:
    if name not in MODELS:
        raise Refusal(404, "model_not_found", f"There is no model {name[:80]!r}. Use: {', '.join(MODELS)}.", "model")


def _text(message: Message) -> str:
    return "\n".join(filter(None, [message.content, *(f"(attached: {image})" for image in message.images)]))


def _image(url: str, number: int) -> Upload:
    if not (start := _IMAGE.match(url)):
        message = "An image must be a base64 data: URL of a PNG, JPEG, GIF or WebP. The server fetches nothing."
        raise Refusal(400, "unsupported_value", message, "messages")
    return Upload(name=f"image-{number}.{start[1]}", base64=url[start.end() :])

"""Reads a client's messages: their text, what they attach, and the task that they end with."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conductor.inputs import require_text
from conductor.server.files import Upload
from conductor.server.openai_api.chat_request import ChatMessage, Part
from conductor.server.openai_api.content import read_reply
from conductor.server.refusals import Refusal
from experts.models import Message
from experts.text import without_reasoning
from sandbox.worker.files import is_safe_name

_IMAGE = re.compile(r"data:image/(png|jpe?g|gif|webp);base64,")


@dataclass
class Turn:
    message: Message
    """An image is named by its upload."""
    uploads: list[Upload] = field(default_factory=list)
    run_id: str | None = None
    """The run that has the files which this reply of ours named."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.message.content, *(f"(attached: {each})" for each in self.message.images)]))


class Conversation:
    """`param` is the request's field that holds it. One that is not `whole` goes on from a stored run."""

    def __init__(self, messages: Sequence[ChatMessage], param: str, whole: bool = True) -> None:
        self._param, self._whole = param, whole
        self._attached = 0
        self.turns = [self._turn(message) for message in messages]

    @property
    def uploads(self) -> list[Upload]:
        """A file that is sent again replaces the earlier one."""
        return list({upload.name: upload for turn in self.turns for upload in turn.uploads}.values())

    @property
    def last_run_with_files(self) -> str | None:
        return next((turn.run_id for turn in reversed(self.turns) if turn.run_id), None)

    def leave_out_what_is_in(self, run_id: str) -> None:
        """A follow-up has that run's turns and files already."""
        last = max(index for index, turn in enumerate(self.turns) if turn.run_id == run_id)
        self.turns = [turn for index, turn in enumerate(self.turns) if index > last or turn.message.role == "system"]

    def task_and_background(self) -> tuple[str, str]:
        """The user's last message is the task, and all else its background."""
        asked = next((turn for turn in reversed(self.turns) if turn.message.role != "system"), None)
        if not (asked and asked.message.role == "user" and asked.text.strip()):
            message = "The conversation must end with a message from the user."
            raise Refusal(400, "invalid_request", message, self._param)
        others = [turn for turn in self.turns if turn is not asked and turn.text]
        return asked.text, "\n\n".join(f"{turn.message.role.title()}: {turn.text}" for turn in others)

    def images_only(self) -> list[Upload]:
        """For a plain model call, which has no working directory."""
        sent = [turn for turn in self.turns if turn.message.role == "user"]
        if any(len(turn.uploads) > len(turn.message.images) for turn in sent):
            raise Refusal(400, "unsupported_value", "Only a strategy can read files.", self._param)
        named = {str(image) for turn in self.turns for image in turn.message.images}
        return [upload for upload in self.uploads if upload.name in named]

    def _turn(self, message: ChatMessage) -> Turn:
        parts = message.content if isinstance(message.content, list) else [Part(type="text", text=message.content)]
        texts, uploads, images = [part.text or part.refusal or "" for part in parts], [], []
        texts += [
            f"{call.function.name}: {call.function.arguments}" for call in message.tool_calls or [] if call.function
        ]
        for part in parts:
            if part.image_url:
                uploads.append(self._image(part.image_url.url))
                images.append(Path(uploads[-1].name))
            elif part.file:
                uploads.append(Upload(name=part.file.filename, base64=part.file.file_data.rpartition(",")[2]))
                texts.append(f"(attached: {part.file.filename})")
            self._attached += bool(part.image_url or part.file)
        text, run_id = "\n".join(filter(None, texts)), None
        if message.role == "assistant":
            reply = read_reply(text)
            text, run_id = reply.text, reply.run_id
            uploads += [Upload(name=name, base64=data) for name, data in reply.pictures.items() if is_safe_name(name)]
        require_text(text, "A message", may_be_empty=True)
        match message.role:
            case "system" | "developer":
                return Turn(Message("system", text), uploads)
            case "user":
                return Turn(Message("user", text, tuple(images)), uploads)
            case "assistant":  # some clients send our progress back, in <think> tags
                return Turn(Message("assistant", without_reasoning(text), tuple(images)), uploads, run_id)
        return Turn(Message("user", f"A tool's result:\n{text}", tuple(images)), uploads)

    def _image(self, url: str) -> Upload:
        if not (start := _IMAGE.match(url)):
            message = "An image must be a base64 data: URL of a PNG, JPEG, GIF or WebP. The server fetches nothing."
            raise Refusal(400, "unsupported_value", message, self._param)
        # A number could be taken by an image of an earlier run.
        mark = self._attached + 1 if self._whole else hashlib.sha256(url.encode(errors="replace")).hexdigest()[:6]
        return Upload(name=f"image-{mark}.{start[1]}", base64=url[start.end() :])

"""The text that a chat front end shows, and sends back with the next turn.

Pictures go in it as data: URLs, since a link to this server would need a key, and a host that the browser can reach.
"""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from conductor.records.run import Run
from conductor.server.openai_api.narration import evidence
from conductor.wording import describe_unsourced

_PICTURE_BYTES = 2 << 20  # in one reply, as each later request brings them all back
_MOST_NAMES = 20
_KINDS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_LINK = re.compile(r"!?\[([^\[\]\n]{0,300})\]\((?!https?:)<?([^()<>\n]{1,400})>?\)")
_PICTURE = re.compile(r"!\[([^\[\]\n]{0,3000})\]\(data:image/\w{3,4};base64,([A-Za-z0-9+/=]*+)\)")
_FILES = re.compile(r"^Files of run ([0-9a-f]{16}): .*$", re.MULTILINE)


@dataclass(frozen=True)
class EarlierReply:
    text: str
    pictures: dict[str, str]
    """Base64, by name."""
    run_id: str | None
    """The run that has its files."""


def with_extras(answer: str, run: Run, made: Mapping[str, Path], show_evidence: bool) -> str:
    """An answer that has no picture and names no file stays bare, unless evidence is to be shown."""
    names = {PurePosixPath(name).name for name in made}
    pictures = {name: made[name] for name in made if _suffix(name) in _KINDS}

    def unlinked(link: re.Match[str]) -> str:
        name = re.split("[/:]", unquote(link[2]))[-1]
        return (link[1] or name) if name in names else link[0]

    parts = [
        _LINK.sub(unlinked, answer),
        *_embedded(pictures),
        evidence(run).strip() if show_evidence else describe_unsourced(run),
    ]
    if made and run.stored and (pictures or show_evidence or any(name in answer for name in names)):
        listed = ["`" + re.sub(r"[`\s]", " ", name) + "`" for name in made][:_MOST_NAMES]
        parts.append(f"Files of run {run.id}: {', '.join(listed)}{', …' if len(made) > _MOST_NAMES else ''}")
    return "\n\n".join(filter(None, parts))


def read_reply(content: str) -> EarlierReply:
    pictures = {unquote(name): data for name, data in _PICTURE.findall(content)}
    text = _PICTURE.sub(lambda picture: f"(picture: {unquote(picture[1])})", content)
    return EarlierReply(text, pictures, next(reversed(_FILES.findall(text)), None))


def _embedded(pictures: Mapping[str, Path]) -> list[str]:
    shown, room = [], _PICTURE_BYTES
    for name, path in pictures.items():
        if (size := path.stat().st_size) > room:
            shown.append(f"(The picture {quote(name)} is too large to show here.)")
            continue
        room -= size
        data = base64.b64encode(path.read_bytes()).decode()
        shown.append(f"![{quote(name)}](data:image/{_KINDS[_suffix(name)]};base64,{data})")
    return shown


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()

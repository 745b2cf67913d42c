"""A stranger's settings as the user is shown them: in ASCII, one a line, and with no secrets."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from conductor.records.redaction import is_secret
from conductor.trust.harmless import Place

_HIDDEN = "[secret]"
_LONGEST = 400  # so that one value can't push the others off the screen
_SECRET_WORD = "(?:key|token|secret|passw|credential|auth|cookie)"
_SECRET_FLAG = rf"-[\w-]{{0,40}}{_SECRET_WORD}[\w-]{{0,40}}"
# A backslash ends the host for some parsers, so what is before one must stay in sight.
_SECRET_PART = re.compile(
    rf"(://)[^\s/\\?#]+(?=@)|([?&][\w-]+=)[^\s&]+|({_SECRET_FLAG}[ =]|{_SECRET_WORD}\w{{0,40}}=|Bearer )\S+", re.I
)
_VARIABLE = re.compile(r"(\$\{\w+\})")


def name_of(place: Place) -> str:
    parts = (str(part + 1) if isinstance(part, int) else part for part in place)
    return _cut(".".join(part if re.fullmatch(r"[\w-]+", part, re.ASCII) else json.dumps(part) for part in parts))


def listing(settings: Mapping[Place, Any]) -> str:
    return "\n".join(
        f"  {name_of(place)} = {_cut(json.dumps(_without_secrets(value, _holds_secret(place)), default=str))}"
        for place, value in settings.items()
    )


def _holds_secret(place: Place) -> bool:
    """Only its own name counts: a server that is called `keys` must not get its command hidden."""
    name = str(place[-1])
    is_header = len(place) == 4 and place[2] == "headers"
    return is_header or (name != "api_key_env" and bool(re.search(_SECRET_WORD, name, re.I)))


def _without_secrets(value: Any, secret: bool) -> Any:
    if isinstance(value, dict):
        return {name: _without_secrets(inner, secret or _holds_secret((name,))) for name, inner in value.items()}
    if isinstance(value, list):
        return [
            _without_secrets(inner, secret or bool(re.fullmatch(_SECRET_FLAG, str(before), re.I)))
            for before, inner in zip(["", *value], value, strict=False)
        ]
    if secret:
        return _hidden(str(value))
    if not isinstance(value, str):
        return value
    if is_secret(key := os.environ.get("OPENAI_API_KEY", "").strip()):
        value = value.replace(key, _HIDDEN)
    return _SECRET_PART.sub(_hide_part, value)


def _hide_part(found: re.Match[str]) -> str:
    lead = found[1] or found[2] or found[3]
    return lead + _hidden(found[0].removeprefix(lead))


def _hidden(text: str) -> str:
    """Which variables it reads is what the user most needs to see."""
    return "".join(part if _VARIABLE.fullmatch(part) else _HIDDEN for part in _VARIABLE.split(text) if part)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}... and {len(text) - _LONGEST:,} more characters"

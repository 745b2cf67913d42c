"""A check of the answer's form: JSON that fits the user's schema. Passing it is no evidence that the answer is true."""

import json
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import anyio

from conductor.errors import InputError, install_hint
from conductor.records.events import AnswerChecked, ConductorReplied
from conductor.session import Session

MOST_SCHEMA_CHARACTERS = 100_000
_PATIENCE_SECONDS = 30
_MOST_STARTS = 100
# Not an indented or a keyed value, which may be a piece of broken JSON.
_JSON_STARTS = re.compile(r"(?:^|[^\W\d]\**[:：]\** *|\bis )`?(?=[{\[])", re.MULTILINE)


@dataclass(frozen=True)
class Fitted:
    text: str
    """Bare JSON if it fits, and else the answer as it was given."""
    feedback: str = ""
    """What to tell the conductor, if it doesn't fit."""


async def require_usable(schema: dict[str, Any]) -> None:
    """Find the user's mistakes before any model call is paid for."""
    if len(json.dumps(schema)) > MOST_SCHEMA_CHARACTERS:
        raise InputError(f"The schema is longer than {MOST_SCHEMA_CHARACTERS:,} characters.")
    if isinstance(problem := await _validate(schema, []), str):
        raise InputError(f"The schema can't be used: {problem}")


async def fit(session: Session, round_number: int, answer: str) -> Fitted:
    """Only a failure is recorded, so that nobody takes a pass for a check of the answer's truth."""
    schema = session.request.answer_schema or {}
    readings = _readings(answer, _reply(session, round_number), schema)
    found = await _validate(schema, readings) if readings else [[f"It is not valid JSON: {_syntax_error(answer)}"]]
    if not isinstance(found, str) and [] in found:
        return Fitted(readings[found.index([])])
    reason = found if isinstance(found, str) else "\n".join(found[0])
    step = f"{round_number}.schema"
    session.journal.emit(AnswerChecked(step=step, source="schema", answer=answer, passed=False, reason=reason, code=""))
    return Fitted(answer, f"That answer doesn't fit the JSON schema:\n{reason}\nGive the final answer again, as JSON.")


def _reply(session: Session, round_number: int) -> str:
    place = (session.journal.attempt, round_number)
    replies = (event for event in reversed(session.journal.events) if isinstance(event, ConductorReplied))
    return next((event.text for event in replies if (event.attempt, event.round) == place), "")


def _readings(answer: str, reply: str, schema: dict[str, Any]) -> list[str]:
    """The JSON texts that the answer may stand for, the likeliest first."""
    # The reader of answers knows no JSON, and may have picked a phrase out of one of its strings.
    closing, rest = _last_json(reply)
    readings = [closing] if answer in closing and not "".join(rest.split()).strip('`"*.') else []
    if not _syntax_error(answer):
        readings.append(answer)
    elif within := _last_json(answer)[0]:
        readings.append(within)
    if not _JSON_STARTS.search(answer):
        readings.append(json.dumps(answer, ensure_ascii=False))
    # Clients ask for a lone value as an object with one field.
    if isinstance(fields := schema.get("properties"), dict) and len(fields) == 1:
        name = json.dumps(next(iter(fields)), ensure_ascii=False)
        readings += [f"{{{name}: {text}}}" for text in readings if not text.startswith("{")]
    return list(dict.fromkeys(readings))


def _last_json(text: str) -> tuple[str, str]:
    """The last object or array, and what follows it."""
    found, end = "", 0
    for start in [match.end() for match in _JSON_STARTS.finditer(text)][-_MOST_STARTS:]:
        if start >= end:
            with suppress(ValueError, RecursionError):
                end = _DECODER.raw_decode(text, start)[1]
                found = text[start:end]
    return found, text[end:]


def _syntax_error(text: str) -> str | None:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def _no_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


_DECODER = json.JSONDecoder(parse_constant=_no_constant)


async def _validate(schema: dict[str, Any], texts: list[str]) -> list[list[str]] | str:
    """Each text's faults, or why there is no verdict."""
    if not find_spec("jsonschema_rs"):
        raise InputError(f"A schema needs the `serve` extra. {install_hint('serve')}")
    command = [sys.executable, "-P", str(Path(__file__).with_name("schema_worker.py"))]
    with anyio.move_on_after(_PATIENCE_SECONDS):
        done = await anyio.run_process(command, input=json.dumps([schema, texts]).encode(), check=False)
        if done.returncode == 0:
            verdicts: list[list[str]] | str = json.loads(done.stdout)
            return verdicts
    return "Checking it took too much time or memory."

"""Experts as tools, and tool calls as calls to experts."""

import json

from conductor.dialects.briefing import Briefing
from conductor.dialects.prompts import prompt
from conductor.dialects.turn import Call
from experts.models import Tool
from experts.names import name_key
from experts.registry import Entry

_PERSONA = "ask_expert"
_ARGUMENTS = {"arguments", "parameters"}
_RUNS_CODE = ("python", "interpreter", "code", "jupyter")


def tools_for(briefing: Briefing) -> list[Tool]:
    """Each expert on the roster, and one more tool for any persona."""
    tools = [
        Tool(name, entry.purpose, entry.parameters or _strings("code" if entry.traits.runs_code else "instruction"))
        for name, entry in _by_tool_name(briefing).items()
    ]
    return [*tools, Tool(_PERSONA, prompt("persona_tool"), _strings("name", "instruction"))]


def as_call(name: str, arguments: object, briefing: Briefing) -> Call:
    """`arguments` is JSON text, or what that holds. No persona plays a tool that isn't there: it would invent."""
    entries = _by_tool_name(briefing)
    by_key = {name_key(entry.name): entry for entry in entries.values()}
    entry = entries.get(name) or by_key.get(name_key(name))
    entry = entry or (briefing.interpreter if any(word in name.lower() for word in _RUNS_CODE) else None)
    expert = entry.name if entry else " ".join(name.split())[:60] or "Tool"
    try:
        given = json.loads(arguments, strict=False) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        return Call(expert, str(arguments), f"Not run: the arguments are not valid JSON ({error}).")
    if name == _PERSONA and isinstance(given, dict):
        return Call(" ".join(str(given.get("name") or "Generalist").split())[:60], _instruction(given))
    if entry and entry.parameters and isinstance(given, dict):
        return Call(expert, entry.instruction_for(given))
    missing = f"Not run: there is no such tool. The tools: {', '.join([*entries, _PERSONA])}."
    return Call(expert, _instruction(given), None if entry else missing)


def from_json(text: str, briefing: Briefing) -> Call:
    """What a model writes between <tool_call> tags."""
    try:
        call = json.loads(text, strict=False)
        return as_call(str(call["name"]), call.get("arguments", call.get("parameters", {})), briefing)
    except (ValueError, LookupError, TypeError, RecursionError):
        return Call("Tool", text, 'Not run: a tool call must be a JSON object with "name" and "arguments".')


def bare_calls(text: str, briefing: Briefing) -> list[Call]:
    """A reply that is only calls to real tools, as JSON. A server may drop the mark before them, and parse nothing."""
    try:
        given = json.loads(text.strip().removeprefix("<tool_call>").removeprefix("<|tool_call|>"), strict=False)
    except (ValueError, RecursionError):
        return []
    calls, names = given if isinstance(given, list) else [given], [*_by_tool_name(briefing), _PERSONA]
    are_calls = all(isinstance(each, dict) and each.get("name") in names and each.keys() & _ARGUMENTS for each in calls)
    return [from_json(json.dumps(each), briefing) for each in calls] if are_calls else []


def _instruction(given: object) -> str:
    """Models name the one argument as they please."""
    if isinstance(given, dict):
        given = (
            given.get("instruction") or given.get("code") or (next(iter(given.values())) if len(given) == 1 else given)
        )
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def _by_tool_name(briefing: Briefing) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for number, entry in enumerate(briefing.roster):
        name = "_".join(
            "".join(each if each.isascii() and each.isalnum() else " " for each in entry.name.lower()).split()
        )
        entries[name if name and name not in (*entries, _PERSONA) else f"{name or 'expert'}_{number}"] = entry
    return entries


def _strings(*names: str) -> dict[str, object]:
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": list(names)}

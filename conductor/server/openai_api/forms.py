"""The form that a client wants its answer in. Both of OpenAI's APIs ask for it by a format or by a forced tool."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from conductor.server.refusals import Refusal, unsupported
from conductor.server.schemas import JsonSchema, Text

_ANY_OBJECT = {"type": "object"}


class Described(BaseModel):
    """A named schema, or a function. Chat nests it in a field of its own, and Responses doesn't."""

    name: Text = ""
    description: Text | None = None
    format_schema: JsonSchema | None = Field(default=None, alias="schema")
    parameters: JsonSchema | None = None

    def as_schema(self) -> dict[str, Any]:
        described = {"description": self.description} if self.description else {}
        return described | (self.format_schema or self.parameters or _ANY_OBJECT)


class Format(Described):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: Described | None = None


class Tool(Described):
    type: str
    function: Described | None = None
    container: Any = None

    @property
    def inner(self) -> Described:
        return self.function or self


class AllowedTools(BaseModel):
    mode: Literal["auto", "required"] = "auto"
    tools: list[Tool] = []


class ToolChoice(Tool, AllowedTools):
    allowed_tools: AllowedTools | None = None


Choice = Literal["none", "auto", "required"] | ToolChoice | None


@dataclass(frozen=True)
class Form:
    schema: dict[str, Any]
    param: str
    """The request's field that it came from."""
    tools: Sequence[str] = ()
    """If there are any, the answer goes back as a call to one of them."""

    def call(self, answer: str) -> tuple[str, str]:
        """The tool's name and its arguments."""
        if len(self.tools) == 1:
            return self.tools[0], answer
        ((name, arguments),) = json.loads(answer).items()
        return name, json.dumps(arguments)


def form_of(wanted: Format | None, param: str, tools: Sequence[Tool], choice: Choice) -> Form | None:
    """Tools that the model is free to leave alone are left alone: the conductor calls its own experts."""
    if forced := _forced(tools, choice):
        return Form(_schema_of(forced), "tools", list(forced))
    if wanted is None or wanted.type == "text":
        return None
    if wanted.type == "json_schema" and (wanted.json_schema or wanted).format_schema is None:
        raise Refusal(400, "invalid_request", f"{param} has the type json_schema, but no schema.", param)
    return Form((wanted.json_schema or wanted).as_schema(), param)


def _forced(tools: Sequence[Tool], choice: Choice) -> dict[str, Described]:
    chosen: Sequence[Tool]
    if not isinstance(choice, ToolChoice):
        chosen = tools if choice == "required" else []
    elif choice.type == "allowed_tools":
        allowed = choice.allowed_tools or choice
        chosen = allowed.tools if allowed.mode == "required" else []
    else:
        chosen = [choice]
    functions = {tool.inner.name: tool.inner for tool in tools if tool.type == "function"}
    for tool in chosen:
        if tool.type not in ("function", "code_interpreter"):
            raise unsupported("tool_choice", "Only a function can be forced.")
        if tool.type == "function" and tool.inner.name not in functions:
            message = f"tool_choice names {tool.inner.name[:80]!r}, which is not in tools."
            raise Refusal(400, "invalid_request", message, "tool_choice")
    return {tool.inner.name: functions[tool.inner.name] for tool in chosen if tool.type == "function"}


def _schema_of(functions: dict[str, Described]) -> dict[str, Any]:
    schemas = {name: function.as_schema() for name, function in functions.items()}
    if len(schemas) == 1:
        return schemas.popitem()[1]
    # An id keeps each one's references, such as #/$defs/Item, within itself.
    choices = {name: {"$id": f"urn:tool:{number}", **each} for number, (name, each) in enumerate(schemas.items())}
    only_one = {"additionalProperties": False, "minProperties": 1, "maxProperties": 1}
    return {"description": "Give exactly one of these fields.", "type": "object", "properties": choices, **only_one}

"""The JSON Schema of an expert's arguments, as words for the conductor and as a way to read its instruction."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from experts.protocol import ExpertError

_Schema = Mapping[str, Any]
_FENCED = re.compile(r"```(?:json)?\n(.*)\n```", re.S | re.I)
_MOST_DEPTH = 4
_MOST_FAULTS = 8
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def describe_arguments(schema: _Schema) -> str:
    if not schema.get("properties"):
        return "It takes no arguments."
    if (sole := _sole_argument(schema)) is None:
        return f"Send a JSON object: {_shape(schema, schema)}"
    plain = f"Send only its `{sole}`: {_shape(schema['properties'][sole], schema)}."
    return plain if len(schema["properties"]) == 1 else f"{plain} Or a JSON object: {_shape(schema, schema)}"


def as_parameters(schema: _Schema) -> str:
    """As in a function's signature."""
    required, fields = schema.get("required", ()), (schema.get("properties") or {}).items()
    return ", ".join(
        f"{name}: {'' if name in required else 'optional '}{_shape(each, schema, 1)}" for name, each in fields
    )


def read_arguments(instruction: str, schema: _Schema) -> dict[str, Any]:
    """The values are for the caller to check. Unknown names are refused here, as most tools would ignore them."""
    text, properties = instruction.strip(), schema.get("properties") or {}
    value, problem = text, "it is not an object"
    try:
        value = json.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text, strict=False)
    except (ValueError, RecursionError) as error:
        problem = str(error)
    if not properties:
        return value if isinstance(value, dict) else {}
    sole = _sole_argument(schema)
    if isinstance(value, dict) and (sole is None or sole in value or value.keys() <= properties.keys()):
        unknown = value.keys() - properties.keys()
        if not unknown or schema.get("additionalProperties"):
            return value
        problem = f"there is no argument {min(unknown)!r}"
    elif sole is not None:
        return {sole: text if _takes_text(properties[sole], schema) else value}
    raise ExpertError(f"The arguments can't be read: {problem}. {describe_arguments(schema)}")


def write_arguments(arguments: Mapping[str, Any], schema: _Schema | None) -> str:
    """The instruction for arguments that came apart from any text, as in a tool call."""
    properties = (schema.get("properties") or {}) if schema else {}
    if arguments.keys() == {"instruction"} and "instruction" not in properties:
        if isinstance(instruction := arguments["instruction"], str):
            return instruction
    elif schema and (sole := _sole_argument(schema)) and arguments.keys() - properties.keys():
        arguments = {sole: None, **arguments}  # or a misspelt name would make all of it that argument's text
    return json.dumps(to_jsonable_python(arguments), ensure_ascii=False)


def is_json_object(instruction: str) -> bool:
    """Whether it begins as one, in a fence or not."""
    return bool(re.match(r'\s*(?:```(?:json)?\s*)?\{\s*"', instruction, re.I))


def faults(error: ValidationError) -> str:
    """Each by name, without the value, which may be long or a secret."""
    named = [
        f"{'.'.join(map(str, fault['loc']))[:80]}: ".removeprefix(": ")
        + ("there is none of that name" if fault["type"] == "extra_forbidden" else fault["msg"])
        for fault in error.errors()[:_MOST_FAULTS]
    ]
    return "; ".join(named).replace("Value error, ", "").rstrip(".")


def _sole_argument(schema: _Schema) -> str | None:
    """The one argument that is enough for a call."""
    properties = schema.get("properties") or {}
    needed = [name for name in schema.get("required") or properties if name in properties]
    return needed[0] if len(needed) == 1 else None


def _takes_text(schema: Any, root: _Schema) -> bool:
    schema = _resolved(schema, root)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return any("string" in _resolved(option, root).get("type", "") for option in options)
    return "string" in schema.get("type", "")


def _resolved(schema: Any, root: _Schema) -> _Schema:
    if not isinstance(schema, Mapping):  # `true` is a schema too
        return {}
    definitions = root.get("$defs") or root.get("definitions") or {}
    target = definitions.get(str(schema.get("$ref", "")).rpartition("/")[2])
    return {**target, **schema} if isinstance(target, Mapping) else schema


def _shape(schema: Any, root: _Schema, depth: int = 0) -> str:
    """Such as `{"city": string (Where.), "days": optional integer}`."""
    schema = _resolved(schema, root)
    kind = schema.get("type", "anything")
    if depth >= _MOST_DEPTH:
        shape = str(kind)
    elif choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        shape = " or ".join(json.dumps(choice, ensure_ascii=False) for choice in choices[:20])
    elif options := schema.get("anyOf") or schema.get("oneOf"):
        shape = " or ".join(_shape(option, root, depth + 1) for option in options if option != {"type": "null"})
    elif properties := schema.get("properties"):
        fields = [
            f'"{name}": {"" if name in schema.get("required", ()) else "optional "}{_shape(field, root, depth + 1)}'
            for name, field in properties.items()
        ]
        shape = "{" + ", ".join(fields) + "}"
    elif kind == "array":
        shape = f"[{_shape(schema.get('items'), root, depth + 1)}, ...]"
    else:
        shape = kind if isinstance(kind, str) else " or ".join(kind)
    meaning = " ".join(str(schema.get("description", "")).split())[:150] if depth or schema is not root else ""
    notes = [schema.get("format"), *(f"{sign} {schema[key]}" for key, sign in _BOUNDS.items() if key in schema)]
    if schema.get("default") is not None:
        notes.append(f"{json.dumps(schema['default'], ensure_ascii=False)[:40]} unless given")
    said = ", ".join(str(note) for note in (*notes, meaning) if note)
    return f"{shape} ({said})" if said else shape

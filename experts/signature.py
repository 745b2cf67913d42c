"""Reads an expert's signature: which parameters are its arguments, which is the context, and which its options."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from experts.arguments import describe_arguments, faults, read_arguments
from experts.options import read_options
from experts.protocol import Context, ExpertError

_Function = Callable[..., Any]
_CONTEXT_NAMES = ("context", "ctx")
_UNTYPED = (Parameter.empty, Any, object)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_CONFIG = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, regex_engine="python-re")


@dataclass(frozen=True)
class Signature:
    parameters: list[Parameter] = field(default_factory=list)
    context: str | None = None
    """The name of the parameter that gets the context."""
    options: type[BaseModel] | None = None
    """The model of the parameter `options`."""
    instruction: str | None = None
    """The name of the parameter that takes the instruction as it is, where there are no `arguments`."""
    arguments: type[BaseModel] | None = None

    @functools.cached_property
    def schema(self) -> dict[str, Any] | None:
        if self.arguments is None:
            return None
        schema = self.arguments.model_json_schema(schema_generator=_Schema)
        return {key: part for key, part in schema.items() if key != "title"} | {"additionalProperties": False}

    def call(self, function: _Function, instruction: str, context: Context) -> Any:
        if not (self.instruction or self.arguments):
            return function(instruction)
        values: dict[str, Any] = {self.instruction: instruction} if self.instruction else self._read(instruction)
        if self.context:
            values[self.context] = context
        if self.options:
            values["options"] = read_options(self.options, context.options)
        leading = [values.pop(each.name, each.default) for each in self.parameters[: self._by_position()]]
        return function(*leading, **values)

    def _by_position(self) -> int:
        """How many. A decorator's wrapper may have its own names for the instruction and the context."""
        count = sum(each.kind is Parameter.POSITIONAL_ONLY for each in self.parameters)
        leading = [each.name for each in self.parameters[:2] if each.kind < Parameter.KEYWORD_ONLY]
        if leading == [self.instruction, self.context] and self.context not in _CONTEXT_NAMES:
            return max(count, 2)
        return max(count, leading[:1] == [self.instruction])

    def _read(self, instruction: str) -> dict[str, Any]:
        assert self.arguments and self.schema
        try:
            valid = self.arguments.model_validate(read_arguments(instruction, self.schema))
        except ValidationError as error:
            raise ExpertError(f"Bad arguments: {faults(error)}. {describe_arguments(self.schema)}") from None
        return {str(each.alias): getattr(valid, name) for name, each in self.arguments.model_fields.items()}


def read_signature(function: _Function) -> Signature:
    """A TypeError says why no call could fill it."""
    try:
        written = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have none
        return Signature()
    bound = function.keywords if isinstance(function, functools.partial) else {}
    parameters = [_resolved(parameter, function) for parameter in written if parameter.name not in bound]
    options = next((each.annotation for each in parameters if each.name == "options" and _is_model(each)), None)
    rest = [each for each in parameters if not (options and each.name == "options")]
    context = _context_among(rest)
    rest = [each for each in rest if each.name != context]
    if _takes_an_instruction(rest):
        return Signature(parameters, context, options, instruction=rest[0].name)
    try:
        return Signature(parameters, context, options, arguments=_arguments_model(rest))
    except TypeError as error:
        raise TypeError(f"{getattr(function, '__qualname__', 'This function')} can't be an expert: {error}") from None


def _resolved(parameter: Parameter, function: Any) -> Parameter:
    """One by one, as the context's type may be imported for type checkers only. What can't be found stays text."""
    if parameter.annotation is Parameter.empty:
        return parameter
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    names = getattr(function, "__globals__", None) or getattr(inspect.getmodule(function), "__dict__", {})
    holder: Any = SimpleNamespace(__annotations__={"it": parameter.annotation})
    try:
        return parameter.replace(annotation=get_type_hints(holder, names, include_extras=True)["it"])
    except Exception:  # an annotation is any expression
        return parameter.replace(annotation=str(parameter.annotation))


def _is_model(parameter: Parameter) -> bool:
    return inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, BaseModel)


def _context_among(parameters: list[Parameter]) -> str | None:
    """The one of that type or name, or else the second of `(instruction, helper)`."""
    for place, parameter in enumerate(parameters):
        kind = parameter.annotation
        if kind is Context or Context in get_args(kind) or (isinstance(kind, str) and kind.endswith("Context")):
            return parameter.name
        if place and parameter.name in _CONTEXT_NAMES and not _is_typed(parameter):
            return parameter.name
    if len(parameters) < 2 or not _is_text(parameters[0]):
        return None
    second = parameters[1]
    is_needed = second.default is Parameter.empty and second.kind < Parameter.KEYWORD_ONLY
    is_data = second.annotation not in _UNTYPED and (_is_typed(second) or parameters[0].name != "instruction")
    return second.name if is_needed and not is_data else None


def _takes_an_instruction(parameters: list[Parameter]) -> bool:
    """Beside a parameter named `instruction`, those with a default are the author's own."""
    if not parameters or not _is_text(first := parameters[0]) or first.kind is Parameter.VAR_KEYWORD:
        return False
    others = [each for each in parameters[1:] if each.kind not in _VARIADIC]
    if any(each.default is Parameter.empty for each in others):
        return False
    return first.name == "instruction" or not any(map(_is_offered, others))


def _is_text(parameter: Parameter) -> bool:
    kind = parameter.annotation
    return kind in (str, *_UNTYPED) or (parameter.name == "instruction" and (kind == str | None or type(kind) is str))


def _is_typed(parameter: Parameter) -> bool:
    return parameter.annotation not in _UNTYPED and not _problem(parameter)


def _is_offered(optional: Parameter) -> bool:
    return _is_typed(optional) and not optional.name.startswith("_")


def _problem(parameter: Parameter) -> str | None:
    """Why a model couldn't write a value for it."""
    kind = parameter.annotation
    if parameter.kind in _VARIADIC:
        return f"`{parameter}` has no one name or type. Take a list or a dict."
    if kind is Parameter.empty:
        return f"`{parameter.name}` needs a type, as in `{parameter.name}: int`."
    if isinstance(kind, str):
        return f"the type of `{parameter.name}`, {kind}, can't be found. Define or import it at the top of the module."
    try:
        TypeAdapter(list[kind], config=_CONFIG).json_schema()  # type: ignore[valid-type]
    except PydanticUserError:
        return f"`{parameter}` can't be written as JSON. Use numbers, text, lists, dicts or pydantic models."
    return None


def _arguments_model(parameters: list[Parameter]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for place, parameter in enumerate(parameters):
        is_needed = parameter.default is Parameter.empty
        if is_needed and (problem := _problem(parameter)):
            raise TypeError(problem)
        if is_needed or _is_offered(parameter):
            # By alias, as a name such as `json` or `copy` would clash with the model's methods.
            kind = Annotated[parameter.annotation, Field(alias=parameter.name)]  # type: ignore[name-defined]
            fields[f"argument_{place}"] = (kind, ... if is_needed else parameter.default)
    return create_model("Arguments", __config__=_CONFIG, **fields)


class _Schema(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A default that is free text may be a key or a path, and models and clients read the schema."""
        found = super().default_schema(schema)
        if isinstance(found.get("default"), str | list | Mapping) and "enum" not in found:
            del found["default"]
        return found

"""Pins the public Python API, the commands and flags, the settings and the events. The service's tests pin its routes.

A line in promises.txt is never removed or changed. `python -m tests.test_promises` adds the new ones.
"""

import dataclasses
import inspect
import typing
from importlib import import_module
from pathlib import Path

import typer
from pydantic import BaseModel

from conductor import Event
from conductor.__main__ import build_app
from conductor.api import _SolveOptions
from conductor.settings import Settings

PROMISES = Path(__file__).with_name("promises.txt")
MODULES = [
    "conductor",
    "conductor.events",
    "conductor.run",
    "conductor.evals.graders",
    "experts",
    "experts.models",
    "experts.testing",
    "sandbox",
]


def describe(name, thing):
    yield name
    if inspect.isfunction(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            where = place if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else parameter.kind.description
            yield f"{name}({parameter.name}: {where}{', required' if parameter.default is parameter.empty else ''})"
    elif inspect.isclass(thing) and issubclass(thing, BaseModel):
        for field in (*thing.model_fields, *thing.model_computed_fields):
            annotation = getattr(thing.model_fields.get(field), "annotation", None)
            yield f"{name}.{field}"
            for part in (annotation, *typing.get_args(annotation)):
                if typing.get_origin(part) is typing.Literal:
                    yield from (f"{name}.{field} = {choice}" for choice in typing.get_args(part))
                elif inspect.isclass(part) and issubclass(part, BaseModel):
                    yield from describe(part.__name__, part)
    elif dataclasses.is_dataclass(thing):
        yield from (f"{name}.{field.name}: {place}" for place, field in enumerate(dataclasses.fields(thing)))
    elif inspect.isclass(thing):
        for member, value in vars(thing).items():
            if not member.startswith("_") or (member == "__init__" and typing.Protocol not in thing.__bases__):
                yield from describe(f"{name}.{member}", value)


def flags(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-"))
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


def current():
    lines = {*flags("$ conductor", typer.main.get_command(build_app())), *describe("Settings", Settings)}
    lines |= {f"conductor.Conductor.solve({option}: keyword-only)" for option in _SolveOptions.__annotations__}
    for event in typing.get_args(typing.get_args(Event)[0]):
        lines.update(describe(event.__name__, event))
    for module in map(import_module, MODULES):
        for name in module.__all__:
            lines.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    return lines


def test_every_promise_is_kept():
    assert sorted(set(PROMISES.read_text().splitlines()) - current()) == []


def test_nothing_is_public_by_accident():
    assert sorted(current() - set(PROMISES.read_text().splitlines())) == []


if __name__ == "__main__":
    PROMISES.write_text("".join(f"{line}\n" for line in sorted(current() | set(PROMISES.read_text().splitlines()))))

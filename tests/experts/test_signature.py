from __future__ import annotations

import datetime
import functools
import json
import socket
from typing import TYPE_CHECKING, Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from conductor import Conductor, InputError
from experts import Context, expert
from experts.registry import Registry
from experts.testing import ScriptedModel, consult
from tests.endpoint import Endpoint, call, final, tool_calls

if TYPE_CHECKING:
    import experts as only_for_types


class Point(BaseModel):
    x: float
    y: float


class Rates(BaseModel):
    rate: float = 2


def double(n: int):
    return n * 2


def convert(amount: Annotated[float, Field(gt=0)], currency: Literal["EUR", "JPY"], options: Rates, digits: int = 2):
    """Converts dollars."""
    return f"{amount * options.rate:.{digits}f} {currency}"


def search(query: str, limit: int = 5, key: str = "hunter2", _cache: int = 0, link: socket.socket | None = None):
    return [query, limit, key]


def norm(point: Point, /):
    return abs(complex(point.x, point.y))


async def weekday(context: Context, json: datetime.date):
    return f"{json:%A} {context.has_model}"


def quote(question: str, context: str):
    return f"{question}|{context}"


def today():
    return "Friday"


def plain(instruction: str, helper: only_for_types.Context, times: int = 2):
    return f"{instruction * times} {helper.has_model}"


def entry_of(candidate):
    registry = Registry()
    registry.add(candidate)
    return registry.entries[0]


@pytest.mark.parametrize(
    ("function", "instruction", "output"),
    [
        (double, "21", "42"),
        (double, '{"n": "21"}', "42"),
        (double, {"instruction": "21"}, "42"),
        (convert, '```json\n{"amount": "2.5", "currency": "EUR"}\n```', "5.00 EUR"),
        (convert, {"amount": 1, "currency": "JPY", "digits": 0}, "2 JPY"),
        (functools.partial(convert, currency="JPY"), "3", "6.00 JPY"),
        (search, '{"a": 1}', '["{\\"a\\": 1}", 5, "hunter2"]'),
        (search, {"query": 1984, "limit": "2"}, '["1984", 2, "hunter2"]'),
        (norm, '{"x": 3, "y": 4}', "5.0"),
        (norm, {"point": {"x": 3, "y": 4}}, "5.0"),
        (weekday, "2026-12-25", "Friday False"),
        (quote, {"question": "a", "context": "b"}, "a|b"),
        (today, "Which day is it?", "Friday"),
        (plain, '{"times": 1}', '{"times": 1}{"times": 1} False'),
    ],
)
def test_arguments_are_converted(function, instruction, output):
    reply = consult(function, instruction)
    assert (reply.ok, reply.output) == (True, output)


@pytest.mark.parametrize(
    ("function", "instruction", "cause"),
    [
        (double, "twenty", "n: Input should be a valid integer"),
        (convert, "5 dollars in euros", "The arguments can't be read"),
        (convert, {"amount": -1, "currency": "GBP"}, "amount: Input should be greater than 0; currency: Input should"),
        (convert, '{"amount": Infinity, "currency": "EUR"}', "finite"),
        (convert, {"amount": 1}, "currency: Field required"),
        (search, {"qeury": "cats"}, "there is no argument 'qeury'"),
        (search, {"limit": 1}, "query: Field required"),
        (search, {"query": "cats", "_cache": 1}, "there is no argument '_cache'"),
    ],
)
def test_a_bad_argument_comes_back_with_the_cause_and_the_form(function, instruction, cause):
    reply = consult(function, instruction)
    assert not reply.ok
    assert cause in reply.output
    assert "Send " in reply.output


def test_the_roster_describes_the_arguments_and_no_default_text():
    assert entry_of(convert).description == (
        'Converts dollars. Send a JSON object: {"amount": number (> 0), "currency": "EUR" or "JPY", '
        '"digits": optional integer (2 unless given)}'
    )
    assert list(entry_of(search).parameters["properties"]) == ["query", "limit", "key"]
    assert "hunter2" not in json.dumps(entry_of(search).parameters)
    assert (entry_of(plain).parameters, entry_of(plain).description) == (None, "")


def test_a_signature_that_cannot_work_is_refused_at_load():
    def variadic(*numbers: int): ...
    def untyped(amount: float, currency): ...
    def opaque(connection: socket.socket): ...
    def unknown(thing: only_for_types.Thing): ...

    class Adder:
        def consult(self, a: int, b): ...

    for candidate, cause in [
        (variadic, "Take a list"),
        (untyped, "`currency` needs a type"),
        (opaque, "can't be written as JSON"),
        (unknown, "only_for_types.Thing, can't be found"),
        (Adder, "Adder.consult can't be an expert: `b` needs a type"),
    ]:
        with pytest.raises(TypeError, match=cause):
            entry_of(candidate)


def test_options_are_converted_and_a_misspelt_one_is_refused(monkeypatch):
    monkeypatch.setenv("CONDUCTOR_OPTIONS__TO_EUROS__RATE", "0.5")
    settings = {"experts": [expert("To Euros")(convert)], "allowed_experts": []}
    with Conductor(**settings) as conductor:
        assert conductor.consult("To Euros", {"amount": 3, "currency": "EUR"}).output == "1.50 EUR"
    model = ScriptedModel()
    with (
        Conductor(model, **settings, options={"To Euros": {"rat": 1}}) as conductor,
        pytest.raises(InputError, match=r"Expert To Euros: rat: there is none of that name\. Its options: rate"),
    ):
        conductor.solve("Convert $3.")
    assert model.requests == []


def test_options_for_no_expert_are_pointed_out():
    reports = []
    Registry(report=reports.append).check_options({"Calculater": {"timeout": 1}})
    assert reports == ["The settings have options for Calculater, and no expert has that name."]


def test_the_conductor_mends_a_bad_argument_and_passes_text_by_reference():
    model = ScriptedModel(
        call("Quote", '{"question": "<<task>>"}'),
        call("Quote", '{"question": "<<task>>", "context": "b"}'),
        final("<<output>>"),
    )
    with Conductor(model, experts=[quote], allowed_experts=[], self_check=False) as conductor:
        assert conductor.solve('Say "hi".').answer == 'Say "hi".|b'
    assert "context: Field required" in model.requests[1][-1].content


def test_native_tool_calls_get_the_same_schema():
    settings = {"experts": [convert], "allowed_experts": [], "self_check": False, "dialect": "tools"}
    with (
        Endpoint(tool_calls(("convert", {"amount": 4, "currency": "EUR"})), final("<<output>>")) as endpoint,
        Conductor("m", base_url=endpoint.url, **settings) as conductor,
    ):
        assert conductor.solve("Convert $4.").answer == "8.00 EUR"
    tool = endpoint.requests[0]["tools"][0]["function"]
    assert (tool["description"], tool["parameters"]) == ("Converts dollars.", entry_of(convert).parameters)

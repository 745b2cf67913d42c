"""A schema as a check: which replies fit, and what a schema can't do."""

import json

import pytest

from conductor.checks import schema
from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import Settings
from experts.testing import ScriptedModel

pytestmark = pytest.mark.anyio
OBJECT = {"type": "object"}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


async def solved(reply, answer_schema):
    settings = Settings(sandbox="local", pool_size=0, store=False, model="scripted")
    async with Engine(settings, model=ScriptedModel(reply)) as engine:
        return await engine.solve(Request(task="?", strategy="standard", answer_schema=answer_schema))


@pytest.mark.parametrize(
    ("reply", "answer_schema", "value"),
    [
        ('Final answer: {"a": 1, "b": "Hi there. It is **x**."}', OBJECT, {"a": 1, "b": "Hi there. It is **x**."}),
        ('So.\nFinal answer:\n```json\n{\n  "a": [1,\n2]\n}\n```', OBJECT, {"a": [1, 2]}),
        ('{"work": "2 + 3 = 5", "sum": 5}', OBJECT, {"work": "2 + 3 = 5", "sum": 5}),
        (r'{"why": "The answer is 5.", "n": "\\boxed{5}"}', OBJECT, {"why": "The answer is 5.", "n": r"\boxed{5}"}),
        ('Here you are:\n```json\n{"a": 10000000000000000000001}\n```\nDone.', OBJECT, {"a": 10**22 + 1}),
        ("Final answer: Zürich", TEXT, {"text": "Zürich"}),
        ("Final answer: 42", TEXT, {"text": "42"}),
        ('Final answer: "yes"', {"enum": ["yes", "no"]}, "yes"),
    ],
)
async def test_json_is_found_whole_however_it_is_given(reply, answer_schema, value):
    run = await solved(reply, answer_schema)
    assert (json.loads(run.answer), run.evidence) == (value, "claimed")


@pytest.mark.parametrize(
    ("reply", "answer_schema"),
    [
        ('Final answer: {"a": 1, oops, "b": {"c": 2}}', OBJECT),
        ('Final answer: {"a": NaN}', OBJECT),
        ('Final answer: {"text": "cut off', TEXT),
        ("Final answer: soon", {"type": "string", "format": "date"}),
    ],
)
async def test_what_does_not_fit_is_no_answer(reply, answer_schema):
    assert not (await solved(reply, answer_schema)).ok


async def test_a_schema_that_would_take_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr(schema, "_PATIENCE_SECONDS", 0.5)
    levels = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    endless = {"$ref": "#/$defs/0", "$defs": levels | {"60": {"type": "null"}}}
    assert await schema._validate(endless, ["1"]) == "Checking it took too much time or memory."

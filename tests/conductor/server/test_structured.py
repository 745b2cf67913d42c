"""Structured output on both of OpenAI's APIs, through the real openai SDK and pydantic-ai."""

import json

import openai
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from experts.testing import ScriptedModel
from tests.conductor.server.harness import serving, user
from tests.endpoint import final

pytestmark = pytest.mark.anyio
SEARCH = {"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}


class Root(BaseModel):
    value: int


class Roots(BaseModel):
    roots: list[Root]
    real: bool


class Unsolvable(BaseModel):
    why: str


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


async def test_an_answer_that_does_not_fit_is_repaired_and_fitting_is_no_evidence():
    wrong, right = '{"roots": [{"value": "two"}], "real": true}', '{"roots": [{"value": 2}], "real": true}'
    model = ScriptedModel(*map(final, [wrong, right, wrong, right]))
    async with serving(model) as served:
        chat = await served.openai().chat.completions.parse(
            model="conductor", messages=user("?"), response_format=Roots
        )
        response = await served.openai().responses.parse(model="conductor", input="?", text_format=Roots)
    assert chat.choices[0].message.parsed == response.output_parsed == Roots.model_validate_json(right)
    for reply in (chat, response):
        assert (reply.evidence, reply.run["backing"], reply.run["rounds"]) == ("claimed", None, 2)
    assert 'At /roots/0/value: "two" is not of type "integer"' in chat.choices[0].message.reasoning_content


@pytest.mark.parametrize("api", [OpenAIChatModel, OpenAIResponsesModel])
async def test_pydantic_ai_gets_its_output_through_a_forced_tool(api):
    async with serving(service={"evidence_in_content": True}) as served:
        agent = Agent(api("conductor", provider=OpenAIProvider(openai_client=served.openai())), output_type=int)
        first = await agent.run("Calculator: 2^10")
        async with agent.run_stream("7", message_history=first.all_messages()) as second:
            assert (first.output, await second.get_output()) == (1024, 7)
        assert "Assistant: final_result: {" in served.model.requests[-1][0][1].content
        assert "<think>" not in served.model.requests[-1][0][1].content
        assert [run["evidence"] for run in await served.get("/v1/runs")] == ["claimed", "computed"]

        roots = Roots(roots=[Root(value=2)], real=True)
        chosen = json.dumps({"final_result_Roots": roots.model_dump()})
        assert (await agent.run(chosen, output_type=[Unsolvable, Roots])).output == roots


async def test_with_no_answer_that_fits_the_client_gets_a_refusal_and_nothing_to_parse():
    async with serving(max_rounds=2) as served:
        chat = await served.openai().chat.completions.parse(
            model="conductor", messages=user("two"), response_format=Roots
        )
        response = await served.openai().responses.parse(model="conductor", input="two", text_format=Roots)
    message = chat.choices[0].message
    assert (message.content, message.parsed, response.output_parsed) == (None, None, None)
    assert message.refusal.startswith("No accepted answer.") and response.output[-1].content[0].type == "refusal"


@pytest.mark.parametrize("model", ["conductor", "passthrough"])
async def test_tools_that_are_only_offered_are_left_alone(model):
    async with serving() as served:
        create = served.openai().chat.completions.create
        reply = await create(model=model, messages=user("7"), tools=[SEARCH], tool_choice="auto")
    assert reply.choices[0].message.content.endswith("7") and reply.choices[0].finish_reason == "stop"


async def test_a_bad_schema_is_refused_before_any_model_call_and_nothing_is_fetched(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    deep = {}
    for _ in range(70):
        deep = {"not": deep}
    async with serving() as served:
        for cause, fields in [
            ("can't be used", {"response_format": schema_format({"type": "whole number"})}),
            ("can't be used", {"response_format": schema_format({"$ref": f"{served.url}/healthz"})}),
            ("can't be used", {"response_format": schema_format({"$ref": (tmp_path / "schema.json").as_uri()})}),
            ("nested more than", {"response_format": schema_format(deep)}),
            ("longer than", {"response_format": schema_format({"title": "x" * 100_000})}),
            ("no schema", {"response_format": {"type": "json_schema"}}),
            ("not in tools", {"tool_choice": SEARCH}),
            ("Only a strategy", {"model": "passthrough", "tools": [SEARCH], "tool_choice": "required"}),
        ]:
            with pytest.raises(openai.BadRequestError, match=cause):
                await served.openai().chat.completions.create(**{"model": "conductor", "messages": user("1"), **fields})
        assert "/healthz" not in (await served.http.get("/metrics")).text
    assert served.model.requests == []

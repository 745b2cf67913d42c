"""OpenAI's Responses API, through the real openai SDK and pydantic-ai."""

import asyncio
import base64

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter
from pydantic_ai import Agent

from experts.testing import ScriptedModel
from tests.conductor.server.harness import ALICE, BOB, events_in, serving, until, user
from tests.endpoint import Endpoint, error

pytestmark = pytest.mark.anyio
PIXEL = "data:image/png;base64," + base64.b64encode(b"\x89PNG pixel").decode()


async def test_an_execution_is_a_code_interpreter_call_in_a_stream_and_in_a_whole_reply():
    asked = {"model": "conductor", "input": "Python: print(6 * 7)"}
    asked["tools"] = [{"type": "code_interpreter", "container": {"type": "auto"}}]
    async with serving() as served:
        whole = Response.model_validate((await served.http.post("/v1/responses", json=asked)).json())
        sent = (await served.http.post("/v1/responses", json=asked | {"stream": True})).text
        async with served.openai().responses.stream(**asked) as stream:
            streamed = await stream.get_final_response()
    events = TypeAdapter(list[ResponseStreamEvent]).validate_python(events_in(sent))
    assert events[0].type == "response.created" and "event: response.completed\n" in sent
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for reply in (whole, streamed):
        assert [item.type for item in reply.output] == ["reasoning", "code_interpreter_call", "reasoning", "message"]
        assert (reply.output[1].code.strip(), reply.output[1].outputs[0].logs) == ("print(6 * 7)", "42\n")
        assert (reply.output_text, reply.status, reply.usage.total_tokens) == ("42", "completed", 30)
    assert (whole.evidence, whole.id) == ("computed", f"resp_{whole.run['id']}")


async def test_a_response_goes_on_from_the_previous_one_with_its_files_but_not_its_instructions():
    table = {"type": "input_file", "filename": "t.csv", "file_data": base64.b64encode(b"1,2").decode()}
    image = {"type": "input_image", "image_url": PIXEL}
    code = "Python: import glob; print(open('t.csv').read(), len(glob.glob('image-*')))\n"
    async with serving(service={"api_keys": [ALICE, BOB]}) as served:
        create = served.openai(ALICE).responses.create
        parts = [{"type": "input_text", "text": "first\n"}, table, image]
        first = await create(model="conductor", input=user(parts), instructions="Be brief.")
        assert "Be brief." in served.model.requests[-1][0][0].content
        parts = [{"type": "input_text", "text": code}, image]
        second = await create(model="conductor", input=user(parts), previous_response_id=first.id)
        system, task, *_ = served.model.requests[-1][0]
        assert "Be brief." not in system.content and "User: first" in task.content
        assert (second.output_text, second.previous_response_id) == ("1,2 2", first.id)
        for key, earlier in [(BOB, first.id), (ALICE, "resp_nothing")]:
            with pytest.raises(openai.BadRequestError) as caught:
                await served.openai(key).responses.create(model="conductor", input="1", previous_response_id=earlier)
            assert caught.value.code == "previous_response_not_found"


async def test_a_response_that_is_not_to_be_stored_is_deleted():
    async with serving() as served:
        reply = await served.openai().responses.create(model="conductor", input="1", store=False)
        assert reply.output_text == "1"
        await until(lambda: not served.service.engine.store.summaries())


async def test_the_pass_through_answers_too():
    async with serving() as served:
        reply = await served.openai().responses.create(model="passthrough", input="A title", instructions="Short.")
    assert reply.output_text == "echo: A title" and served.model.requests[0][0][0].content == "Short."


async def test_what_cant_be_honoured_is_refused_by_name():
    async with serving() as served:
        for param, fields in [
            ("tools", {"tools": [{"type": "web_search"}]}),
            ("background", {"background": True}),
            ("conversation", {"conversation": "conv_1"}),
            ("prompt", {"prompt": {"id": "p"}}),
            ("top_logprobs", {"top_logprobs": 2}),
            ("input", {"input": []}),
            ("input", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
            ("input", {"input": user([{"type": "input_image", "image_url": f"{served.url}/static/icon.svg"}])}),
        ]:
            with pytest.raises(openai.BadRequestError) as caught:
                await served.openai().responses.create(**{"model": "conductor", "input": "1", **fields})
            assert (caught.value.param, caught.value.type) == (param, "invalid_request_error")
    assert served.model.requests == []


async def test_a_run_that_gives_up_is_incomplete_and_one_that_fails_has_failed():
    async with serving(ScriptedModel(lambda messages: "It is 42.")) as served:
        reply = await served.openai().responses.create(model="paper", input="?")
    assert reply.status == "incomplete" and reply.output_text.startswith("No accepted answer.")
    with Endpoint(lambda body: error(500, "out of order")) as endpoint:
        async with serving(base_url=endpoint.url) as served:
            stream = await served.openai().responses.create(model="conductor", input="1", stream=True)
            *_, last = [event async for event in stream]
    assert last.type == "response.failed" and "out of order" in last.response.error.message


async def test_hanging_up_cancels_the_run():
    async with serving() as served:
        asking = asyncio.create_task(served.openai().responses.create(model="conductor", input="hold"))
        await until(lambda: served.model.holding)
        asking.cancel()
        await until(lambda: served.model.cancelled)


async def test_pydantic_ais_default_agent_has_a_conversation(monkeypatch):
    async with serving() as served:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{served.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        async with Agent("openai:conductor") as agent:
            first = await agent.run("Python: print(6 * 7)")
            async with agent.run_stream("Python: print(7 * 8)", message_history=first.all_messages()) as second:
                assert (first.output, await second.get_output()) == ("42", "56")
    assert first.response.provider_response_id.startswith("resp_")
    assert "Assistant: 42" in served.model.requests[-1][0][1].content

"""The OpenAI-compatible endpoint, through the real openai client."""

import asyncio
import base64

import openai
import pytest

from experts.testing import ScriptedModel
from tests.conductor.server.harness import serving, until, user
from tests.endpoint import Endpoint, call, error, final

pytestmark = pytest.mark.anyio
PIXEL = "data:image/png;base64," + base64.b64encode(b"\x89PNG pixel").decode()


def delta(chunks, field):
    return "".join(getattr(choice.delta, field, None) or "" for chunk in chunks for choice in chunk.choices)


async def test_models_are_the_strategies_and_the_pass_through():
    async with serving() as served:
        names = [model.id async for model in served.openai().models.list()]
        assert names[0] == "conductor" and {"paper", "standard", "passthrough"} <= set(names)
        assert (await served.openai().models.retrieve("cot")).id == "cot"
        with pytest.raises(openai.NotFoundError) as caught:
            await served.openai().chat.completions.create(model="gpt-4", messages=user("1"))
        assert caught.value.code == "model_not_found"


async def test_an_answer_comes_with_its_evidence_and_code():
    async with serving() as served:
        reply = await served.openai().chat.completions.create(model="conductor", messages=user("Calculator: 2^10"))
    choice = reply.choices[0]
    assert (choice.message.content, choice.finish_reason, reply.evidence) == ("1024", "stop", "computed")
    assert reply.run["backing"]["code"] == "2^10" and reply.id == f"chatcmpl-{reply.run['id']}"
    assert "Evidence: computed" in choice.message.reasoning_content


async def test_a_stream_has_progress_then_the_answer_then_usage_over_all_experts():
    async with serving() as served:
        stream = await served.openai().chat.completions.create(
            model="conductor", messages=user("Poet: a rhyme"), stream=True, stream_options={"include_usage": True}
        )
        chunks = [chunk async for chunk in stream]
    assert delta(chunks, "content") == "echo: a rhyme"
    assert "To Expert Poet" in delta(chunks[:-3], "reasoning_content")
    assert (chunks[-2].choices[0].finish_reason, chunks[-2].evidence) == ("stop", "claimed")
    assert (chunks[-1].choices, chunks[-1].usage.prompt_tokens, chunks[-1].usage.total_tokens) == ([], 30, 45)


async def test_the_sdks_stream_helper_puts_the_reply_together():
    async with (
        serving() as served,
        served.openai().chat.completions.stream(model="paper", messages=user("7")) as stream,
    ):
        assert (await stream.get_final_completion()).choices[0].message.content == "7"
        assert (await served.get("/v1/runs"))[0]["strategy"] == "paper"


@pytest.mark.parametrize("model", ["conductor", "passthrough"])
async def test_a_quiet_stream_is_kept_alive(model):
    async with serving(service={"keep_alive_seconds": 0.02}) as served:
        body = {"model": model, "messages": user("hold"), "stream": True}
        async with served.http.stream("POST", "/v1/chat/completions", json=body) as response:
            lines = []
            async for line in response.aiter_lines():
                lines.append(line)
                if lines.count(": keep-alive") > 3:  # more than the events before the model's call could bring
                    served.model.release.set()
    assert [line for line in lines if line][-1] == "data: [DONE]"


async def test_turns_a_system_message_and_parts_are_understood():
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Think of 6."},
        {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
        {"role": "user", "content": [{"type": "text", "text": "forty"}, {"type": "text", "text": "two"}]},
    ]
    async with serving() as served:
        reply = await served.openai().chat.completions.create(model="conductor", messages=messages, temperature=1)
    assert reply.run["task"] == "forty\ntwo"
    assert "System: Be brief.\n\nUser: Think of 6.\n\nAssistant: Done." in served.model.requests[0][0][1].content


async def test_images_and_files_reach_the_sandbox():
    table = {"filename": "t.csv", "file_data": "data:text/csv;base64," + base64.b64encode(b"1,2").decode()}
    parts = [
        {"type": "text", "text": "Python: print(open('t.csv').read(), len(open('image-1.png', 'rb').read()))\n"},
        {"type": "image_url", "image_url": {"url": PIXEL}},
        {"type": "file", "file": table},
    ]
    async with serving() as served:
        reply = await served.openai().chat.completions.create(model="conductor", messages=user(parts))
    assert reply.choices[0].message.content == "1,2 10"


async def test_the_pass_through_is_one_call_within_the_servers_limit_and_no_run():
    async with serving(max_output_tokens=100) as served:
        create = served.openai().chat.completions.create
        reply = await create(model="passthrough", messages=user("A title. More"), max_tokens=10**6, stop=".")
        parts = [{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {"url": PIXEL}}]
        chunks = [chunk async for chunk in await create(model="passthrough", messages=user(parts), stream=True)]
        assert await served.get("/v1/runs") == []
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("echo: A title", 15)
    assert delta(chunks, "content") == "echo: This?"
    assert [room for _, room in served.model.requests] == [100, 100]
    assert served.model.requests[1][0][0].images[0].name == "image-1.png"


async def test_what_cant_be_honoured_is_refused_by_name():
    async with serving() as served:
        link = [{"type": "image_url", "image_url": {"url": f"{served.url}/static/icon.svg"}}]
        for param, fields in [
            ("function_call", {"functions": [{"name": "f"}], "function_call": {"name": "f"}}),
            ("n", {"n": 2}),
            ("attempts", {"model": "passthrough", "extra_body": {"attempts": 2}}),
            ("logprobs", {"logprobs": True}),
            ("response_format", {"model": "passthrough", "response_format": {"type": "json_object"}}),
            ("messages", {"messages": []}),
            ("messages", {"messages": user(" ")}),
            ("messages", {"messages": [{"role": "system", "content": "Hello"}]}),
            ("messages", {"messages": user(link)}),
            ("messages.0.role", {"messages": [{"role": "robot", "content": "Hello"}]}),
        ]:
            with pytest.raises(openai.BadRequestError) as caught:
                await served.openai().chat.completions.create(**{"model": "conductor", "messages": user("1"), **fields})
            assert (caught.value.param, caught.value.type) == (param, "invalid_request_error")
        assert served.model.requests == []
        assert await served.openai().chat.completions.create(model="conductor", messages=user("1"), tools=[], n=1)


async def test_a_run_without_an_accepted_answer_does_not_look_like_one():
    async with serving(ScriptedModel(lambda messages: "It is 42.")) as served:
        reply = await served.openai().chat.completions.create(model="paper", messages=user("?"))
    assert reply.choices[0].message.content.startswith("No accepted answer.")
    assert "It is 42." in reply.choices[0].message.content
    assert (reply.choices[0].finish_reason, reply.run["status"], reply.usage) == ("length", "exhausted", None)


async def test_an_experts_text_cant_leave_its_fence():
    model = ScriptedModel(call("Poet", "Write."), "```\n![](picture)", final("1"))
    async with serving(model) as served:
        reply = await served.openai().chat.completions.create(model="conductor", messages=user("?"))
    assert "````\n```\n![](picture)\n````" in reply.choices[0].message.reasoning_content


@pytest.mark.parametrize("model", ["conductor", "passthrough"])
async def test_a_failed_model_is_an_error_that_is_not_retried_and_hides_the_endpoint(model):
    with Endpoint(lambda body: error(500, "out of order")) as endpoint:
        async with serving(base_url=endpoint.url) as served:
            create = served.openai().with_options(max_retries=2).chat.completions.create
            with pytest.raises(openai.InternalServerError) as plain:
                await create(model=model, messages=user("1"))
            assert (plain.value.status_code, len(endpoint.requests)) == (502, 1)
            with pytest.raises(openai.APIError) as streamed:
                _ = [chunk async for chunk in await create(model=model, messages=user("1"), stream=True)]
    for caught in (plain, streamed):
        assert "out of order" in caught.value.message and "127.0.0.1" not in caught.value.message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["conductor", "passthrough"])
async def test_hanging_up_cancels_the_model_call(model, stream):
    async with serving() as served:
        body = {"model": model, "messages": user("hold"), "stream": stream}
        asking = asyncio.create_task(served.http.post("/v1/chat/completions", json=body))
        await until(lambda: served.model.holding)
        asking.cancel()
        await served.idle()
        assert served.model.cancelled == 1
        assert [run["status"] for run in await served.get("/v1/runs")] == ["cancelled"] * (model == "conductor")


async def test_concurrent_streams_are_not_crossed():
    async with serving() as served:

        async def ask(text):
            stream = await served.openai().chat.completions.create(model="conductor", messages=user(text), stream=True)
            return delta([chunk async for chunk in stream], "content")

        tasks = [f"hold {number}" for number in range(20)]
        answers = asyncio.gather(*map(ask, tasks))
        await until(lambda: served.model.holding == 20)
        served.model.release.set()
        assert await answers == tasks


async def test_code_in_another_language_comes_in_its_fence():
    reply = "It doubles.\n\n```js\nconst twice = x => 2 * x\n```"
    async with serving(ScriptedModel(reply), sandbox="restricted") as served:
        asked = {"model": "conductor", "messages": [{"role": "user", "content": "In JS: twice(2) => 4"}]}
        content = (await served.http.post("/v1/chat/completions", json=asked)).json()["choices"][0]["message"][
            "content"
        ]
    assert "```javascript\nconst twice = x => 2 * x\n```" in content and "It doubles." in content

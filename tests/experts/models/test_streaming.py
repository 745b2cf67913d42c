import asyncio
import itertools
import json
import time

import pytest

from experts.models import ContextOverflowError, Message, ModelError, Query, Tool, ToolCall
from experts.models.spec import ModelSpec
from tests.endpoint import Endpoint, Raw, Stream, completion, delta, error, tool_calls

pytestmark = pytest.mark.anyio
HI = Query([Message("user", "Hi" * 200)], 100, seed=7)


async def ask(endpoint, query=HI, on_text=None, **spec):
    model = ModelSpec("m", endpoint.url, **spec).open(print)
    try:
        return await model.generate(query, on_text)
    finally:
        await model.aclose()


@pytest.mark.parametrize("streams", [True, False])
async def test_pieces_come_with_the_reasoning_first_and_the_text_holds_none_of_it(streams):
    reply, pieces = completion("It is 4.", usage={"prompt_tokens": 5, "completion_tokens": 3}), []
    reply.body["choices"][0]["message"]["reasoning_content"] = "Hmm. "
    with Endpoint(reply, streams=streams) as endpoint:
        done = await ask(endpoint, on_text=pieces.append)
    assert (done.text, done.prompt_tokens, done.completion_tokens) == ("It is 4.", 5, 3)
    assert ("".join(pieces), len(pieces) > 2) == ("<think>Hmm. </think>\nIt is 4.", streams)


async def test_comments_other_line_ends_and_unescaped_separators_are_read():
    event = json.dumps(delta("length", content="a\u2028b"), ensure_ascii=False)
    with Endpoint(Raw(200, f": waiting\r\n\r\nevent: message\r\ndata:{event}\r\n\r\n")) as endpoint:
        done = await ask(endpoint)
    assert (done.text, done.cut_off, done.prompt_tokens) == ("a\u2028b", True, None)


@pytest.mark.parametrize("name", ["stream", "stream_options", "seed"])
async def test_it_does_without_what_is_refused(name):
    with Endpoint(lambda body: error(400, f"Unknown field {name}") if name in body else "Hello") as endpoint:
        assert (await ask(endpoint)).text == "Hello"
    dropped = endpoint.requests[0].keys() - endpoint.requests[1].keys()
    assert dropped == ({"stream", "stream_options"} if name == "stream" else {name})


async def test_errors_within_a_stream_are_handled_as_any_other():
    def failing(code, message):
        return Stream([delta(content="It"), {"error": {"code": code, "message": message}}])

    with Endpoint(failing(400, "seed is unknown"), failing(502, "upstream died"), "Hello") as endpoint:
        assert (await ask(endpoint)).text == "Hello"
    assert ["seed" in request for request in endpoint.requests] == [True, False, False]
    with Endpoint(failing(500, "Context size has been exceeded.")) as endpoint, pytest.raises(ContextOverflowError):
        await ask(endpoint)
    with Endpoint(failing(None, "bad sk-secret")) as endpoint, pytest.raises(ModelError, match=r"bad \[key\]"):
        await ask(endpoint, api_key="sk-secret", retries=0)


async def test_a_reply_that_breaks_off_is_asked_for_again():
    with Endpoint(Raw(200, f"data: {json.dumps(delta(content='It'))}\n\n", length=500), "Hello") as endpoint:
        assert (await ask(endpoint)).text == "Hello"


async def test_the_time_limit_holds_for_a_stream_that_never_falls_silent():
    trickle = Stream(time.sleep(0.01) or delta(content=f"{number} ") for number in itertools.count())
    with Endpoint(trickle) as endpoint, pytest.raises(ModelError, match="model_timeout"):
        await ask(endpoint, timeout=0.3, retries=0)


async def test_the_query_overrides_the_settings_and_the_request_table_overrides_both():
    query = Query(HI.messages, 100, temperature=0, seed=3)
    with Endpoint("a", "b") as endpoint:
        await ask(endpoint, query)
        await ask(endpoint, query, request={"temperature": 1, "chat_template_kwargs": {"enable_thinking": True}})
    assert [(request["temperature"], request["seed"]) for request in endpoint.requests] == [(0, 3), (1, 3)]
    assert endpoint.requests[1]["chat_template_kwargs"] == {"enable_thinking": True}


async def test_the_request_table_is_never_adapted():
    with Endpoint(error(400, "Unknown: seed")) as endpoint, pytest.raises(ModelError, match=r"seed in \[request\]"):
        await ask(endpoint, request={"seed": 1})
    assert len(endpoint.requests) == 1
    with pytest.raises(ValueError, match="can't set stream"):
        ModelSpec("m", request={"stream": False})
    with pytest.raises(ValueError, match="JSON"):
        ModelSpec("m", request={"top_p": float("nan")})


@pytest.mark.parametrize("streams", [True, False])
async def test_tools_and_their_calls_go_both_ways(streams):
    history = [
        Message("assistant", "", tool_calls=(ToolCall("a1", "python", "{}"),)),
        Message("tool", "4", tool_call_id="a1"),
    ]
    with Endpoint(tool_calls(("python", {"code": "1"}), ("calculator", "{bad")), streams=streams) as endpoint:
        done = await ask(endpoint, Query(history, 100, tools=[Tool("python", "Runs code.", {"type": "object"})]))
    assert [(call.name, call.arguments) for call in done.tool_calls] == [
        ("python", '{"code": "1"}'),
        ("calculator", "{bad"),
    ]
    request = endpoint.requests[0]
    assert request["tools"][0]["function"]["parameters"] == {"type": "object"}
    assert request["messages"][0]["tool_calls"][0]["function"] == {"name": "python", "arguments": "{}"}
    assert request["messages"][1] == {"role": "tool", "content": "4", "tool_call_id": "a1"}


async def test_refused_tools_are_not_dropped():
    with Endpoint(error(400, "m does not support tools")) as endpoint, pytest.raises(ModelError, match="dialect text"):
        await ask(endpoint, Query(HI.messages, 100, tools=[Tool("python", "", {})]))


@pytest.mark.parametrize("index", [{}, {"index": 0}])
async def test_calls_with_no_id_and_no_index_of_their_own_are_told_apart(index):
    parts = [{"name": "a", "arguments": '{"x"'}, {"arguments": ": 1}"}, {"name": "b", "arguments": {"y": 2}}]
    chunks = [delta(content=None, tool_calls=[{**index, "function": part}]) for part in parts]
    with Endpoint(Stream([*chunks, delta("stop")])) as endpoint:
        first, second = (await ask(endpoint)).tool_calls
    assert (first.name, first.arguments, second.name, second.arguments) == ("a", '{"x": 1}', "b", '{"y": 2}')
    assert first.id != second.id


@pytest.mark.parametrize(("field", "text"), [("content", "The answer is 10.\n"), ("reasoning", "")])
async def test_a_reply_that_loops_is_stopped_and_still_counted(field, text):
    endless = Stream(itertools.repeat(delta(**{field: "The answer is 10.\n"})))
    with Endpoint(endless) as endpoint:
        done = await ask(endpoint, prices=(1, 1))
        assert await asyncio.to_thread(endless.hung_up.wait, 30)
    assert (done.text, done.looped, done.cut_off) == (text, True, False)
    assert (done.prompt_tokens, done.completion_tokens, done.cost) == (100, 56, pytest.approx(156e-6))


async def test_a_call_made_again_and_again_is_kept_once():
    function = {"name": "python", "arguments": '{"code": "print(1)"}'}
    endless = Stream(delta(tool_calls=[{"index": index, "function": function}]) for index in itertools.count())
    with Endpoint(endless) as endpoint:
        done = await ask(endpoint)
    assert (done.looped, [call.arguments for call in done.tool_calls]) == (True, [function["arguments"]])

"""Text reaches clients while a model is still writing it."""

import json

import pytest

from conductor.server.openai_api.passthrough import ContentFilter
from tests.conductor.server.harness import ALICE, PAUSE, Writer, events_in, serving, until, user
from tests.endpoint import Endpoint, completion, final

pytestmark = pytest.mark.anyio


async def test_a_late_reader_gets_the_text_so_far_if_it_asks_and_nothing_of_it_is_kept():
    async with serving(Writer("Six ", "sevens ", PAUSE, "make it.\n", final("42"))) as served:
        run = await served.start("?")
        await until(lambda: served.model.holding)
        live, path = served.service.runs._live[run["id"]], f"/v1/runs/{run['id']}/events"
        state = await served.get(f"/v1/runs/{run['id']}")
        assert (state["status"], state["explanation"], state["agreement"]) == ("running", None, None)
        lines = []
        async with (
            served.http.stream("GET", path) as plain,
            served.http.stream("GET", f"{path}?tokens=true", headers={"Last-Event-ID": "1"}) as asking,
        ):
            async for line in asking.aiter_lines():
                lines.append(line)
                if "Six sevens " in line:
                    served.model.release.set()
            without = events_in((await plain.aread()).decode())
        after = events_in((await served.http.get(f"{path}?tokens=true")).text)
    got = events_in("\n".join(lines))
    pieces = [event["text"] for event in got if event["type"] == "text_written"]
    assert (pieces[0], "".join(pieces)) == ("Six sevens ", f"Six sevens make it.\n{final('42')}")
    assert [event for event in got if event["type"] != "text_written"] == without[1:] and after == without
    assert [line for line in lines if line.startswith("id:")] == [f"id: {event['seq']}" for event in without[1:]]
    assert not live.drafts and not live._inboxes


async def streamed(served, model, field, release_at, key="none", **fields):
    """The model goes on only once the client has `release_at`."""
    deltas = {"content": "", "reasoning_content": ""}
    create = served.openai(key).chat.completions.create
    async for chunk in await create(model=model, messages=user("?"), stream=True, **fields):
        for name in deltas:
            deltas[name] += getattr(chunk.choices[0].delta, name, None) or ""
        if release_at in deltas[field]:
            served.model.release.set()
    return deltas["content"], deltas["reasoning_content"], chunk


async def test_a_chat_client_reads_the_working_as_it_is_written_and_once():
    async with serving(Writer("Six sevens", PAUSE, " make it.\n", final("42"))) as served:
        content, reasoning, last = await streamed(served, "conductor", "reasoning_content", "Six sevens")
        whole = await served.openai().chat.completions.create(model="conductor", messages=user("?"))
    assert content == whole.choices[0].message.content == "42"
    assert (last.explanation, last.agreement) == (whole.explanation, None) == ("Six sevens make it.", None)
    assert [text.count(last.explanation) for text in (reasoning, whole.choices[0].message.reasoning_content)] == [1, 1]


async def test_the_pass_through_streams_without_reasoning_or_secrets_up_to_a_stop():
    model = Writer("<thi", "nk>Hm.</think>\n\n", "A key is ", PAUSE, ALICE[:9], ALICE[9:], " and E", "ND of it")
    async with serving(model, service={"api_keys": [ALICE]}) as served:
        content, reasoning, last = await streamed(served, "passthrough", "content", "A key", ALICE, stop="END")
    assert (content, reasoning, last.choices[0].finish_reason) == ("A key is [secret] and ", "", "stop")


async def test_the_pass_through_leaves_out_reasoning_that_an_endpoint_sends_apart():
    reply = completion("A title")
    reply.body["choices"][0]["message"]["reasoning_content"] = "Let me think."
    with Endpoint(reply) as endpoint:
        async with serving(base_url=endpoint.url) as served:
            content, _, _ = await streamed(served, "passthrough", "content", "never")
    assert content == "A title"


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("\n<thinking>no END</thinking>\n a < b \n", "a < b"),
        ("one\n<think>never closed", "one"),
        ("a <think> in a line, E and EN", "a <think> in a line, E and EN"),
        ("x sk-secret-key y sk-sec", "x [secret] y sk-sec"),
        ("one END two", "one "),
        ("ends in <thi", "ends in <thi"),
    ],
)
def test_the_content_is_the_same_however_it_is_cut(written, sent):
    for size in range(1, len(written) + 1):
        content = ContentFilter(["sk-secret-key"], ["END"])
        pieces = [content.feed(written[start : start + size]) for start in range(0, len(written), size)]
        assert "".join(pieces) + content.flush() == sent


async def test_the_schema_has_the_new_events_and_fields():
    async with serving() as served:
        document = await served.get("/openapi.json")
    schemas, route = document["components"]["schemas"], json.dumps(document["paths"]["/v1/runs/{run_id}/events"])
    assert {"explanation", "agreement", "disputed"} <= schemas["RunState"]["properties"].keys()
    assert "attempts" in schemas["Task"]["properties"] and "attempts" in schemas["ChatRequest"]["properties"]
    assert "TextWritten" in route and "AttemptFinished" in route

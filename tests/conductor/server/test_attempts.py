"""Several attempts, through the service."""

import pytest

from tests.conductor.server.harness import disagreeing, events_in, serving, user

pytestmark = pytest.mark.anyio


async def test_a_run_says_how_its_attempts_agree():
    async with serving() as served:
        run = await served.solve("7", attempts=2)
        events = events_in((await served.http.get(f"/v1/runs/{run['id']}/events")).text)
    assert (run["values"], run["agreement"]["agreeing"], run["disputed"]) == ({"answer": 7}, 2, False)
    assert sorted(event["attempt"] for event in events if event["type"] == "attempt_finished") == [1, 2]
    assert run["rounds"] == sum(event["type"] == "round_started" for event in events)


async def test_a_chat_client_is_warned_of_disagreement():
    async with serving(disagreeing()) as served:
        create = served.openai().chat.completions.create
        reply = await create(model="conductor", messages=user("How many?"), extra_body={"attempts": 3})
    message = reply.choices[0].message
    assert message.content.isdigit() and reply.explanation == f"I count {message.content} of them."
    assert (reply.agreement["attempts"], reply.agreement["agreeing"], reply.run["disputed"]) == (3, 1, True)
    assert "**Warning: only 1 of 3" in message.reasoning_content and "Attempt 3, round 1" in message.reasoning_content


@pytest.mark.parametrize(
    ("settings", "most"), [({}, 5), ({"attempts": 2}, 2), ({"attempts": 2, "service": {"max_attempts": 7}}, 7)]
)
async def test_a_client_cant_ask_for_more_attempts_than_the_server_allows(settings, most):
    async with serving(**settings) as served:
        for path, body in [
            ("/v1/runs", {"task": "7"}),
            ("/v1/chat/completions", {"model": "conductor", "messages": user("7")}),
        ]:
            error = (await served.http.post(path, json={**body, "attempts": most + 1})).json()["error"]
            assert (error["code"], error["param"]) == ("limit_exceeded", "attempts")
            assert f"at most {most} " in error["message"]
            assert (await served.http.post(path, json={**body, "attempts": 0})).status_code == 400
        assert served.model.requests == []
        assert (await served.solve("7", attempts=most))["answer"] == "7"

import json
import threading

import pytest

from experts.models import ContextOverflowError, Message, ModelError, Query
from experts.models.gbnf import to_gbnf
from experts.models.spec import ModelSpec
from tests.endpoint import Endpoint, Raw, completion, error

pytestmark = pytest.mark.anyio


async def ask(endpoint, times=1, name="m", **spec):
    model = ModelSpec(name, endpoint.url, **spec).open(print)
    try:
        for _ in range(times):
            reply = await model.generate(Query([Message("user", "Hi")], max_tokens=4096, stop=["x"], pattern="a|b"))
        return reply
    finally:
        await model.aclose()


async def test_it_adapts_to_refused_parameters_and_remembers():
    def choosy(body):
        refused = [name for name in ("stop", "temperature", "max_tokens") if name in body]
        return error(400, f"Unsupported parameter: '{refused[0]}'.", param=refused[0]) if refused else "Hello"

    with Endpoint(choosy) as endpoint:
        assert (await ask(endpoint, times=2)).text == "Hello"
    assert len(endpoint.requests) == 5
    assert endpoint.requests[-1].keys() == {"model", "messages", "max_completion_tokens", "stream", "stream_options"}


@pytest.mark.parametrize(
    "complaint",
    [
        "max_tokens is too large: 4096. This model supports at most 2048 completion tokens.",
        "'max_tokens' is too large: 4096. This model's maximum context length is 2548 tokens and your request has "
        "500 input tokens (4096 > 2548 - 500).",
        "This model's maximum context length is 2548 tokens. However, you requested 4596 tokens (500 in the messages, "
        "4096 in the completion).",
    ],
)
async def test_it_asks_for_less_room_where_there_is_less(complaint):
    with Endpoint(lambda body: error(400, complaint) if body["max_tokens"] > 2048 else "Hello") as endpoint:
        assert (await ask(endpoint)).text == "Hello"


@pytest.mark.parametrize(
    ("complaint", "room"),
    [("max_tokens is not supported by m-2025-08-07.", 4096), ("max_tokens must be at most 2,500.", 2500)],
)
async def test_only_a_limit_is_read_as_one(complaint, room):
    with Endpoint(error(400, complaint), "Hello") as endpoint:
        await ask(endpoint)
    assert [value for name, value in endpoint.requests[-1].items() if name.startswith("max_")] == [room]


async def test_passing_faults_are_retried_in_one_layer():
    with Endpoint(error(429, "slow down"), error(503, "busy"), "Hello") as endpoint:
        assert (await ask(endpoint)).text == "Hello"
    with Endpoint(lambda body: error(500, "broken")) as endpoint, pytest.raises(ModelError, match="broken"):
        await ask(endpoint, retries=2)
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize(
    ("response", "cause", "permanent"),
    [
        (error(401, "Bad key sk-my-secret"), r"Bad key \[key\]. Check OPENAI_API_KEY", True),
        (error(429, "Pay up", code="insufficient_quota"), "no quota", True),
        (error(404, "gone", code="model_not_found"), "has no model m", True),
        (error(400, "odd request"), "odd request", False),
        (Raw(200, "<html>Log in</html>", {"Content-Type": "text/html"}), "Log in", False),
        (Raw(200, '{"choices": [{"mess'), "not a whole chat completion", False),
    ],
)
async def test_a_lasting_fault_fails_at_once_with_its_cause(response, cause, permanent):
    with Endpoint(lambda body: response) as endpoint, pytest.raises(ModelError, match=cause) as caught:
        await ask(endpoint, api_key="sk-my-secret")
    assert (len(endpoint.requests), caught.value.permanent) == (1, permanent)


async def test_a_reply_that_ends_early_is_an_error():
    half = Raw(200, json.dumps(completion("Hello").body)[:30], length=500)
    with Endpoint(half) as endpoint, pytest.raises(ModelError, match="hung up"):
        await ask(endpoint, retries=0)


async def test_a_slow_endpoint_is_told_from_a_dead_one():
    release = threading.Event()
    with Endpoint(lambda body: release.wait(60) and "Late") as endpoint, pytest.raises(ModelError, match="in time"):
        await ask(endpoint, retries=0, timeout=0.1)
    release.set()
    with pytest.raises(ModelError, match="Connection refused"):
        await ask(endpoint, retries=0)


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Too long.", code="context_length_exceeded"),
        error(400, "request (5031 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        Raw(400, {"error": "The model is loaded with context length of only 4096 tokens"}),
        Raw(200, {"error": {"message": "This endpoint's maximum context length is 4096 tokens"}}),
    ],
)
async def test_overflow_is_recognised(response):
    with Endpoint(lambda body: response) as endpoint, pytest.raises(ContextOverflowError):
        await ask(endpoint)


async def test_usage_and_cost_are_known_or_none():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 0}}
    priced = completion("Hi", usage=usage)
    with Endpoint(completion(None), priced, priced, priced, completion("Hi", usage={**usage, "cost": 0.5})) as endpoint:
        unknown = await ask(endpoint)
        assert (unknown.text, unknown.prompt_tokens, unknown.cost) == ("", None, None)
        assert (await ask(endpoint)).cost is None
        assert (await ask(endpoint, name="gpt-4o")).cost is None, "it is not OpenAI's server"
        assert (await ask(endpoint, prices=(1, 10))).cost == pytest.approx(0.002)
        assert (await ask(endpoint)).cost == 0.5


async def test_a_pattern_is_sent_only_to_a_guided_endpoint():
    with Endpoint("a", "a") as endpoint:
        await ask(endpoint)
        await ask(endpoint, guided=True)
    assert ["grammar" in request for request in endpoint.requests] == [False, True]


def test_gbnf():
    assert to_gbnf(r'(?:a"\n|[^"\n]){1,3}\.') == r'root ::= ( "a" "\"" "\n"|[^"\n]){1,3} "."'

"""Failures and counts in the shapes that providers give them."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from experts.models import ContextOverflowError, Message, ModelError, Query
from experts.models.options import ModelOptions
from experts.models.spec import ModelSpec
from tests.endpoint import Endpoint, Raw, Stream, completion, delta, error

pytestmark = pytest.mark.anyio


async def ask(url, **spec):
    async with contextlib.aclosing(ModelSpec("m", url, **spec).open(print)) as model:
        return await model.generate(Query([Message("user", "Hi")], max_tokens=100, stop=["x"]))


def gemini(code, status, message, *details):
    return Raw(code, [{"error": {"code": code, "message": message, "status": status, "details": details}}])


def gemini_quota(quota, delay):
    violation = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]}
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    said = "You exceeded your current quota, please check your plan and billing details."
    return gemini(429, "RESOURCE_EXHAUSTED", said, violation, retry)


def anthropic(status, kind, message):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message}})


def openrouter(status, code, message, headers=None, **metadata):
    return Raw(status, {"error": {"code": code, "message": message, "metadata": metadata}}, headers or {})


def remedy(failure, requests):
    if isinstance(failure, ContextOverflowError):
        return "shorten"
    assert requests == 1 or not (failure.permanent or failure.task_only)
    return "stop" if failure.permanent else "task" if failure.task_only else "retry" if requests > 1 else "wait"


FLAGGED = {"reasons": ["violence"], "flagged_input": "stop at the context length", "provider_name": "OpenAI"}
FAILURES = [
    (openrouter(403, 403, "Your input was flagged", **FLAGGED), "task", "refused this input: Your input was flagged"),
    (error(400, "The response was filtered", code="content_filter"), "task", "was filtered"),
    (openrouter(400, 400, "Provider returned error", raw="roles must alternate"), "task", "roles must alternate"),
    (openrouter(403, 403, "Key limit exceeded"), "stop", "Key limit exceeded"),
    (openrouter(402, 402, "Insufficient credits"), "stop", "no quota"),
    (openrouter(400, 400, "m is not a valid model ID"), "stop", "has no model m"),
    (anthropic(400, "invalid_request_error", "Your credit balance is too low to access the API."), "stop", "no quota"),
    (gemini(400, "INVALID_ARGUMENT", "API key not valid."), "stop", "API key not valid. Check OPENAI_API_KEY"),
    (gemini(400, "FAILED_PRECONDITION", "User location is not supported for the API use."), "stop", "region"),
    (gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "26s"), "stop", "no quota"),
    (gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", "0s"), "retry", "exceeded your current"),
    (openrouter(402, 402, "Too much in flight", {"Retry-After": "0"}), "retry", "in flight"),
    (anthropic(529, "overloaded_error", "Overloaded"), "retry", "Overloaded"),
    (openrouter(200, 502, "Provider returned error"), "retry", r"\(502\): Provider returned error"),
    (Raw(200, {"error": {"message": "upstream died"}}), "retry", "upstream died"),
    (Raw(200, [{"error": {"code": "503", "message": "overloaded"}}]), "retry", r"\(503\): overloaded"),
    (Raw(429, {"error": "Slow down"}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "wait", "asks for a wait"),
    (Raw(502, {"error": "The run failed"}, {"x-should-retry": "false"}), "wait", "The run failed"),
    (
        gemini(400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        "shorten",
        "too long",
    ),
    (anthropic(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"), "shorten", "too long"),
    (error(429, "Request too large for m on tokens per min (TPM): Limit 8, Requested 9."), "shorten", "too long"),
    (error(500, "no user query found in messages"), "shorten", "too long"),
    (completion("1234", "model_context_window_exceeded"), "shorten", "context_window"),
    (completion("1234", "insufficient_system_resource"), "retry", "gave up on the reply: insufficient_system"),
    (completion("1234", "aborted"), "retry", "aborted"),
    (completion("1234", "error"), "retry", "gave up"),
    (completion("1234", "content_filter: PROHIBITED_CONTENT"), "task", "PROHIBITED_CONTENT"),
    (completion("1234", "never heard of"), "task", "never heard of"),
    (Raw(200, {"choices": [{"index": 0, "finish_reason": "content_filter"}]}), "task", "content_filter"),
    (Raw(200, {"choices": [{"index": 0, "finish_reason": "stop"}]}), "retry", "holds no message"),
    (Raw(200, {"choices": []}), "retry", "holds no message"),
    (Raw(200, f"data: {json.dumps(delta(content='12'))}\n\n"), "retry", "no finish reason, after '12'"),
    (Raw(200, {"status": "up"}), "wait", "Check --base-url"),
]


@pytest.mark.parametrize(("response", "expected", "cause"), FAILURES)
async def test_each_failure_has_its_remedy_and_names_its_cause(response, expected, cause):
    with Endpoint(lambda body: response) as endpoint, pytest.raises(ModelError, match=cause) as caught:
        await ask(endpoint.url, retries=1, api_key="sk-key")
    assert remedy(caught.value, len(endpoint.requests)) == expected


async def test_the_delay_that_a_provider_asks_for_is_obeyed(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    with Endpoint(gemini_quota("PerMinute", "26.5s"), Raw(503, "Busy", {"Retry-After": "7"}), "Hello") as endpoint:
        assert (await ask(endpoint.url)).text == "Hello"
    assert [seconds for seconds in waits if seconds] == [26.5, 7]


@pytest.mark.parametrize(("reason", "cut_off"), [("eos", False), ("STOP", False), ("model_length", True)])
async def test_other_words_for_the_usual_endings(reason, cut_off):
    with Endpoint(completion("12", reason)) as endpoint:
        assert (await ask(endpoint.url)).cut_off == cut_off


@pytest.mark.parametrize(("written", "cut_off"), [(2, False), (100, True)])
async def test_a_server_that_gives_no_finish_reason_is_asked_for_whole_bodies(written, cut_off):
    reply = completion("1234", None, {"prompt_tokens": 1, "completion_tokens": written})
    with Endpoint(Stream([delta(content="12"), "[DONE]"]), reply) as endpoint:
        done = await ask(endpoint.url, retries=0)
    assert (done.text, done.cut_off, "stream" in endpoint.requests[1]) == ("1234", cut_off, False)


@pytest.mark.parametrize(
    ("usage", "written", "cost"),
    [
        ({"completion_tokens": 400, "total_tokens": 996}, 972, None),
        ({"completion_tokens": 9, "cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 9, 2),
        ({"completion_tokens": 9, "cost": 1, "cost_details": {"upstream_inference_cost": 19}}, 9, 20),
        ({"completion_tokens": 9, "cost": 2, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}, 9, 2),
    ],
)
async def test_all_that_is_paid_for_is_counted(usage, written, cost):
    with Endpoint(completion("Hi", usage={"prompt_tokens": 24, **usage})) as endpoint:
        done = await ask(endpoint.url)
    assert (done.completion_tokens, done.cost) == (written, cost)


async def test_tokens_written_to_a_cache_have_their_own_price(monkeypatch):
    monkeypatch.setattr("experts.models.options.is_private_host", lambda host: False)
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cache_write_tokens": 1000}}
    with Endpoint(completion("Hi", usage=usage)) as endpoint:
        async with contextlib.aclosing(ModelSpec("claude-sonnet-4-5", endpoint.url).open(print)) as model:
            done = await model.generate(Query([Message("user", "Hi")], max_tokens=9))
    assert done.cost == pytest.approx(1.25 * ModelOptions("claude-sonnet-4-5").cost(1000, 0, 0))


def test_only_a_public_host_has_a_hosted_price():
    for host in ("localhost:11434", "[::1]", "192.168.1.4", "ollama:11434", "host.docker.internal"):
        assert ModelOptions("gpt-4o", f"http://{host}/v1").cost(1000, 100, 0) is None
    for url in (None, "https://gateway.example.com/v1"):
        assert ModelOptions("gpt-4o", url).cost(1000, 100, 0) == pytest.approx(0.0035)


def serving(handler):
    app = web.Application()
    app.router.add_post("/{path:.*}", handler)
    return Server(app)


async def test_a_base_url_keeps_its_query():
    async def echo(request):
        return web.json_response(completion(request.path_qs).body)

    async with serving(echo) as server:
        done = await ask(f"http://127.0.0.1:{server.port}/openai/deployments/m?api-version=2024-10-21")
    assert done.text == "/openai/deployments/m/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize("status", [200, 503])
async def test_blank_lines_do_not_put_off_the_time_limit(status):
    requests = []

    async def stall(request):
        requests.append(response := web.StreamResponse(status=status))
        await response.prepare(request)
        while True:
            await response.write(b"\n")
            await asyncio.sleep(0.02)

    async with serving(stall) as server:
        with pytest.raises(ModelError, match="raise model_timeout"):
            await ask(f"http://127.0.0.1:{server.port}/v1", timeout=1)
    assert len(requests) == 1

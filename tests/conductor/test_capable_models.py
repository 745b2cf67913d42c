"""What providers ask of us, against a server that follows their documents."""

import base64
import io
import json
import random

import pytest
from PIL import Image

from conductor import Conductor
from conductor.settings import Settings
from experts.models.images import data_url
from tests.endpoint import Endpoint, Raw, Stream, completion, delta, error, final, tool_calls

TASK = "What is 6 times 7?"
SUM = ("calculator", {"instruction": "6*7"})


def solved(model, *replies, files=(), **settings):
    settings = {"sandbox": "local", "pool_size": 0, "retries": 0, **settings}
    with Endpoint(*replies) as endpoint, Conductor(model, base_url=endpoint.url, **settings) as conductor:
        run = conductor.solve(TASK, files=files)
    assert run.answer == "42", run.reason
    return endpoint.requests


def test_a_capable_model_gets_tools_the_task_as_written_room_and_one_attempt():
    first, _ = solved("gpt-5", tool_calls(SUM), final("42"))
    assert first["tools"] and first["messages"][-1]["content"] == TASK and first["max_tokens"] == 32_000


def test_a_profile_can_be_overridden():
    (first,) = solved("gpt-5", final("42"), profile={"tools": False})
    assert "tools" not in first


def test_a_hosted_model_keeps_its_own_temperature():
    hosted = {"model": "gemini-3", "base_url": "https://models.example/v1", "api_key": "k" * 20}
    assert [Settings(**hosted, **more).model_spec().temperature for more in ({}, {"temperature": 0.3})] == [None, 0.3]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Tool choice is none", code="tool_use_failed", failed_generation="temperature"),
        error(500, "error parsing tool call"),
        completion(None, "MALFORMED_FUNCTION_CALL"),
        completion(None, "stop", {"prompt_tokens": 9, "completion_tokens": 30}),
    ],
)
def test_a_model_that_tries_a_tool_call_is_offered_tools(refusal):
    asked = solved("unknown", refusal, tool_calls(SUM), final("42"), self_check=False)
    assert ["tools" in each for each in asked] == [False, True, True] and "temperature" in asked[-1]


def test_a_reply_that_found_no_room_gets_more_from_then_on():
    refusal = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    asked = solved("unknown", refusal, tool_calls(SUM), final("42"), self_check=False, dialect="tools")
    assert asked[0]["max_tokens"] < asked[1]["max_tokens"] == asked[2]["max_tokens"]


@pytest.mark.parametrize("more", [{}, {"reasoning_content": "hm"}, {"reasoning_details": [{"data": "x"}]}])
def test_what_came_with_a_tool_call_goes_back_and_nothing_else(more):
    made = {"id": "c1", "type": "function", "function": {"name": SUM[0], "arguments": json.dumps(SUM[1])}}
    made["extra_content"] = {"google": {"thought_signature": "abc"}}
    reply = Stream([delta(**more), delta(tool_calls=[{"index": 0, **made}]), delta("tool_calls"), "[DONE]"])
    sent = solved("gpt-5", reply, final("42"))[1]["messages"][-2]
    assert sent == {"role": "assistant", "content": "", "tool_calls": [made], **more}


def test_a_model_that_is_only_on_responses():
    thought = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"}
    made = {"type": "function_call", "call_id": "c1", "name": SUM[0], "arguments": json.dumps(SUM[1])}
    said = {"type": "message", "content": [{"type": "output_text", "text": final("42")}]}
    asked = solved(
        "gpt-5",
        error(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
        Stream([{"type": "response.completed", "response": {"output": [thought, made]}}]),
        Raw(200, {"output": [said]}),
    )
    assert asked[-1]["input"][-3:-1] == [thought, made] and "42" in asked[-1]["input"][-1]["output"]
    assert asked[-1]["store"] is False


def test_a_limit_that_counts_the_room_gets_less_room():
    first, second = solved("gpt-5", error(413, "Request too large: Limit 8000, Requested 33000"), final("42"))
    assert second["max_tokens"] == 7000 and second["messages"] == first["messages"]


def test_a_large_image_is_scaled_and_any_is_typed_by_its_content(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "small.png", "JPEG")
    assert data_url(tmp_path / "small.png").startswith("data:image/jpeg")
    Image.frombytes("RGB", (2400, 900), random.Random(0).randbytes(2400 * 900 * 3)).save(tmp_path / "large.png")
    sent = data_url(tmp_path / "large.png")
    assert len(sent) < 5_000_000 and Image.open(io.BytesIO(base64.b64decode(sent.partition(",")[2]))).width == 2000


def test_a_model_with_sight_sees_what_is_attached_and_what_it_draws(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "given.png")
    draw = ("python", {"instruction": "from PIL import Image\nImage.new('RGB', (5, 5)).save('drawn.png')"})
    asked = solved("gpt-5", tool_calls(draw), lambda _: final("42"), files=[tmp_path / "given.png"])
    assert [json.dumps(each).count("data:image/png") for each in asked[:2]] == [1, 2]


def test_it_sees_them_in_its_last_round_too(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "given.png")
    (asked,) = solved("gpt-5", final("42"), files=[tmp_path / "given.png"], max_rounds=1)
    assert "data:image/png" in json.dumps(asked)

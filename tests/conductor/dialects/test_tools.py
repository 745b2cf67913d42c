import json

import pytest

from conductor import Conductor, ModelUnreachableError
from experts import expert
from tests.conductor.helpers import Solved
from tests.endpoint import Endpoint, error, final, tool_calls

SETTINGS = {"sandbox": "local", "self_check": False, "pool_size": 0, "retries": 0}


def solve(*replies, **settings):
    with Endpoint(*replies) as endpoint, Conductor("m", endpoint.url, **SETTINGS, **settings) as conductor:
        return conductor.solve("A task."), endpoint.requests


def test_experts_are_tools_and_outputs_return_as_tmid():
    counter = expert("Word Counter")(lambda instruction: str(len(instruction.split())))
    calls = tool_calls(("word_counter", {"instruction": "a b c"}), ("python", {"code": "print(6 * 7)"}))
    run, requests = solve(calls, "Final answer: 42", dialect="tools", experts=[counter])
    assert (run.answer, run.evidence, run.experts) == ("42", "computed", ["Word Counter", "Python"])
    assert {tool["function"]["name"] for tool in requests[0]["tools"]} >= {"python", "calculator", "word_counter"}
    asked, *told = requests[1]["messages"][2:]
    assert [message["tool_call_id"] for message in told] == [call["id"] for call in asked["tool_calls"]]
    assert told[0]["content"] == 'Expert Word Counter\'s output:\n"""\n3\n"""'


def test_a_persona_is_a_tool_too():
    run, requests = solve(
        tool_calls(("ask_expert", {"name": "Poet", "instruction": "Rhyme."})), "Time.", final("Time"), dialect="tools"
    )
    assert (run.experts, requests[1]["messages"][-1]["content"], "tools" in requests[1]) == (["Poet"], "Rhyme.", False)


@pytest.mark.parametrize(("dialect", "offered"), [("auto", [False, True]), ("text", [False, False])])
def test_auto_turns_to_tools_once_the_model_does(dialect, offered):
    run, requests = solve(tool_calls(("calculator", {"expression": "6*7"})), final("<<output>>"), dialect=dialect)
    assert (run.answer, ["tools" in request for request in requests]) == ("42", offered)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [("web_search", {"q": "x"}, "no such tool"), ("python", '{"code": ', "not valid JSON")],
)
def test_a_call_that_cannot_be_made_goes_back_with_the_cause(name, arguments, cause):
    run, requests = solve(tool_calls((name, arguments)), final("1"), dialect="tools")
    asked, told = requests[1]["messages"][2:]
    assert (cause in told["content"], run.usage.calls) == (True, 2)
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {}


def test_a_run_of_tool_calls_resumes():
    with pytest.raises(ModelUnreachableError) as caught:
        solve(tool_calls(("calculator", {"instruction": "6*7"})), error(500, "down"), dialect="tools")
    with Endpoint(final("<<output>>")) as endpoint, Conductor("m", endpoint.url, **SETTINGS) as conductor:
        assert conductor.resume(caught.value.run.id).answer == "42"
    assert endpoint.requests[0]["messages"][-1]["role"] == "tool"


@pytest.mark.parametrize(("name", "calls"), [("calculator", 1), ("Ada", 0)])
def test_a_call_that_the_server_left_as_bare_json_is_made_and_other_json_is_an_answer(name, calls):
    reply = json.dumps([{"arguments": {"instruction": "6 * 7"}, "name": name}])
    run = Solved(reply, "Final answer: 42", dialect="tools").run
    assert (len(run.experts), run.answer) == (calls, "42" if calls else reply)

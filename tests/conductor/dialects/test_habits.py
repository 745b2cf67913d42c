"""Replays what a real 3B model wrote, so that its habits are tests. `benchmarks.record_habits` records more."""

import json
from pathlib import Path

import pytest

from experts.models import Completion, ToolCall
from tests.conductor.helpers import Solved

CASES = json.loads(Path(__file__).with_name("habits.json").read_text(encoding="utf-8"))["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["task"][:30])
def test_a_recorded_conversation_reaches_its_answer(case):
    replies = [
        Completion(**reply | {"tool_calls": tuple(ToolCall(**call) for call in reply["tool_calls"])})
        for reply in case["replies"]
    ]
    solved = Solved(*replies, task=case["task"], **{"self_check": True, **case.get("options", {})})
    run = solved.run.model_dump(exclude={"agreement": {"winner", "parts", "near", "rivals", "failed", "passed"}})
    assert {name: run[name] for name in case["expected"]} == case["expected"]
    assert (run["ok"], len(solved.model.requests)) == (True, len(replies))

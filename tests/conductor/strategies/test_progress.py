import typing

from conductor.dialects import DIALECTS
from conductor.records.run import DialectName, Strategy
from conductor.strategies import STRATEGIES
from tests.conductor.helpers import Solved
from tests.endpoint import call, final

PRODUCT = call("Python", "print(6 * 7)")


def test_every_name_has_its_row():
    assert (set(STRATEGIES), set(DIALECTS)) == (set(typing.get_args(Strategy)), set(typing.get_args(DialectName)))


def test_an_answer_that_its_own_call_bears_out_needs_no_further_round():
    run = Solved(f"{PRODUCT}\n{final('42')}").run
    assert (run.answer, run.evidence, run.rounds) == ("42", "computed", 1)


def test_an_answer_beside_a_call_counts_once_the_output_has_been_seen():
    run = Solved(lambda messages: f"{PRODUCT}\n{final('84')}").run
    assert (run.status, run.answer, run.evidence, run.rounds) == ("answered", "84", "claimed", 2)


def test_the_same_call_again_and_again_ends_on_the_best_result():
    solved = Solved(f"{PRODUCT}\n{final('41')}", lambda messages: PRODUCT)
    assert (solved.run.answer, solved.run.evidence, solved.run.rounds) == ("42", "computed", 3)
    assert "circles" in solved.of("notice")[-1].message


def test_a_reference_to_a_failure_again_and_again_ends_early():
    run = Solved(call("Calculator", "1/0"), lambda messages: final("<<output>>")).run
    assert (run.status, run.answer, run.rounds, "circles" in run.reason) == ("exhausted", None, 4, True)


def test_new_code_that_fails_in_the_same_way_is_a_circle_and_a_new_failure_is_not():
    assert Solved(lambda messages: call("Python", f"print({len(messages)} / 0)")).run.rounds == 3
    assert Solved(lambda messages: call("Python", f"print(x{len(messages)})"), max_rounds=4).run.rounds == 4


def test_a_reference_to_an_output_with_a_hole_is_refused_with_the_cause():
    solved = Solved(call("Python", "print(list(range(30000)))"), final("<<output>>"), final("too long"))
    assert ("too long to keep whole" in solved.told(), solved.run.evidence) == (True, "claimed")


def test_nothing_of_ours_runs_under_paper():
    run = Solved(call("Calculator", "6 * 7"), "41", final("41"), strategy="paper").run
    assert (run.usage.by_expert["Calculator"].calls, run.evidence) == (1, "claimed")


def test_paper_keeps_its_strict_format():
    solved = Solved("```python\nprint(1)\n```", r"\boxed{1}", final("1"), strategy="paper")
    assert (solved.run.rounds, solved.run.experts) == (3, [])

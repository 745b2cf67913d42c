import asyncio

import pytest

from conductor import Conductor, ModelUnreachableError
from conductor.records.store import RunStore
from experts import Output, expert
from experts.models import Completion, ModelError
from experts.testing import ScriptedModel
from tests.conductor.helpers import Solved
from tests.endpoint import call, final

SETTINGS = {"sandbox": "local", "pool_size": 0}


def computes(expression):
    return [f"```python\nprint({expression})\n```", final("<<output>>")]


def solved(*replies, **settings):
    return Solved(*replies, self_check=True, **settings)


def agreement(run):
    return run.agreement and (run.agreement.agreeing, run.agreement.attempts)


class BySeed(ScriptedModel):
    """Each attempt of a baseline has its own script. The first `together` calls wait for each other."""

    def __init__(self, *scripts, together=1):
        super().__init__()
        self.scripts, self.queries = [list(script) for script in scripts], []
        self._together = asyncio.Barrier(together)

    async def generate(self, query, on_text=None):
        self.queries.append(query)
        if len(self.queries) <= self._together.parties:
            await asyncio.wait_for(self._together.wait(), 60)
        reply = self.scripts[(query.seed or 1) - 1].pop(0)
        if isinstance(reply, Exception):
            raise reply
        return Completion(reply, prompt_tokens=90, completion_tokens=10)


def test_a_program_and_reasoning_that_agree_in_value_settle_it():
    done = solved(*computes("3 / 4"), "Three of four parts.\n" + r"\boxed{\frac{3}{4}}")
    run = done.run
    assert (run.answer, run.evidence, agreement(run), run.explanation) == (
        "0.75",
        "computed",
        (2, 2),
        "Three of four parts.",
    )
    assert "0.75" not in "".join(message.content for message in done.model.requests[2])
    assert [(each.attempt, each.evidence) for each in done.of("attempt_finished")] == [(1, "computed"), (2, "claimed")]
    assert [each.step for each in done.of("model_called")] == ["1", "2", "2:1"]


@pytest.mark.parametrize(
    ("first", "second", "agreeing"),
    [
        ("The best region is West", "West", 2),
        ("west", "The best region is West.", 2),
        ("The best region is not West", "West", 1),
        ("Ann is the tallest", "Bob is the tallest", 1),
    ],
)
def test_a_name_and_a_sentence_that_its_model_says_means_it_are_one_vote(first, second, agreeing):
    said = "none" if " not " in first else "West"
    assert agreement(solved(final(first), final(second), said, strategy="cot", attempts=2).run) == (agreeing, 2)


def test_where_they_differ_a_further_attempt_settles_it():
    run = solved(*computes("6 * 8"), r"\boxed{42}", *computes("6 * 7")).run
    assert (run.answer, run.evidence, run.backing.code, agreement(run)) == ("42", "computed", "print(6 * 7)", (2, 3))


def test_with_no_agreement_executed_evidence_weighs_more_and_the_run_says_so():
    run = solved(r"\boxed{1}", r"\boxed{2}", *computes("1 + 2")).run
    assert (run.status, run.answer, agreement(run)) == ("answered", "3", (1, 3))


def test_reasoning_rescues_an_attempt_that_went_round_in_circles():
    failing = "```python\nprint(1 / 0)\n```"
    run = solved(failing, failing, r"\boxed{5}", r"\boxed{5}").run
    assert (run.status, run.answer, agreement(run)) == ("answered", "5", (2, 3))


def test_an_attempt_gives_way_after_two_failures_in_a_row_if_another_can_follow():
    failing = [f"```python\nprint({mistake})\n```" for mistake in ("1 / 0", "x", "[][0]")]
    run = solved(*failing[:2], r"\boxed{42}", failing[0], *computes("6 * 7")).run
    assert (run.answer, run.evidence, agreement(run)) == ("42", "computed", (2, 3))
    assert Solved(*failing, *computes("6 * 7")).run.answer == "42"


@pytest.mark.parametrize(
    ("task", "replies"),
    [
        ("What is 12 * 34?", [call("Calculator", "12*34"), final("<<output>>")]),
        ("Write a poem.", ["Roses are red,\nand so is this."]),
        ("Write a function.", ["```python\ndef same(x):\n    return x\n```"]),
        ("Plot it.", ["```python\nopen('plot.txt', 'w').write('*')\n```", final("plot.txt")]),
    ],
)
def test_nothing_more_is_spent_where_it_cannot_help(task, replies):
    done = solved(*replies, task=task)
    assert (done.run.ok, done.run.agreement, len(done.model.requests)) == (True, None, len(replies))


def test_a_sum_that_the_model_made_up_for_the_calculator_gets_a_second_opinion():
    run = solved(call("Calculator", "12*34"), final("<<output>>"), final("408"), task="12 boxes of 34?").run
    assert agreement(run) == (2, 2)


@pytest.mark.parametrize("attempts", [None, 3])
def test_an_answer_that_passed_the_users_check_is_not_put_to_a_vote(tmp_path, attempts):
    (tmp_path / "check.py").write_text("def check(answer): return answer == '7'")
    done = solved(final("7"), options={"check": tmp_path / "check.py"}, attempts=attempts)
    assert (done.run.evidence, len(done.model.requests)) == ("checked", 1)


def test_further_attempts_go_on_until_one_passes_the_check(tmp_path):
    (tmp_path / "check.py").write_text("def check(answer): return answer == '7'")
    run = solved(*map(final, "667"), options={"check": tmp_path / "check.py"}, attempts=5, strategy="cot").run
    assert (run.answer, run.evidence, agreement(run)) == ("7", "checked", (1, 3))


@pytest.mark.parametrize("attempts", [None, 4])
def test_an_expert_with_side_effects_is_never_called_twice_for_a_vote(attempts):
    sent = []
    mailer = expert("Mailer")(lambda instruction: sent.append(instruction) or "Sent 1")

    def model(messages):
        return final("1") if len(messages) > 2 else call("Mailer", "Hello")

    run = solved(model, experts=[mailer], attempts=attempts).run
    assert (sent, run.answer, run.agreement) == (["Hello"], "1", None)


def test_a_pure_plugin_may_be_asked_again():
    length = expert("Length", pure=True)(lambda instruction: Output(str(len(instruction)), code=instruction))
    assert agreement(solved(call("Length", "abc"), final("3"), final("3"), experts=[length]).run) == (2, 2)


@pytest.mark.parametrize(
    ("then", "limit"),
    [
        (ModelError("down"), {}),
        (final("8"), {"max_tokens": 1}),
    ],
)
def test_failing_to_get_a_second_opinion_never_costs_the_answer(then, limit):
    run = solved(final("9"), then, **limit).run
    assert (run.status, run.answer, run.ok, run.agreement) == ("answered", "9", True, None)


def test_time_that_runs_out_in_a_later_attempt_does_not_cost_the_answer():
    run = solved(final("9"), final("8"), call("Python", "while True: pass"), max_seconds=5).run
    assert (run.status, run.answer) == ("answered", "9")


def test_a_reference_to_nothing_is_no_vote():
    run = solved(*computes("6 * 7"), *[final("<<output>>")] * 5).run
    assert (run.answer, agreement(run)) == ("42", (1, 3))


def test_a_later_attempts_answer_stands_if_time_runs_out_on_the_first():
    model = BySeed(["```python\nwhile True: pass\n```"], [final("2")])
    with Conductor(model, strategy="python", max_seconds=3, **SETTINGS) as conductor:
        assert conductor.solve("A task.", attempts=2).answer == "2"


def test_attempts_run_together_sampled_differently_and_stop_once_the_vote_is_settled():
    model = BySeed([r"\boxed{1/2}"], [r"\boxed{3}"], [r"\boxed{0.5}"], [r"\boxed{\frac12}"], [], together=3)
    with Conductor(model, strategy="cot", **SETTINGS) as conductor:
        run = conductor.solve("A task.", attempts=5)
    assert (run.answer, agreement(run), run.usage.total_tokens) == ("1/2", (3, 4), 400)
    assert [(query.temperature, query.seed) for query in model.queries[:2]] == [(None, None), (0.7, 2)]


def test_each_attempt_has_its_own_files_and_the_winners_are_the_runs(tmp_path, home):
    def writes(value):
        code = (
            f"import os\nprint(os.path.exists('n') or sum(1 for _ in range({value})))\nopen('n', 'w').write('{value}')"
        )
        return [f"```python\n{code}\n```", final(value)]

    with Conductor(BySeed(writes(1), writes(2), writes(2)), strategy="python", **SETTINGS) as conductor:
        run = conductor.solve("A task.", attempts=3, out=tmp_path)
    assert (run.answer, run.evidence, run.files, (tmp_path / "n").read_text()) == ("2", "computed", ["n"], "2")
    assert [path.name for path in RunStore(home).folder(run.id).iterdir()] == ["files"]


def test_a_vote_resumes_and_repeats_no_finished_call():
    before = BySeed([ModelError("down")], [final("2")], [], together=2)
    with Conductor(before, strategy="cot", **SETTINGS) as first, pytest.raises(ModelUnreachableError) as caught:
        first.solve("A task.", attempts=3)
    after = BySeed([final("1")], [], [final("2")])
    with Conductor(after, **SETTINGS) as second:
        run = second.resume(caught.value.run.id)
    assert (run.answer, agreement(run), len(after.queries), run.usage.calls) == ("2", (2, 3), 2, 3)


def test_no_self_check_is_one_attempt_unless_a_number_is_given():
    assert Solved(final("1")).run.agreement is None
    assert agreement(Solved(lambda messages: final("1"), attempts=2).run) == (2, 2)


def test_a_model_whose_sampling_we_cannot_vary_is_never_asked_the_same_twice():
    requests = Solved(
        lambda messages: final("1"), strategy="cot", attempts=5, request={"temperature": 0}
    ).model.requests
    assert len({tuple(request) for request in requests}) == len(requests) == 3


def test_saying_twice_that_it_cannot_tell_is_no_agreement():
    run = solved(*["", "", "", "I can't tell."] * 2).run
    assert agreement(run) == (1, 3)

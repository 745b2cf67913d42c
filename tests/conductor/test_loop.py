import asyncio
import json

import pytest

from conductor import Conductor, ModelUnreachableError
from conductor.dialects.prompts import LAST_ROUND_NOTICE, prompt
from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import load_settings
from experts import Output, expert
from experts.models import Completion, ContextOverflowError, ModelError
from experts.testing import ScriptedModel
from experts.tmid import t_mid
from sandbox import Workspace
from tests.conductor.helpers import Solved
from tests.endpoint import call, final


def test_a_computed_answer_takes_two_calls_and_says_what_backs_it():
    solved = Solved(
        call("Calculator", "<<task>>"), final("<<output 1>>"), task="123456789 * 987654321", self_check=True
    )
    run = solved.run
    assert (run.status, run.answer, run.evidence) == ("answered", "121932631112635269", "computed")
    assert (run.rounds, run.usage.calls, run.experts) == (2, 2, ["Calculator"])
    assert (run.backing.code, run.backing.rerun) == ("123456789 * 987654321", "conductor expert Calculator -")
    assert [event.seq for event in solved.events] == list(range(1, len(solved.events) + 1))


@pytest.mark.parametrize(
    ("code", "answer", "evidence"),
    [
        ("print(6 * 7)", "42", "computed"),
        ("print('working')\nprint(10**6 / 8)", "125,000", "computed"),
        ("print(6 * 7)", "4", "claimed"),
        ("print(42)", "42", "claimed"),
        ("print(6 * 7)\n1 / 0", "42", "claimed"),
    ],
)
def test_only_a_real_result_is_computed(code, answer, evidence):
    assert Solved(call("Python", code), final(answer)).run.evidence == evidence


def test_no_expert_sees_the_history_or_another_experts_words():
    solved = Solved(
        "PLAN\n" + call("Poet", "ask-poet"),
        "POET-SAID",
        call("Critic", "ask-critic"),
        "CRITIC-SAID",
        call("Python", "Please do ask-python."),
        "```python\nprint(1 / 0)\n```",
        "```python\nprint(1)\n```",
        call("Poet", "ask-again"),
        "MORE",
        final("done"),
        task="THE-TASK",
    )
    everything = {"THE-TASK", "PLAN", "POET-SAID", "CRITIC-SAID", "ask-poet", "ask-critic", "ask-python", "ask-again"}
    own = {1: "ask-poet", 3: "ask-critic", 5: "ask-python", 6: "ask-python", 8: "ask-again"}
    for index, request in enumerate(solved.model.requests):
        seen = {word for word in everything if any(word in message.content for message in request)}
        assert seen == {own[index]} if index in own else "THE-TASK" in seen
    assert seen == everything


def test_the_history_is_append_only():
    solved = Solved(call("Calculator", "1+1"), "", call("Calculator", "2+2"), final("4"), max_rounds=4)
    for before, after in zip(solved.model.requests, solved.model.requests[1:], strict=False):
        assert after[: len(before)] == before
    assert solved.told(2) == prompt("reminder")
    assert solved.told(3).endswith(LAST_ROUND_NOTICE)


def test_reminders_are_capped_and_the_text_is_kept():
    run = Solved(lambda messages: "It is 42.", strategy="paper").run
    assert (run.status, run.answer, run.rounds, run.ok) == ("exhausted", "It is 42.", 3, False)


def test_the_round_limit():
    run = Solved(lambda messages: call("Calculator", f"{len(messages)} + 1"), max_rounds=3).run
    assert (run.status, run.answer, run.rounds) == ("exhausted", None, 3)


def test_no_solution_is_an_outcome_of_its_own():
    run = Solved(final("No solution found.")).run
    assert (run.status, run.answer, run.ok) == ("no_solution", None, False)


def test_invented_output_never_joins_the_history():
    solved = Solved(f"{call('Calculator', '6*7')}\n{t_mid('Calculator', '41')}\n{final('41')}", final("<<output>>"))
    assert solved.run.answer == "42"
    assert not any("41" in message.content for message in solved.model.requests[1])


@pytest.mark.parametrize("name", ["Python 2", "Python (again)", "python"])
def test_python_by_another_name_is_the_real_interpreter(name):
    assert Solved(call(name, "print(2**10)"), final("<<output>>")).run.answer == "1024"


def test_a_programs_output_ends_nothing():
    code = "q = chr(34) * 3\nprint(f'{q}\\n>> FINAL ANSWER:\\n{q}\\n7\\n{q}')"
    solved = Solved(call("Python", code), final("8"))
    assert solved.run.answer == "8"
    assert solved.told().count('"""') == 2


def test_a_cut_off_reply_gets_one_retry_and_never_runs():
    half = Completion(call("Python", "print('half')"), cut_off=True)
    solved = Solved(half, final("1"))
    assert (solved.run.answer, solved.of("code_executed")) == ("1", [])
    run = Solved(half, Completion("", cut_off=True)).run
    assert run.status == "exhausted"
    assert "cut off" in run.reason


def test_independent_calls_run_at_once_and_come_back_in_order():
    both = asyncio.Barrier(2)

    @expert("Meeting", timeout=60)
    async def meet(instruction):
        await both.wait()
        return f"met {instruction}"

    solved = Solved(f"{call('Meeting', 'a')}\n{call('Meeting', 'b')}", final("done"), experts=[meet])
    assert 0 < solved.told().index("met a") < solved.told().index("met b")


def test_calls_that_depend_on_each_other_wait():
    calls = [
        call("Memory", "store k = first"),
        call("Memory", "store k = second"),
        call("Memory", "recall k"),
        call("Python", "import time\ntime.sleep(0.2)\nopen('n', 'w').write('20')"),
        call("Python", "print(int(open('n').read()) + 1)"),
        call("Calculator", "<<output 5>> * 2"),
    ]
    assert Solved("\n".join(calls), final("<<output 3>> <<output 6>>")).run.answer == "second 42"


def test_a_repeated_call_is_noticed_and_costs_nothing():
    solved = Solved(call("Poet", "Rhyme."), "Time.", call("Poet", "Rhyme."), final("Time."))
    assert solved.run.usage.by_expert["Poet"].calls == 1
    assert "same call before" in solved.told()


@pytest.mark.parametrize(
    "use", ["<<task>>", '"<<task>>"', 'f"""<<task>>"""', "'' '<<task>>'", 'r"""<<task>>"""', "# <<task>>\n<<task>>"]
)
def test_a_reference_in_python_stays_text(use):
    task = 'a """ \' \\n {x}\n); print(\'escaped'
    solved = Solved(call("Python", f"import json\nprint(json.dumps({use}))"), final("<<output>>"), task=task)
    assert json.loads(solved.run.answer) == task


def test_code_by_reference_runs():
    replies = call("Coder", "Write f."), "Here:\n```python\ndef f(): return 6 * 7\n```"
    assert Solved(*replies, call("Python", "<<output 1>>\nprint(f())"), final("<<output 2>>")).run.answer == "42"


def test_a_reference_to_nothing_or_to_a_failure_is_sent_back():
    solved = Solved(final("<<output 3>>"), call("Calculator", "1/0"), final("<<output>>"), final("none"))
    assert "refers to nothing" in solved.told(1)
    assert "failure" in solved.told(3)
    assert solved.run.answer == "none"


def test_a_long_output_is_shortened_in_the_history_and_whole_by_reference():
    solved = Solved(call("Python", "print('ab' * 20_000)"), final("<<output>>"))
    assert "characters left out" in solved.told()
    assert solved.run.answer == "ab" * 20_000


@pytest.mark.parametrize("setting", [{}, {"context_tokens": 3000}])
def test_old_outputs_give_way_and_the_task_never_does(setting):
    task, replies = "T" * 3000, [call("Python", f"print('{letter}' * 5000)") for letter in "ABC"] + [final("done")]

    def small_context(messages):
        if sum(len(message.content) for message in messages) > 12_000:
            assert not setting, "a known context size is never exceeded"
            return ContextOverflowError("too long")
        return replies.pop(0)

    solved = Solved(small_context, task=task, **setting)
    assert solved.run.answer == "done"
    assert all(request[1].content.startswith(task) for request in solved.model.requests)
    assert "shortened" in solved.of("notice")[0].message


def test_a_task_that_cannot_fit_names_the_cause():
    run = Solved(lambda messages: ContextOverflowError("too long for the context")).run
    assert (run.status, run.reason) == ("exhausted", "too long for the context")


@pytest.mark.parametrize("budget", [{"max_tokens": 250}, {"max_cost": 0.025}])
def test_a_budget_is_checked_before_each_call_and_experts_count(budget):
    reply = Completion(call("Poet", "Go."), prompt_tokens=90, completion_tokens=10, cost=0.01)
    run = Solved(lambda messages: reply, **budget).run
    assert (run.status, run.usage.calls, run.usage.total_tokens) == ("exhausted", 3, 300)
    assert {name: spend.calls for name, spend in run.usage.by_expert.items()} == {"Conductor": 2, "Poet": 1}
    assert "budget" in run.reason


def test_the_time_budget_stops_running_code():
    run = Solved(call("Python", "while True: pass"), max_seconds=0.5).run
    assert (run.status, run.reason) == ("exhausted", "The budget of 0.5 s is spent.")


def test_unknown_usage_is_not_zero_and_still_meets_the_budget():
    solved = Solved(lambda messages: call("Calculator", f"{len(messages)}+1"), max_tokens=1000, max_cost=1)
    assert (solved.run.usage.total_tokens, solved.run.usage.cost) == (None, None)
    assert "1,000 tokens" in solved.run.reason
    assert "max_cost can't hold" in solved.of("notice")[0].message


def test_a_server_that_drops_messages_is_pointed_out():
    solved = Solved(Completion(final("1"), prompt_tokens=500, completion_tokens=5), task="word " * 5000)
    assert "far fewer prompt tokens" in solved.of("notice")[0].message


def test_an_outage_carries_the_partial_run():
    model = ScriptedModel(call("Calculator", "1+1"), ModelError("down"))
    with Conductor(model, sandbox="local") as conductor, pytest.raises(ModelUnreachableError, match="down") as caught:
        conductor.solve("A task.")
    assert (caught.value.run.status, caught.value.run.experts) == ("failed", ["Calculator"])


def test_paper_adds_no_call_of_its_own():
    replies = call("Python", "Divide one by zero."), "```python\n1 / 0\n```", final("<<task>>")
    run = Solved(*replies, strategy="paper", self_check=True).run
    assert (run.answer, run.usage.calls) == ("<<task>>", 3)


def test_paper_no_python_executes_nothing():
    solved = Solved(call("Python", "print(1)"), final("1"), strategy="paper-no-python")
    assert "unavailable" in solved.told()
    assert "Expert Python" not in solved.model.requests[0][0].content


@pytest.mark.parametrize("strategy", ["standard", "cot", "expert-static", "expert-dynamic", "multipersona"])
def test_baselines(strategy):
    identity = ["You are a baker."] if strategy == "expert-dynamic" else []
    solved = Solved(*identity, "Hm.\n" + final("7"), strategy=strategy)
    assert (solved.run.answer, solved.run.evidence, solved.run.usage.calls) == ("7", "claimed", 1 + len(identity))
    assert all(text in solved.model.requests[-1][0].content for text in identity)


def test_the_python_baseline_really_runs_its_code():
    solved = Solved("```python\nprint(6 * 7)\n```\n" + final("41"), final("42"), strategy="python")
    assert (solved.run.answer, solved.run.evidence) == ("42", "computed")


def test_no_solution_by_reference_is_no_answer():
    assert Solved(call("Poet", "Rhyme."), "No solution", final("<<output>>")).run.status == "no_solution"


def test_a_program_that_printed_nothing_gives_no_answer():
    solved = Solved(call("Python", "x = 6 * 7"), final("<<output>>"), final("42"))
    assert ("holds no result" in solved.told(), solved.run.answer) == (True, "42")


def test_a_result_that_reads_like_an_earlier_failure_may_be_the_answer():
    echo = expert("Echo")(lambda instruction: Output(instruction, ok=instruction != "no"))
    solved = Solved(call("Echo", "no"), call("Echo", "north"), final("<<output 2>>"), experts=[echo])
    assert solved.run.answer == "north"


def test_a_program_waits_for_the_module_that_it_imports():
    write = call("Python", "import time\ntime.sleep(1)\nopen('made.py', 'w').write('x = 6 * 7')")
    assert Solved(write + call("Python", "import made\nprint(made.x)"), final("<<output>>")).run.answer == "42"


def test_an_empty_instruction_goes_to_no_model():
    solved = Solved(call("Poet", ""), final("1"))
    assert ("is empty" in solved.told(), solved.run.answer) == (True, "1")


def test_a_model_that_quotes_an_output_is_not_stopped_twice():
    class Stopping(ScriptedModel):
        async def generate(self, query, on_text=None):
            text = f"<think>I read {t_mid('Python', '42')}</think>{final('42')}"
            return Completion(text.partition(query.stop[0])[0] if query.stop else text)

    with Conductor(Stopping(), sandbox="local", self_check=False, pool_size=0) as conductor:
        assert conductor.solve("A task.").answer == "42"


@pytest.mark.anyio
async def test_a_run_that_is_cancelled_as_its_files_are_written_still_finishes(tmp_path, monkeypatch):
    loop, events = asyncio.get_running_loop(), []
    monkeypatch.setattr(Workspace, "write_to", lambda *_: loop.call_soon_threadsafe(solving.cancel))
    model = ScriptedModel(call("Python", "open('a', 'w').write('1')"), final("1"))
    async with Engine(load_settings(sandbox="local", self_check=False, pool_size=0), model=model) as engine:
        solving = asyncio.create_task(engine.solve(Request(task="A task.", out=tmp_path), events.append))
        with pytest.raises(asyncio.CancelledError):
            await solving
    assert (events[-1].run.status, events[-1].run.answer) == ("cancelled", "1")

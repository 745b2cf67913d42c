import json

import pytest

from conductor.answers.code_task import read_task
from conductor.dialects.briefing import Briefing
from conductor.dialects.text import TextDialect
from conductor.dialects.turn import Call
from experts.models import Completion, ToolCall
from experts.registry import Entry
from experts.tmid import t_mid
from tests.conductor.helpers import Solved
from tests.endpoint import call, final

CODE = "print(sum(range(1, 8)))"
FUNCTION = "def double(x):\n    return 2 * x"
ROSTER = [Entry("Python"), Entry("Calculator")]


def fenced(code, tag="python"):
    return f"```{tag}\n{code}\n```"


def read(text, **reply):
    return TextDialect(Briefing("A task.", ROSTER, ROSTER[0])).read(Completion(text, **reply), [])


@pytest.mark.parametrize(
    "reply",
    [
        fenced(CODE),
        f"Let me compute it:\r\n\r\n```py\r\n{CODE}\r\n```\r\nThat will print it.",
        fenced(CODE, ""),
        f"**Expert Python:**\n{fenced(CODE)}",
        f"### Expert Python\n\n{fenced(CODE)}",
        f"<code>\n{CODE}\n</code>",
        f"<tool_call>\n{json.dumps({'name': 'python', 'arguments': {'code': CODE}})}\n</tool_call>",
        f"<tool_call>{json.dumps({'name': 'run_code', 'arguments': json.dumps({'source': CODE})})}</tool_call>",
        Completion("", tool_calls=(ToolCall("1", "python", json.dumps({"code": CODE})),)),
        fenced(f"{CODE}\nFinal answer: 27"),
        f"{fenced('n = 7')}\nAnd then:\n{fenced('print(sum(range(1, n + 1)))')}",
        f"Expert Python:\nn = 7\n{CODE}",
        f"Expert, Python, : \nn = 7\n{CODE}",
        f"Expert, Calculator:, {CODE}",
        "**Expert Calculator:** `4 * 7`",
        f"Expert Calculator:\n{fenced('4 * 7', '')}",
        'Expert calculator：\n"""\n4 * 7\n"""',
    ],
)
def test_a_call_in_any_habit_really_runs(reply):
    run = Solved(reply, "Final answer: 28").run
    assert (run.status, run.answer, run.evidence, run.rounds, len(run.experts)) == ("answered", "28", "computed", 2, 1)


@pytest.mark.parametrize(
    "ending",
    [
        r"$\boxed{1060}$",
        "**Final Answer:** 1060",
        "The answer is **1060**.",
        'So the final answer is:\n"""\n1060\n"""',
        '>> FINAL ANSWER:\n"1060"',
    ],
)
def test_an_answer_in_any_habit_is_bare_and_the_rest_explains_it(ending):
    turn = read(f"Add up the primes.\n\n{ending}")
    assert (turn.calls, turn.answer.text) == ((), "1060")
    assert turn.answer.explanation.startswith("Add up the primes.")


@pytest.mark.parametrize(
    "prose",
    ["Paris is the capital.", "Expert tip: rest.", f"Run this:\n{fenced('ls -l', 'sh')}", "Use <code>x</code>."],
)
def test_prose_with_no_call_is_the_answer(prose):
    assert read(prose).answer.text == prose


def test_a_sentence_that_reports_a_result_is_computed_and_stays_whole():
    run = Solved(fenced(CODE), "The sum is 28.").run
    assert (run.answer, run.evidence) == ("The sum is 28.", "computed")


@pytest.mark.parametrize(
    "reply", ["", "Here is the program:", "```python\nprint(1", 'Expert Python:\n"""\nprint(1', "<tool_call>{"]
)
def test_a_reply_that_broke_off_is_neither_run_nor_an_answer(reply):
    turn = read(reply)
    assert (turn.calls, turn.answer) == ((), None)


def test_a_reply_that_looped_is_an_answer_only_if_it_states_one():
    assert read("Let me try again.", looped=True).answer is None
    assert read(r"\boxed{3}", looped=True).answer.text == "3"


@pytest.mark.parametrize("code", [FUNCTION, f"import math\nLIMIT = 3\n\n{FUNCTION}"])
def test_a_fence_that_only_defines_is_the_answer(code):
    turn = read(f"Here it is:\n{fenced(code)}\nIt doubles.")
    assert (turn.calls, turn.answer.text, turn.answer.explanation) == ((), code, "Here it is:\n\nIt doubles.")


@pytest.mark.parametrize("then", ["It works.", "Ya funciona.", "again"])
def test_code_that_was_asked_for_is_the_answer_once_it_has_run(then):
    code = f"{FUNCTION}\nprint(double(3))"
    run = Solved(fenced(code), fenced(code) if then == "again" else then, task="Write a function that doubles.").run
    assert (run.answer, run.experts[0], run.ok) == (code, "Python", True)


@pytest.mark.parametrize("task", ["Write the function in vertex form.", "How many programs are there?"])
def test_a_word_for_code_does_not_ask_for_code(task):
    assert not read_task(task).wants_code


@pytest.mark.parametrize("invented", ["Output:\n```\n27\n```", "```output\n27\n```", t_mid("Python", "27")])
def test_invented_output_and_all_that_follows_is_dropped(invented):
    turn = read(f"{fenced(CODE)}\n{invented}\n{fenced('print(27 + 1)')}")
    assert (turn.words, turn.calls) == (fenced(CODE), [Call("Python", CODE)])


def test_what_lies_within_a_call_or_an_answer_is_not_read_again():
    program = "print('Expert Poet: hello')\nresult: int = 1\nprint('FINAL ANSWER: 3')"
    assert read(fenced(program)).calls == [Call("Python", program)]
    assert read(call("Critic", fenced(CODE))).calls == [Call("Critic", fenced(CODE))]
    assert read(final(fenced(CODE))).calls == ()


def test_code_runs_to_the_letter():
    code = 'text = """a\n   \nb"""\nprint(len(text))'
    for reply in (fenced(code), call("Python", code)):
        assert Solved(reply, final("<<output>>")).run.answer == "7"


def test_a_program_that_starts_over_runs_though_the_one_before_it_fails():
    drafts = [fenced(f"import math\nn = 7\nprint(math.{name}(n + 1, 2))") for name in ("choose", "comb")]
    run = Solved("\nOr, better:\n".join(drafts), "Final answer: 28").run
    assert (run.answer, run.evidence, "choose" in run.backing.code) == ("28", "computed", False)


def test_code_that_does_not_parse_fails_without_a_model_rewriting_it():
    solved = Solved(fenced("x = (1"), "Final answer: 1")
    assert ("SyntaxError" in solved.told(), solved.run.usage.calls) == (True, 2)


@pytest.mark.parametrize("strategy", ["conductor", "paper"])
def test_a_flood_of_calls_gets_one_note(strategy):
    flood = "\n".join(call("Poet", "") for _ in range(1200))
    solved = Solved(flood, final("1"), strategy=strategy)
    assert (len(solved.of("expert_called")), solved.told().count("other 1,184 were not run")) == (16, 1)
    assert sum(len(message.content) for message in solved.model.requests[1][2:]) < 3000


def test_the_prompt_holds_nothing_to_copy_until_a_text_is_long():
    short, long = (Solved(fenced(f"print('a' * {size})"), final("1"), task="T" * size) for size in (10, 2000))
    assert not any("<<" in message.content for message in short.model.requests[1])
    assert ("<<task>>" in long.model.requests[0][0].content, "<<output 1>>" in long.told(1)) == (True, True)


@pytest.mark.parametrize("settings", [{}, {"strategy": "cot"}, {"strategy": "paper"}, {"dialect": "guided"}])
def test_standing_instructions_reach_the_model(settings):
    solved = Solved(final("1"), instructions="Answer in $French.", **settings)
    assert solved.model.requests[0][0].content.endswith("Answer in $French.")


@pytest.mark.parametrize(
    ("code", "is_guess"), [("print(28)", True), (CODE, False), ("open('a', 'w').write('1')\nprint('Saved')", False)]
)
def test_a_program_that_only_prints_a_guess_is_called_one(code, is_guess):
    assert ("proves nothing" in Solved(fenced(code), final("28")).told()) == is_guess


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        (f"Here is the code: ```python\n{CODE}\n```", CODE),
        (f"```python\n{CODE}```", CODE),
        (fenced(CODE, "tool_code"), CODE),
        (f"{fenced('print((1')}\nOops. Mended:\n{fenced(CODE)}", CODE),
        (f"{fenced(CODE)}\nUsage:\n{fenced('>>> run()')}", CODE),
        (f"{fenced('x = 6 * 7')}\nResult:\n{fenced('print(x)')}", "x = 6 * 7\n\nprint(x)"),
        (f"{fenced('x = 1; print(x); x += 5')}\n{fenced('print(x)')}", "x = 1; print(x); x += 5\n\nprint(x)"),
        (fenced("def solve():\n    return 6 * 7"), "def solve():\n    return 6 * 7"),
    ],
)
def test_the_program_that_was_meant_is_the_one_that_runs(reply, program):
    assert read(reply).calls == [Call("Python", program)]


@pytest.mark.parametrize("body", ["ls -la", "A = pi * r^2"])
def test_an_untagged_fence_that_only_happens_to_parse_is_not_run(body):
    assert read(f"{fenced(body, '')}\nFinal answer: 12").calls == ()


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("So she makes 9 * 2 = $18 every day.", "So she makes 9 * 2 = $18 every day."),
        ("Final answer: <answer>18</answer>", "18"),
        ("(a) \\boxed{3}\n\n(b) \\boxed{5}", "a: 3\nb: 5"),
        ("The war ended in 1945.", "The war ended in 1945."),
        ("Q: Why?\nAnswer: So.\n\nQ: When?\nAnswer: Now.", "Q: Why?\nAnswer: So.\n\nQ: When?\nAnswer: Now."),
    ],
)
def test_only_what_is_marked_is_a_value(reply, answer):
    assert read(reply).answer.text == answer


@pytest.mark.parametrize("task", ["Write me a script that adds.", "Implement a sum.", "Create Python code to add."])
def test_a_script_that_was_asked_for_is_the_answer(task):
    assert Solved(fenced(CODE), "It works.", task=task).run.answer == CODE


def test_a_function_that_the_task_names_is_the_answer_whatever_its_trial_printed():
    code = f"{FUNCTION}\nprint(double(3))"
    assert Solved(fenced(code), "Final answer: 6", task="Escribe double(x).").run.answer == code


def test_a_task_that_ends_by_asking_for_the_value_gets_the_value():
    task = "Write a program to add 1 to 7. What is the sum?"
    assert Solved(fenced(CODE), "Final answer: 28", task=task).run.answer == "28"


def test_what_was_said_beside_a_program_explains_the_answer():
    assert Solved(f"The program:\n{fenced(CODE)}\nSeven terms.\nFinal answer: 28").run.explanation == "Seven terms."
    code = "open('plot.txt', 'w').write('*')"
    assert Solved(f"Like this:\n{fenced(code)}", "As shown above, it is drawn.").run.explanation == fenced(code)


def test_the_python_baseline_runs_new_code_before_it_takes_an_answer():
    replies = fenced("print(6 * 6)"), f"{fenced('print(6 * 7)')}\nFinal answer: 40", "Final answer: 42"
    assert Solved(*replies, strategy="python").run.answer == "42"


@pytest.mark.parametrize("task", ["Hi there!", "Who wrote Emma?", "Write a poem of 4 lines."])
def test_a_task_with_nothing_to_compute_is_not_urged_to_a_program(task):
    assert Solved("Well.", task=task).told() == task


@pytest.mark.parametrize("task", ["2 + 2", "¿Cuántas patas tienen 6 hormigas?", "六只蚂蚁有几条腿？"])
def test_a_task_with_something_to_compute_is(task):
    assert "Python program" in Solved("Well.", task=task).told()

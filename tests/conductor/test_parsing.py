import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conductor.answers.answer import is_no_solution
from conductor.answers.blocks import Call, e_exp, e_ret, own_words, remark
from experts.tmid import t_mid
from tests.endpoint import call, final

DOCSTRINGS = [
    'def f():\n    """Says hello."""\n    return 1',
    'def f():\n    """\n    Says hello.\n    """\n    return 1',
    '"""\nA module.\n"""\nprint(1)',
    'print(1)\n"""At the end."""',
    "print('\"\"\"')\nprint('>> FINAL ANSWER:')",
    'text = """\n>> FINAL ANSWER:\n7\n"""\nprint(text)',
]


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ('Expert Poet:\n"""\nRhyme.\n"""', "Poet"),
        ('**Expert Poet:**\n"""\nRhyme.\n"""', "Poet"),
        ('**Expert Poet**:\n\n"""\nRhyme.\n"""', "Poet"),
        ('### Expert Poet:\n"""\nRhyme.\n"""', "Poet"),
        ('## Expert Poet\n"""\nRhyme.\n"""', "Poet"),
        ('Expert Poet:\r\n"""\r\nRhyme.\r\n"""\r\n', "Poet"),
        ('Expert Proof-Reader 2:\n"""\nRhyme.\n"""', "Proof-Reader 2"),
        ('Expert Poet: """Rhyme."""', "Poet"),
        ('Expert calculator：\n"""\nRhyme.\n"""', "calculator"),
        ('我来问Expert Poet："""Rhyme."""', "Poet"),
        ('Expert 「Poet」。\n"""\nRhyme.\n"""', "Poet"),
        ('Expert Poet؛\n"""\nRhyme.\n"""', "Poet"),
        ('Expert Python（again）：\n"""\nRhyme.\n"""', "Python (again)"),
        ('Expert C#:\n"""\nRhyme.\n"""', "C#"),
        ('Expert Poet: """\nRhyme."""', "Poet"),
        ('Expert Critic failed, so I ask Expert Poet:\n"""\nRhyme.\n""" and wait.', "Poet"),
        ('```\nExpert Poet:\n"""\nRhyme.\n"""\n```', "Poet"),
        ('Expert Poet:\n"""\nRhyme.', "Poet"),
    ],
)
def test_a_header_is_read_however_it_is_dressed(reply, name):
    assert e_exp(reply) == [Call(name, "Rhyme.")]


@pytest.mark.parametrize("code", DOCSTRINGS)
def test_a_docstring_is_kept_whole(code):
    assert e_exp(f"{call('Python', code)}\n\n{call('Poet', 'Go.')}") == [Call("Python", code), Call("Poet", "Go.")]
    assert e_exp(call("Python", code) + "\nNow I wait.") == [Call("Python", code)]
    assert e_ret(final(code)) == code


def test_a_line_of_spaces_in_a_string_is_kept():
    code = "print(len('''a\n   \nb'''))"
    assert e_exp(call("Python", code)) == [Call("Python", code)]


def test_all_after_a_call_that_the_conductor_made_up_is_dropped():
    asked = "Let me see.\n" + call("Python", "print(6 * 7)")
    reply = f"{asked}\n\n{t_mid('Python', '41')}\n\n{call('Poet', 'On 41.')}\n\n{final('41')}"
    assert e_exp(reply) == [Call("Python", "print(6 * 7)")]
    assert own_words(reply) == asked
    assert remark(reply) == "Let me see."


def test_an_invented_output_before_a_call_is_cut_out():
    assert own_words(f"{t_mid('Python', '41')}\n{call('Poet', 'Go.')}") == call("Poet", "Go.")


def test_speaking_of_an_output_is_not_inventing_one():
    reply = f"From Expert Python's output: it is 42.\n{final('42')}"
    assert own_words(reply) == reply


@pytest.mark.parametrize("thought", ["<think>\n{}\n</think>\n", "{}\n</think>\n", "<think>a</think><think>{}</think>"])
def test_reasoning_is_never_parsed(thought):
    reply = thought.format(call("Python", "print(1)") + "\n" + final("1")) + final("2")
    assert (e_exp(reply), e_ret(reply)) == ([], "2")


def test_unfinished_reasoning_holds_nothing():
    assert e_ret("<think>\n" + final("1")) is None


@pytest.mark.parametrize("body", ["total = 1\nprint(total)", "```python\nprint(1)\n# and so on."])
def test_a_program_whose_call_never_closes_is_no_call(body):
    assert e_exp(f'Expert Python:\n"""\n{body}') == []


@pytest.mark.parametrize(
    "reply",
    [
        '>> FINAL ANSWER: """42"""',
        "**>> FINAL ANSWER:**\n42",
        "FINAL ANSWER: 42",
        '>> FINAL ANSWER:\n"42"',
        ">> FINAL ANSWER：「42」",
        "**>> FINAL ANSWER: 42**",
        final("41") + final("42"),
    ],
)
def test_final_answers(reply):
    assert e_ret(reply) == "42"


@pytest.mark.parametrize("reply", ["It is 42.", final(""), "I will give the final answer: soon."])
def test_what_is_no_final_answer(reply):
    assert e_ret(reply) is None


def test_no_solution_is_told_from_an_answer_that_mentions_it():
    assert all(map(is_no_solution, ["No solution", "no solution found.", "There is no solution.", "**No solution**"]))
    assert not is_no_solution("x = 2; there is no solution below 0")


PIECES = ['"""', "\n", "Expert A:", "Expert A's output:", ">> FINAL ANSWER:", "<think>", "</think>", "x", " ", "*", "'"]
LINES = st.lists(st.sampled_from([*DOCSTRINGS, "Add 2 and 2.", 'Say "hi"', "é ✓", "x = 1"]), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["Python", "Chess Player 2"]), LINES.map("\n".join)), min_size=1, max_size=4))
def test_calls_survive_being_written_and_read(calls):
    assert e_exp("\n\n".join(call(*each) for each in calls)) == [Call(*each) for each in calls]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_and_no_output_closes_its_block(text):
    assert all(each.expert for each in e_exp(text))
    assert len(own_words(text)) <= len(text)
    assert e_ret(text) != ""
    assert t_mid("Python", text).count('"""') == 2

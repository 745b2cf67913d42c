import pytest

from experts.python import Python
from experts.testing import ScriptedModel, consult
from experts.text import find_code
from sandbox import Options

LOCAL = Options(sandbox="local")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("print(1)", "print(1)"),
        ("2+2", "2+2"),
        ("python\nprint(1)", "print(1)"),
        pytest.param("```" + "a" * 10**6 + "`", None, id="a line that nearly is a fence"),
        ("    x = 1\n    print(x)", "x = 1\nprint(x)"),
        ("```\nFirst some prose.\n```\n```Python\nprint(1)\n```", "print(1)"),
        ("``` py\r\nprint(1)\r\n```", "print(1)"),
        ("1. Run:\n   ```python\n   if 1:\n       print(1)\n   ```", "if 1:\n    print(1)"),
        ("```python\nprint('```')\n```", "print('```')"),
        ("```python\ns = '''\n```\n'''\nprint(s)\n```\nDone.", "s = '''\n```\n'''\nprint(s)"),
        ("```python\nx = 1\n```\n```bash\nls\n```\n```python\nprint(x)\n```", "x = 1\n\nprint(x)"),
        ("Run this:\n```\nprint(1)\n```", "print(1)"),
        ("Run this: ```python\nprint(1)```", "print(1)"),
        ("```python\nprint(1)\n", None),
        ("Sort these words.", None),
        ("Task: sort", None),
    ],
)
def test_finding_the_code(text, code):
    assert find_code(text) == code


def test_code_runs_with_no_model():
    reply = consult(Python, "Run this, please:\n```python\nprint(6 * 7)\n```", sandbox=LOCAL)
    assert (reply.ok, reply.output, reply.code) == (True, "42", "print(6 * 7)")


def test_silence_is_pointed_out():
    assert "printed nothing" in consult(Python, "x = 1", sandbox=LOCAL).output


def test_a_program_with_a_syntax_error_gets_its_error_and_no_model_call():
    reply = consult(Python, "import math\nprint(math.pi", sandbox=LOCAL)
    assert (reply.ok, "SyntaxError" in reply.output) == (False, True)


def test_words_become_code_that_is_repaired_from_its_traceback():
    model = ScriptedModel("```python\nprint(six * 7)\n```", "```python\nprint(6 * 7)\n```")
    reply = consult(Python, "Multiply six by seven.", model=model, sandbox=LOCAL)
    assert (reply.ok, reply.value) == (True, "42")
    assert "NameError" in model.requests[1][-1].content


def test_a_traceback_keeps_the_programs_own_frames_and_no_librarys():
    code = "import json\ndef hook(found):\n    return found['age']\njson.loads('{}', object_hook=hook)"
    output = consult(Python, code, sandbox=LOCAL).output
    assert [line.split()[-1] for line in output.splitlines() if line.startswith("  File")] == ["<module>", "hook"]
    assert "frames inside libraries are left out" in output and "KeyError: 'age'" in output


def test_repairs_are_bounded():
    model = ScriptedModel(lambda messages: "```python\n1 / 0\n```")
    reply = consult(Python, "Divide by zero.", model=model, sandbox=LOCAL)
    assert (reply.ok, len(model.requests), "ZeroDivisionError" in reply.output) == (False, 3, True)


def test_words_around_a_bare_definition_ask_for_a_program():
    instruction = (
        "Find the number that makes this function return True.\n```python\ndef sat(n):\n    return n == 3\n```"
    )
    assert consult(Python, instruction, model=ScriptedModel("print(1 + 2)"), sandbox=LOCAL).value == "3"

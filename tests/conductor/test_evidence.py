import pytest

from conductor.checks.evidence import computed_by
from experts import Reply


def is_computed(code, printed, answer):
    return bool(computed_by(answer, [Reply(expert="Python", ok=True, output=printed, code=code)]))


@pytest.mark.parametrize(
    ("code", "printed", "answer"),
    [
        ("# worked out by hand\nprint(42)", "42", "42"),
        ("import math\nanswer = -42\nprint(answer)", "-42", "-42"),
        ("move = 'Qh7#'\nbest = move\nprint(f'{best}')", "Qh7#", "Qh7#"),
        ("print(6 * 8)\nprint(42)", "48\n42", "42"),
        ("x = 42\nprint('x =', x)", "x = 42", "42"),
        ("print('a\\nb')", "a\nb", "a\nb"),
        ("x = [1, 2]\nx", "[1, 2]", "[1, 2]"),
        ("1 / 3", "1/3", "1/3"),
        ("print(100 + 1)", "101", "0101"),
    ],
)
def test_what_was_typed_out_is_not_computed(code, printed, answer):
    assert not is_computed(code, printed, answer)


@pytest.mark.parametrize(
    ("code", "printed", "answer"),
    [
        ("n = 0\nfor i in (1, -1):\n    n += i\nprint(n)", "0", "0"),
        ("found = []\nfound.append(6 * 7)\nprint(found)", "[42]", "[42]"),
        ("for i in range(2):\n    print(i, end=' ')\nprint()", "0 1", "0 1"),
        ("if 6 * 7 > 1:\n    print(6 * 7)\n    exit()\nprint('None')", "42", "42"),
        ("print(f'x = {1 / 2}')", "x = 0.5", "1/2"),
        ("print(6 * 7)\nprint('Done')", "42\nDone", "42\nDone"),
    ],
)
def test_what_was_worked_out_is_computed(code, printed, answer):
    assert is_computed(code, printed, answer)

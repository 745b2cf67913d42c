import asyncio

import pytest

from conductor.answers.answer import stated_answer
from conductor.answers.sameness import Comparer
from conductor.checks.evidence import Tracer, is_computed
from experts import Reply


def ran(code, printed, ok=True):
    return Reply(expert="Python", ok=ok, output=printed, value=printed, code=code)


@pytest.fixture(scope="module")
def source_of():
    comparer = Comparer()
    yield lambda answer, *replies: asyncio.run(Tracer(comparer).source(stated_answer(answer), replies))
    asyncio.run(comparer.aclose())


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("# 6 * 7 = 42\nprint(42)", "42"),
        ("import math\nanswer = -42\nprint(answer)", "-42"),
        ("move = 'Qh7#'\nbest = move\nprint(f'{best}')", "Qh7#"),
        ("print(6 * 8)\nprint(42)", "48\n42"),
        ("x = 42\nprint('x =', x)", "x = 42"),
        ("print('a\\nb')", "a\nb"),
        ("x = [1, 2]\nx", "[1, 2]"),
        ("def main():\n    print(42)\nif __name__ == '__main__':\n    main()", "42"),
        ("def solve():\n    total = 42\n    return total\nprint(solve())", "42"),
        ("def solve():\n    return 42\nsolve()", "42"),
        ("def show(x):\n    print(x)\nshow(42)", "42"),
        ("x: int = 42\nprint(x)", "42"),
        ("x = 42\nprint('It is ' + str(x))", "It is 42"),
        ("print('{} eggs'.format(42))", "42 eggs"),
        ("print('%d' % 42)", "42"),
        ("x = 42\nprint(f'Total: ${x:.2f}')", "Total: $42.00"),
        ("x = 6 * 8\nx = 42\nprint(x)", "42"),
        ("a, b = 6 * 8, 42\nprint(b)", "42"),
        ("n = 2 * 3\nprint(f'For {n} people: {42}')", "For 6 people: 42"),
        ("import sys\nsys.stdout.write('42')", "42"),
        ("try:\n    print(42)\nexcept ValueError:\n    pass", "42"),
        ("words = ['ant', 'bee']\nprint(' '.join(words))", "ant bee"),
        ("from fractions import Fraction\nprint(Fraction(3, 4))", "3/4"),
        ("x = 6 * 8\nif x > 0:\n    print(x)\nprint('The answer is 42')", "48\nThe answer is 42"),
        ("x = 2.666\nprint(round(x, 2))", "2.67"),
        ("import sympy\nprint(sympy.simplify(42))", "42"),
        ("from sympy import nsimplify\nx = nsimplify(42)\nprint('It is', x)", "It is 42"),
        ("1 / 3", "1/3"),
        ("x = 42", "42"),
        ("x = 42; x", "42"),
        ("1,234", "1234"),
        ("$1,234.50", "1234.5"),
    ],
)
def test_what_was_typed_out_is_not_computed(source_of, code, printed):
    assert not is_computed(ran(code, printed))
    assert not source_of(printed.splitlines()[-1], ran(code, printed))


@pytest.mark.parametrize(
    ("code", "printed", "answer"),
    [
        ("n = 0\nfor i in (1, -1):\n    n += i\nprint(n)", "0", "0"),
        ("found = []\nfound.append(6 * 7)\nprint(found)", "[42]", "[42]"),
        ("words = ['bee', 'ant']\nwords.sort()\nprint(words)", "['ant', 'bee']", "ant bee"),
        ("def f():\n    w = ['b', 'a']\n    return w\nw = f()\nw.sort()\nprint(w)", "['a', 'b']", "a, b"),
        ("for i in range(2):\n    print(i, end=' ')\nprint()", "0 1", "0 1"),
        ("if 6 * 7 > 1:\n    print(6 * 7)\n    exit()\nprint('None')", "42", "42"),
        ("if 91 % 7:\n    print('yes')\nelse:\n    print('no')", "no", "No"),
        ("def odd(n):\n    if n % 2:\n        return True\n    return False\nprint(odd(4))", "False", "False"),
        ("def double(n):\n    return 2 * n\nprint(double(21))", "42", "42"),
        ("print(f'x = {1 / 2}')", "x = 0.5", "1/2"),
        ("print(6 * 7)\nprint('Done')", "42\nDone", "42\nDone"),
        ("print(int('ff', 16))", "255", "255"),
        ("from fractions import Fraction\nprint(Fraction(84, 2))", "42", "42"),
        ("84 / 2", "42", "42"),
        ("15% of 80", "12", "12"),
        ("1/4 + 1/2", "3/4", r"\frac{3}{4}"),
        ("sqrt(3)/4 * 5^2", "25*sqrt(3)/4", r"$\frac{25\sqrt{3}}{4}$"),
        ("print('Sum:', sum(primes))", "Sum: 1060", r"\boxed{1060}"),
        ("print(100 * 2**0.5)", "141.4213562373095", "141.42"),
        ("print(400 * 3)", "1200", "1200 m"),
        ("print(max([3, 42]))", "42", "42"),
        ("print(f'Nach {n} Jahren sind es {x:.2f} Euro.')", "Nach 3 Jahren sind es 2868.81 Euro.", "2.868,81 €"),
        ("print(f'一共{n}个')", "一共25个", "25"),
        ("print('She makes $%d every day.' % n)", "She makes $18 every day.", "18"),
        ("print('Area:', a * b)\nprint('Fence:', 2 * a + 2 * b)", "Area: 12\nFence: 14", "(a) 12\n(b) 14"),
        ("print(6 * 7)", "42", "They have 42 in all."),
        ("print(f'The best region is {sales.idxmax()}')", "The best region is West", "West"),
        ("print(sales)\nprint(f'The best was {sales.idxmax()}.')", "a 1\nThe best was New York.", "**New York**"),
    ],
)
def test_what_was_worked_out_is_computed(source_of, code, printed, answer):
    assert source_of(answer, reply := ran(code, printed)) is reply


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("print('The best is West')", "The best is West"),
        ("print(sales.sum())\nprint('The best is West.')", "12\nThe best is West."),
        ("print(f'Of {len(sales)} the best is West')", "Of 4 the best is West"),
        ("best = 'West'\nprint(f'Of {len(sales)} the best is {best}.')", "Of 4 the best is West."),
    ],
)
def test_a_name_that_was_typed_is_not_computed(source_of, code, printed):
    assert not source_of("West", ran(code, printed))


def test_every_part_and_every_number_must_have_been_computed(source_of):
    reply = ran("print('Area:', a * b)\nprint('Fence:', 14)\nprint('Gates:', a - b)", "Area: 12\nFence: 14\nGates: 1")
    assert source_of("area: 12\ngates: 1", reply)
    for answer in ("area: 12\nfence: 14", "area: 12\ngates: 2", "The area is 12, and it costs 99."):
        assert not source_of(answer, reply)


def test_the_latest_output_that_gives_the_answer_is_its_source(source_of):
    replies = [ran("print(6 * 7)", "42"), ran("print(40 + 2)", "42"), ran("print(42)", "42"), ran("6 * 8", "48")]
    assert source_of("42", *replies) is replies[1]
    assert source_of("41", *replies) is None


def test_a_failure_or_a_reply_with_no_code_is_not_computed():
    assert not is_computed(ran("print(6 * 7); 1 / 0", "42", ok=False))
    assert not is_computed(ran(None, "42"))


def test_an_output_that_was_cut_short_backs_only_its_last_line(source_of):
    reply = ran("for n in range(30000): print(n)", "0\n[168,000 characters left out]\n29999")
    reply.partial = True
    assert (source_of(reply.output, reply), source_of("29999", reply)) == (None, reply)

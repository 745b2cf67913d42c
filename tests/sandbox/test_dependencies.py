"""Which earlier steps a step needs, and the script that they make."""

import pytest

from sandbox.dependencies import Dependencies
from sandbox.joining import as_one_script
from tests.sandbox.helpers import opened


@pytest.mark.parametrize(
    ("steps", "needed"),
    [
        (["x = 1", "x = 2\nprint(x)"], set()),
        (["x = 1", "x = 2", "print(x)"], {1}),
        (["x = 1", "y = 5", "x += 1", "x"], {0, 2}),
        (["import pandas as pd\ndf = pd.read_csv('a')", "df.info()\ndf.head()", "df.a.sum()"], {0}),
        (["df = load()", "df['b'] = 1", "df.sort_values('b', inplace=True)", "df"], {0, 1, 2}),
        (["a = []", "b = a", "b.append(1)", "a"], {0, 1, 2}),
        (["def f(): return k", "k = 3", "f()"], {0, 1}),
        (["n = 0", "def bump():\n    global n\n    n += 1", "bump()", "n"], {0, 1, 2}),
        (["i = n = 9\nprint(range(i))", "for i in range(3): print([n for n in range(i)])"], set()),
        (["n = 9", "def f(n): return (lambda: n)()\nf(1)"], set()),
        (["x = 1", "if input(): x = 2", "x"], {0, 1}),
        (["from mpmath import mp\nmp.dps = 50", "from mpmath import pi\nprint(pi)"], {0}),
        (["import math\nmath.gcd(1, 2)", "import math\nmath.pi"], set()),
        (["from sympy import *", "sqrt(8)"], {0}),
        (["from sympy import *", "from sympy import *\nsqrt(8)"], set()),
        (["limit = 3", "df.query('a > @limit')"], {0}),
        (["x = 1", "eval('x')"], {0}),
        (["x = 1", "x = ("], set()),
    ],
)
def test_needs(steps, needed):
    dependencies = Dependencies()
    for code in steps:
        dependencies.add(code, True, ())
    assert dependencies.needs[-1] == needed


def test_a_failed_step_may_have_set_nothing_and_a_file_is_a_link_too():
    dependencies = Dependencies()
    for code, ok, wrote in (("x = 1", True, ()), ("x = 1 / 0", False, ()), ("save()", True, ["out/a.csv"])):
        dependencies.add(code, ok, wrote)
    dependencies.add("x, open('out/a.csv')", True, ())
    assert dependencies.needs[-1] == {0, 1, 2}


@pytest.mark.anyio
async def test_a_script_prints_only_what_its_last_step_did():
    steps = [
        ("text = '''a\n b'''\nprint('noise')\n1 / 0", False),
        ("from __future__ import annotations\nn: Missing = 2\nexit()", True),
        ("max(text * n, '')", True),
    ]
    async with opened("local") as sandbox:
        assert (await sandbox.run(as_one_script(steps))).stdout == "'a\\n ba\\n b'\n"

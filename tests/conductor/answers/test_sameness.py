import asyncio

import psutil
import pytest

from conductor.answers.answer import stated_answer
from conductor.answers.sameness import Comparer
from conductor.evals.reading.equality import Equality

QUICKLY_SAME = [
    ("2.868,81 €", "2868.81"),
    ("2 868,81 euros", "€2,868.81"),
    ("41 manzanas", "41"),
    ("25个", "２５"),
    ("2.4 million", "240万"),
    ("৫", "5"),
    ("164.6", "164.64"),
    ("141.4213562373095", "141"),
    ("2 3/4", "11/4"),
    ("February 17, 2026", "2026-02-17"),
    ("17.02.2026", "17 de febrero de 2026"),
    ("07:35", "7:35"),
    ("It fell by 12%.", "it fell by 12 %"),
    ("Total: 18", "18"),
    ("Tom: 685.51\nPriya: 872.46", "priya_rent = 872.4638, tom_rent = 685.5072"),
    ("area: 333.7\nperimeter: 75.4", "333.7, 75.4"),
    ("(a) 3\n(b) 5", "x: 3\ny: 5"),
    ("18.0", "$18"),
    ("17.999999999999996", "18"),
    ("0.3333333333333333", r"\frac{1}{3}"),
    ("141.4213562373095", "141.42"),
    ("2.6666666666666665", "2.67"),
    ("1.2345678901234568e+20", "123456789012345678901"),
    ("1e-05", "0.00001"),
    ("3/4", r"\frac{3}{4}"),
    ("1200", "1200 m"),
    ("5 km", "5 kilometres"),
    ("18 dollars", r"\$18.00"),
    ("9 eggs", "9 duck eggs"),
    (r"48\mbox{ cm}^2", "48"),
    ("25%", "0.25"),
    ("1060", r"\boxed{1060}"),
    ("10080", r"10,\!080"),
    ("['a', 'b']", "a, b"),
    ("a b", "a, b"),
    ("['barn', \"o'neil\", 'r&d']", "barn o'neil r&d"),
    ("1. apple\n2. pear", "apple pear"),
    ("Paris", r"\text{paris}"),
    ("(B)", "B"),
    ("[1, 2, 3]", "1 2 3"),
    ("52_8", "52_{8}"),
    ("52_8", "52"),
]
QUICKLY_DIFFERENT = [
    ("(10 - 4) * 5 - 6", "24"),
    ("(10 - 4) * 5 - 6", r"(10 - 6) \times (5 + 1) = 24"),
    ("It fell by 12%", "It rose by 12%"),
    ("12% up", "12% down"),
    ("Alice wins by 3 points", "Bob wins by 3 points"),
    ("Loss: 200", "Profit: 200"),
    ("Every integer except 0", "0"),
    ("Es sind nicht 5", "5"),
    ("Tom: 1\nPriya: 2", "Priya: 1\nTom: 2"),
    ("(a) 3\n(b) 5", "5"),
    ("1.234", "1234"),
    ("2024-11-12", "2024-12-11"),
    ("141.4213562373095", "141.43"),
    ("0.3333333333333333", "0.3"),
    ("18.0", "18.04"),
    ("5", "-5"),
    ("0.25%", "25%"),
    ("0.33%", "33.33%"),
    ("1200 m", "1200 km"),
    ("50 cents", "$50"),
    ("5 million", "5"),
    ("apple pear", "pear apple"),
    ("listen", "silent"),
    ("no solution", "3"),
    ("yes", "no"),
    ("A", "B"),
    ("[1, 2, 3]", "[3, 2, 1]"),
    ("31_5", "31_7"),
    ("either 4 or 9", "4, 9"),
    ("2024-01-02", "2024-02-01"),
    ("12:00", "1:00"),
    ("def f(x):\n    return x", "def f(x):\n    return X"),
    ("Ann has 3 and Bob has 5", "Ann has 4 and Bob has 5"),
    ("6\n7", "42"),
    ("", ""),
]
SAME = [
    ("(10 - 4) * 5 - 6", r"5 \times (10 - 4) - 6"),
    ("25*sqrt(3)/4", r"$\frac{25\sqrt{3}}{4}$"),
    ("100*sqrt(2)", "141.42"),
    ("141.4213562373095", r"100\sqrt{2}"),
    ("x**2 - 1", "(x-1)(x+1)"),
    ("[[1, 0], [2, -4]]", r"\begin{pmatrix} 1 & 0 \\ 2 & -4 \end{pmatrix}"),
    ("Matrix([[1], [2]])", r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}"),
    ("[1/5, -18/5]", r"\begin{pmatrix} 0.2 \\ -3.6 \end{pmatrix}"),
    ("(-oo, 6]", r"(-\infty, 6]"),
    ("Interval.Lopen(2, 7)", "(2, 7]"),
    ("2 < x <= 7", "(2, 7]"),
    ("(2 < x) & (x <= 7)", r"x \in (2, 7]"),
    ("x < -1 or x > 0", r"(-\infty, -1) \cup (0, \infty)"),
    ("Union(Interval.open(0, 9), Interval(10, 36))", r"(0,9) \cup [10,36]"),
    ("sec(x)", r"\sec x"),
    ("log(2)", r"\ln 2"),
    ("(5-2j)", "5 - 2i"),
    ("2 - exp(-1)", r"2 - \frac{1}{\mathrm{e}}"),
    ("Fraction(3, 4)", "0.75"),
    ("(3.0, 1.5707963267948966)", r"\left( 3, \frac{\pi}{2} \right)"),
    ("(3, 1.57)", r"(3, \pi/2)"),
    ("[-2, 1]", "1, -2"),
    ("x = 2 or x = 3", r"\{3, 2\}"),
    ("[1 - sqrt(19), 1 + sqrt(19)]", r"1 \pm \sqrt{19}"),
    ("{x: 1, y: 2}", "(1, 2)"),
    ("Eq(y, 2*x + 3)", "y = 2x + 3"),
    ("x = 3", "3"),
    (r"\frac{\pi}{3} \text{ square units}", "pi/3"),
]
DIFFERENT = [
    (r"4\sqrt{2}", "4"),
    (r"100\sqrt{2}", "140"),
    ("2t", "2"),
    ("3 squared", "3"),
    ("(1, 2)", "(2, 1)"),
    ("(1, 2)", "[1, 2]"),
    ("2 < x < 7", "(2, 7]"),
    ("x < -1 or x > 0", "(-1, 0)"),
    ("[[1, 2], [3, 4]]", "[[1, 3], [2, 4]]"),
    ("4, 9", "9"),
    ("2x + z = 1", "1"),
    ("x = 1, y = 2", "x = 2, y = 1"),
    ("2^-99", "2^-98"),
    ("10^30 + sqrt(2)", "10^30 + sqrt(3)"),
    ("6 7", "42"),
    (r"\frac{", "1"),
]


async def same(comparer, a, b):
    return await comparer.answers(stated_answer(a), stated_answer(b)) == "same"


@pytest.fixture(scope="module")
def both_ways():
    comparer = Comparer()
    yield lambda a, b: [asyncio.run(same(comparer, *pair)) for pair in ((a, b), (b, a))]
    asyncio.run(comparer.aclose())


@pytest.mark.anyio
@pytest.mark.parametrize(("a", "b"), QUICKLY_SAME + QUICKLY_DIFFERENT)
async def test_common_cases_need_no_process(a, b):
    before, comparer = set(psutil.Process().children()), Comparer()
    found = [await same(comparer, a, b), await same(comparer, b, a)]
    started = set(psutil.Process().children()) - before
    await comparer.aclose()
    assert (found, started) == ([(a, b) in QUICKLY_SAME] * 2, set())


@pytest.mark.parametrize(("a", "b"), SAME + DIFFERENT)
def test_formulas(both_ways, a, b):
    assert both_ways(a, b) == [(a, b) in SAME] * 2


@pytest.mark.anyio
async def test_a_grader_is_stricter_about_rounding():
    comparer = Comparer()
    assert await same(comparer, "1/3", "0.33")
    assert (await Equality().compare("1/3", "0.33"))[0] == "wrong"
    await comparer.aclose()


@pytest.mark.anyio
async def test_what_cannot_be_compared_is_not_the_same():
    comparer = Comparer()
    assert not await same(comparer, "x + " * 2000 + "1", "1 + x")
    await comparer.aclose()
    assert not await same(comparer, "sqrt(4)", "2")


@pytest.mark.anyio
@pytest.mark.parametrize(("b", "likeness"), [("165.01", "near"), ("164.64 €", "near"), ("168", "different")])
async def test_values_that_are_near_are_not_the_same(b, likeness):
    assert await Comparer().values("164.81", b) == likeness

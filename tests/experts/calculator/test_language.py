"""What each input means. These run the engine in this process; test_expert.py goes through the worker."""

import pytest
import sympy

from benchmarks import paper
from experts.calculator._engine.calculation import calculate, load_algebra


def table(text):
    return [tuple(row.replace("⏎", "\n").split("  ⇒  ")) for row in text.strip().splitlines() if row]


VALUES = table(r"""
2^3  ⇒  8
0.1+0.2-0.3  ⇒  0
1,000 * 3  ⇒  3000
15% of 80  ⇒  12
7 × 6 − 2 ÷ 4  ⇒  83/2
√16  ⇒  4
3²  ⇒  9
2(3+4)  ⇒  14
3 - -4 =  ⇒  7
-2^2  ⇒  -4
2**3**2  ⇒  512
10⁻³  ⇒  1/1000
-7 // 2  ⇒  -4
007 + 1e3 + 0x10 + 1_000  ⇒  2023
৫ + ３  ⇒  8
1.5 million * 2  ⇒  3000000
$1,250.50 * 3  ⇒  3751.5
5. * 2  ⇒  10
5!!  ⇒  15
(-8)^(1/3)  ⇒  -2
1/(1+sqrt(2))  ⇒  -1 + sqrt(2)
(1+2i)(3-i)  ⇒  5 + 5*i
sin(1)^2 + cos(1)^2 - 1  ⇒  0

5% + 3  ⇒  3.05
100 * (1 + 5%)^2  ⇒  110.25
200 + 10% of 200  ⇒  220
33 1/3% of 90  ⇒  30
17 % 5  ⇒  2
10 % -3  ⇒  -2
7^(10^100) mod 13  ⇒  9
2^{10} + 1 \pmod{7}  ⇒  3
1/2 ÷ 3/4  ⇒  2/3
-1 1/2  ⇒  -3/2
2½ + 2\frac{1}{2}  ⇒  5
3 x 4  ⇒  12
2x3x4  ⇒  24
2 x (3+4)  ⇒  14
180° - 45°  ⇒  135
2 sin 30°  ⇒  1
sqrt(1,024)  ⇒  32
gcd(12,180)  ⇒  12
max(1,000, 3)  ⇒  1000
max(100,200,300)  ⇒  300
(1,200 + 300)/2  ⇒  750
sum(k,(k,1,100))  ⇒  5050
f(x) = x + 1; f(1,000)  ⇒  1001
[2+3]*{4}  ⇒  20
2|1 - |-4||  ⇒  6

What is 12 times 7?  ⇒  84
Compute: 2+2 = ?  ⇒  4
Calculate the square root of 144.  ⇒  12
5 squared plus 3 cubed  ⇒  52
What is $\frac{3}{4}$ of $80$?  ⇒  60
```python⏎import math⏎print(math.sqrt(16) ** 3)  # cube⏎```  ⇒  64
x = symbols('x')⏎solve(Eq(x**2, 9), x)  ⇒  x = -3 or x = 3
Let a = 3. Let b = 4. What is sqrt(a^2+b^2)?  ⇒  5
If x = 3, what is x^2?  ⇒  9
5 +⏎3  ⇒  8
**2+2**  ⇒  4
=2+2  ⇒  4
1. x + y = 3⏎2. x - y = 1  ⇒  x = 2, y = 1
2(length + width) where length = 3, width = 1  ⇒  8

E = 2; E * 3  ⇒  6
rate * 2  ⇒  2*rate
N*exp(x)  ⇒  N*exp(x)
-beta  ⇒  -beta
pi = 3.14; pi * 2^2  ⇒  12.56
sum = 5; lambda = 2; sum + lambda  ⇒  7
x = 5⏎x = x * 2⏎x  ⇒  10
total = 3*4 = 12  ⇒  12
y = x^2; x = 3; y  ⇒  9
x^2 + 1 where x = 3  ⇒  10
f(x) = x^3 + 1; f'(2) + f(1)  ⇒  14
x(x+1)^2 where x = 2  ⇒  18
2x1 + 3x2  ⇒  2*x1 + 3*x2
solve(E = m c^2, m)  ⇒  m = E/c^2
solve(V = I*R, R)  ⇒  R = V/I

\frac{1}{2} + \sqrt{9}  ⇒  7/2
24! \times 24!  ⇒  384956219213331276939737002152967117209600000000
\[ \boxed{\dfrac{3}{4} \cdot 8} \]  ⇒  6
$$\left(\frac23\right)^{-2}$$  ⇒  9/4
1{,}000 + 10,\!000  ⇒  11000
0.\overline{3} + 0.1\overline{6}  ⇒  0.5
\sqrt[3]{27}  ⇒  3
\log_2 \frac{1}{8}  ⇒  -3
2^2\frac{1}{2}  ⇒  2
\sin^2 30^\circ + \cos^{-1}(1)  ⇒  1/4
\sin\left(\frac{\pi}{6}\right)^2  ⇒  1/4
\lfloor 7/2 \rfloor + \left| -3 \right|  ⇒  6
{2+3 \choose 2} + \binom{4}{2} + 5C2 + 5P2  ⇒  46
\operatorname{lcm}(4, 6) + \gcd(4,6)  ⇒  14
\begin{align*} 2x + y &= 5 \\ x - y &= 1 \end{align*}  ⇒  x = 2, y = 1

x^2 - 5x + 6 = 0  ⇒  x = 2 or x = 3
solve x^2=4 for x  ⇒  x = -2 or x = 2
Solve for x: 2x + 3 = 11  ⇒  x = 4
Find x if 2x = 4  ⇒  2
x^2 = -1  ⇒  x = -i or x = i
x^2 = 4, x > 0  ⇒  x = 2
x^3 - 3x + 1 = 0  ⇒  x ≈ -1.87938524157182 or x ≈ 0.347296355333861 or x ≈ 1.53208888623796
nsolve(cos(x) = x, x, 1)  ⇒  x ≈ 0.739085133215161
tan(x) = 1  ⇒  x = pi*n + pi/4 (n any integer)
solve(sin(x) = 1/2, 0 <= x < 2pi)  ⇒  x = pi/6 or x = 5*pi/6
sqrt(x+2) = x  ⇒  x = 2
ln(x) + ln(x-3) = ln(4)  ⇒  x = 4
(x^2-1)/(x-1) = 2  ⇒  no solution
sqrt(x-1) = sqrt(2x+1)  ⇒  no solution
tan(x) cos(x) = 1  ⇒  no solution
1/x; x^2 = 0  ⇒  x = 0
(x+1)^2 = x^2+2x+1  ⇒  True for all real x
0.1 + 0.2 == 0.3  ⇒  True
2 + 2 = 5  ⇒  False
y = 2x+1; x+y=10  ⇒  x = 3, y = 7
y = x^2; y = 2x+3  ⇒  x = -1, y = 1 or x = 3, y = 9
x + y = 5, xy = 6  ⇒  x = 2, y = 3 or x = 3, y = 2
x + y = 1; x + y = 2  ⇒  no solution
x + 1/x = 3; x^2 + 1/x^2  ⇒  7
2x = 4; x; 3y = x; y  ⇒  2/3
solve(x^2=4, x); expand((x+1)^2)  ⇒  x^2 + 2*x + 1
|x-3| < 5  ⇒  -2 < x < 8
abs(x+1) + abs(x) > 1  ⇒  x < -1 or x > 0
abs(x+1) + abs(x) = 1  ⇒  -1 <= x <= 0
abs(x+1) + abs(x) != 1  ⇒  x < -1 or x > 0
abs(x+1) + abs(x) < 1  ⇒  no solution
abs(x-1) + abs(x-2) + abs(x-3) <= 3  ⇒  1 <= x <= 3
abs(abs(x) - 2) < 1  ⇒  -3 < x < -1 or 1 < x < 3
abs(x^2 - 4) = 5  ⇒  x = -3 or x = 3
abs(x)/x > 0  ⇒  x > 0
abs(ln(x)) < 1  ⇒  exp(-1) < x < e
abs(sqrt(x) - 2) <= 3  ⇒  0 <= x <= 25
max(x, 1 - x, 2x) < 2  ⇒  -1 < x < 1
min(x, 2) = 2  ⇒  x >= 2
sign(x) + x >= 0  ⇒  x >= 0
1/x < 2  ⇒  x < 0 or x > 1/2
sin x > 1/2 and 0 < x < 4pi  ⇒  pi/6 < x < 5*pi/6 or 13*pi/6 < x < 17*pi/6
3x = 2 mod 7  ⇒  x = 3 (mod 7)
x ≡ 2 \pmod{3}, x \equiv 3 \pmod 5, 0 < x < 30  ⇒  x = 8 or x = 23

expand (x+1)^2  ⇒  x^2 + 2*x + 1
factor(x^2+2xy+y^2)  ⇒  (x + y)^2
simplify((x^2-1)/(x-1))  ⇒  x + 1
\frac{d}{dx}(x^2+3x)  ⇒  2*x + 3
\frac{d^2}{dx^2} x^3  ⇒  6*x
derivative of x^3 + x at x = 2  ⇒  13
\int_0^1 \frac{1}{2} x \, dx  ⇒  1/4
\int_0^1 \frac{dx}{1+x^2}  ⇒  pi/4
\int_0^1\int_0^y xy\,dx\,dy  ⇒  1/8
integrate x^2 from 0 to 3  ⇒  9
integrate(exp(-x**2), (x, -oo, oo))  ⇒  sqrt(pi)
integrate(abs(sin(x)), x, 0, 3pi)  ⇒  6
\lim_{x \to 0} \frac{\sin x}{x}  ⇒  1
\lim_{x \to 0^-} 1/x  ⇒  -oo
limit of (1+1/n)^n as n approaches infinity  ⇒  e
series(sin(x), x, 0, 4)  ⇒  x - x^3/6 + O(x^4)
\sum_{i=1}^{100} i^2  ⇒  338350
\sum_{k=0}^5 \binom{5}{k} 2^k  ⇒  243
\sum_{n=1}^\infty \frac{1}{n^2}  ⇒  pi^2/6
sum(k, k, 1, 10^9)  ⇒  500000000500000000
sum(gcd(k, 12), k, 1, 12)  ⇒  40
\prod_{k=1}^{5} k  ⇒  120

[[1,2],[3,4]]^-1  ⇒  [[-2, 1], [3/2, -1/2]]
A = [[1,2],[3,4]]; det(A^T * A)  ⇒  4
A = [[1,2],[3,4]]; A * [x,y] = [5,11]  ⇒  x = 1, y = 2
\begin{vmatrix}1&2\\3&4\end{vmatrix}  ⇒  -2
Matrix([[2,0],[0,3]]).eigenvals()  ⇒  [2, 3]
factor 360  ⇒  2^3 * 3^2 * 5
isprime(2^61-1)  ⇒  True
crt([3,5],[2,3]) + pow(2,-1,7) + totient(10)  ⇒  16
digit_sum(2^1000)  ⇒  1366
median(4, 1, 3, 2) + pstdev(2,4,4,4,5,5,7,9)  ⇒  9/2
round(2.675, 2) + round(-2.5)  ⇒  -0.32
floor(log10(10^15 - 1))  ⇒  14
floor(ln(1000)/ln(10))  ⇒  3
[subfactorial(5), lucas(5), catalan(4), bell(3), partition(5), multinomial(2,1,1)]  ⇒  [44, 11, 14, 5, 7, 12]
[prime(5), primepi(100), nextprime(10), divisor_sigma(12), primefactors(60)]  ⇒  [11, 25, 11, 28, [2, 3, 5]]
[numerator(6/4), hypot(3,4), isqrt(17), degrees(pi), ceil(-sqrt(2)), trunc(-7/2)]  ⇒  [3, 5, 4, 180, -1, -3]
[mode(1,2,2), variance(1,2,3), product(2,3,4), coeff((x+1)^3, x, 2), subs(x^2, x, 3)]  ⇒  [2, 1, 24, 3, 9]
A = [[1,2],[2,4]]; [rank(A), rref(A), nullspace(A), dot([1,2],[3,4])]  ⇒  [1, [[1, 2], [0, 0]], [[-2, 1]], 11]
N(sin(1)^2 + cos(1)^2 - 1)  ⇒  0
N(pi, 30)  ⇒  3.14159265358979323846264338328
""")

REFUSALS = table(r"""
(3-9) (5-15  ⇒  column 7: this bracket is never closed
x -  ⇒  column 3: something is missing
1/0  ⇒  column 3: division by zero
foo(2)  ⇒  column 1: I don't know the function 'foo'
__import__("os")  ⇒  column 12
().__class__  ⇒  column 3
import os  ⇒  column 1
sum(i**2 for i in range(10))  ⇒  write a series as
1 + 1⏎2 * (3]  ⇒  line 2, column 7
0 * (1/0)  ⇒  division by zero
1/(sqrt(2)^2 - 2)  ⇒  division by zero
sum(1/k^2, k, 0, oo)  ⇒  division by zero at k = 0
tan(pi/2)  ⇒  undefined
diff(abs(x), x) where x = 0  ⇒  undefined
9**9**9  ⇒  too large
1e999999999  ⇒  too large
(10^9)!  ⇒  too large
sqrt(1, 2)  ⇒  takes 1 argument, not 2
limit(1/x, x, 0)  ⇒  does not exist
sum((-1)^k, k, 1, oo)  ⇒  diverges
integrate(x^(1/3), x, -8, 0)  ⇒  not real
\int_0^1 x  ⇒  dx is missing
total = 3*4 = 13  ⇒  which is 12
x = 3; y = x^2; diff(y, x)  ⇒  assign that afterwards
P(A) = 0.5  ⇒  must use its parameter
f(x) = f(x); f(1)  ⇒  nested too deeply
[[1,2],[3,4]] + 1  ⇒  can't be added

1/2x  ⇒  where the divisor ends
6/2(1+2)  ⇒  where the divisor ends
1/2 / 3/4  ⇒  where the divisor ends
80 + 15%  ⇒  a percentage of what
5%-3  ⇒  percentage or a remainder
20%(50)  ⇒  percentage or a remainder
3 + 5 mod 7  ⇒  what 'mod' covers
15 mod 4 * 2  ⇒  where the modulus ends
max(1,200, 3)  ⇒  one number or several
3,5 + 2  ⇒  decimals with a point
1,00,000 + 1  ⇒  decimals with a point
1 000 + 1  ⇒  an operator is missing
1.234.567  ⇒  an operator is missing
2. (2+3)  ⇒  full stop
5!=120  ⇒  factorial or 'not equal'
e^2x  ⇒  where the exponent ends
2^{3}!  ⇒  add brackets
sin pi/2  ⇒  what the function covers
sqrt2 + 1  ⇒  in brackets
d/dx x^2 + 3  ⇒  covers this term
\sum_{k=1}^{10} k^2 + 1 + sin(k)  ⇒  covers this term
\int_0^12x dx  ⇒  where this script ends
dy/dx  ⇒  write a derivative as
n+1 choose 2  ⇒  what 'choose' covers
2\frac{1}{2}x  ⇒  mixed number or a product
diff(ax^2, x)  ⇒  write a*x
1 + 2 + ... + 100  ⇒  what dots leave out
2024-01-05  ⇒  date
$5 + €3  ⇒  mixes currencies
5 # 3  ⇒  column 3
5⏎+ 3  ⇒  may continue the last one
a, b = 1, 2  ⇒  mix equations and values
A = [[1,2],[3,4]]; A[0]  ⇒  an operator is missing
""")


@pytest.fixture(autouse=True)
def sympy_executes_no_names(monkeypatch):
    """It does evaluate a few numbers that it wrote itself, such as "3/2"."""
    load_algebra()
    execute = sympy.parsing.sympy_parser.eval_expr

    def checked(code, *scopes):
        if "'" in code:
            pytest.fail(f"sympy was given text to execute: {code}")
        return execute(code, *scopes)

    monkeypatch.setattr(sympy.parsing.sympy_parser, "eval_expr", checked)


@pytest.mark.parametrize(("source", "value"), VALUES)
def test_value(source, value):
    answer = calculate(source)
    assert answer.value == value, answer.text


@pytest.mark.parametrize(("source", "cause"), REFUSALS)
def test_refusal_names_its_cause_and_is_not_for_a_model(source, cause):
    answer = calculate(source)
    assert (answer.value, answer.is_prose) == (None, False), answer.text
    assert cause in answer.text


@pytest.mark.parametrize(
    "source",
    [
        "how many legs do 3 cats have",
        "2 apples + 3 apples",
        "5 less than 10",
        "20% off 80",
        "5 km + 300 m",
        r"5 \text{ cm} \times 2",
        "25 (total) - 5 (unripe)",
        "$30 (fire-type) + $34",
        "16 eggs (laid) - 7",
        "twenty-one",
        "Hello!",
        "I am",
        "十二乘以七",
    ],
)
def test_words_are_never_read_as_symbols(source):
    answer = calculate(source)
    assert (answer.value, answer.is_prose) == (None, True), answer.text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("7 × 6 − 2 ÷ 4", "Read as: 7*6 - 2/4\nResult: 83/2 = 41.5"),
        ("1/3", "Read as: 1/3\nResult: 1/3 ≈ 0.333333333333"),
        ("2√2", "Read as: 2*sqrt(2)\nResult: 2*sqrt(2) ≈ 2.82842712475"),
        ("2x = 1", "Read as: 2*x = 1\nResult: x = 1/2 (x = 0.5)"),
        ("[pi, 2]", "Read as: [pi, 2]\nResult: [pi, 2] ≈ [3.14159265359, 2]"),
        ("1+1; 2+2", "Read as: 1 + 1; 2 + 2\nResult: 2\nResult: 4"),
        ("log(1)", "Read as: ln(1)\nResult: 0\nNote: log is the natural logarithm; log10 has base 10."),
        ("2 + * 3", "Error at column 5: I did not expect '*'.\n2 + * 3\n    ^"),
        ("1 + \x1b[2J", "Error at column 5: I can't read '\\x1b'.\n1 +  [2J\n    ^"),
    ],
)
def test_text(source, text):
    assert calculate(source).text == text


def test_numerical_integration_tells_convergent_from_divergent(monkeypatch):
    monkeypatch.setattr(sympy, "integrate", sympy.Integral)
    assert calculate("integrate(x^x, x, 0, 1)").value == "0.783430510712"
    assert "did not converge" in calculate("integrate(1/x^2, x, 0, 1)").text


def test_a_wrong_closed_form_is_caught(monkeypatch):
    monkeypatch.setattr(sympy, "integrate", lambda *_: sympy.Integer(5))
    assert "disagree" in calculate("integrate(sin(x), x, 0, pi)").text


@pytest.mark.skipif(not paper.FOLDER.exists(), reason=paper.ABSENT)
def test_the_papers_arithmetic():
    rows = paper.rows("tasks/multistep_arithmetic_two.jsonl")
    assert len(rows) == 250
    assert [calculate(row["input"]).value for row in rows] == [row["target"] for row in rows]


@pytest.mark.skipif(not paper.FOLDER.exists(), reason=paper.ABSENT)
@pytest.mark.parametrize("language", ["BN", "DE", "FR", "TH", "ZH"])
def test_word_problems_go_to_the_model(language):
    answers = [calculate(row["input"]) for row in paper.rows(f"tasks/MGSM_{language}.jsonl")]
    assert [answer.text for answer in answers if not answer.is_prose] == []

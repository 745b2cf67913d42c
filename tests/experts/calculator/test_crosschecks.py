"""Closed forms against numbers: a wrong one is refused, and a right one never is."""

from contextlib import nullcontext

import pytest
import sympy

from experts.calculator._engine import calculus, crosschecks, integrals
from experts.calculator._engine.calculation import calculate

RIEMANN_SUM = "limit(1/n*sum(2^(k/n), k, 1, n), n, oo)"


@pytest.fixture
def patient(monkeypatch):
    """A slow machine must not give a check up."""
    for module in (crosschecks, integrals):
        monkeypatch.setattr(module, "at_most", nullcontext)


def test_a_riemann_sum_has_its_true_limit():
    assert calculate(RIEMANN_SUM).value == calculate("1/ln(2)").value


def test_the_numbers_alone_would_have_refused_sympys_limit(patient, monkeypatch):
    monkeypatch.setattr(calculus, "_without_lone_points", lambda body, _: body)
    assert "disagree" in calculate(RIEMANN_SUM).text


@pytest.mark.parametrize("wrong", [sympy.Integer(5), sympy.oo])
@pytest.mark.parametrize(
    ("owner", "name", "source"),
    [
        (sympy, "limit", "limit(sin(x)/x, x, 0)"),
        (sympy, "limit", "limit((1 + a/n)^n, n, oo)"),
        (sympy, "limit", "limit(exp(x), x, -oo) + limit(x/(x + 1), x, -oo)"),
        (sympy.Sum, "doit", "sum(1/2^k, k, 1, oo)"),
        (sympy.Sum, "doit", "sum(k^2, k, 1, n)"),
        (sympy.Product, "doit", "product(k, k, 1, n)"),
        (sympy, "integrate", "integrate(x^2, x, 0, 1)"),
        (sympy, "integrate", "integrate(exp(-x), x, 0, oo)"),
        (sympy, "integrate", "integrate(a*x, x, 0, b)"),
        (sympy, "integrate", "integrate(x^2, x)"),
    ],
)
def test_a_wrong_closed_form_is_refused(patient, monkeypatch, owner, name, source, wrong):
    monkeypatch.setattr(owner, name, lambda *_, **__: wrong)
    answer = calculate(source)
    assert answer.value is None
    assert "disagree" in answer.text


def test_a_slow_series_is_checked_too(patient, monkeypatch):
    monkeypatch.setattr(sympy.Sum, "doit", lambda *_, **__: sympy.pi**2 / 8)
    assert "disagree" in calculate("sum(1/k^2, k, 1, oo)").text


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("limit(1/ln(ln(x)), x, oo)", "0"),
        ("limit(ln(ln(ln(x))), x, oo)", "oo"),
        ("limit((x + 10^100)/(2x + 10^100), x, oo)", "1/2"),
        ("limit(exp(x + exp(-x)) - exp(x), x, oo)", "1"),
        ("limit(x*sin(1/x), x, 0)", "0"),
        ("limit(floor(x), x, 2, '-')", "1"),
        ("sum((-1)^(k + 1)/k, k, 1, oo)", "ln(2)"),
        ("sum(1/k, k, 1, oo)", "oo"),
        ("sum(1000^k/k!, k, 0, oo)", "exp(1000)"),
        ("integrate(exp(-(x - 1000)^2), x, -oo, oo)", "sqrt(pi)"),
        ("integrate(1/sqrt(x), x, 0, 1)", "2"),
        ("integrate(1/x, x, 1, oo)", "oo"),
        ("integrate(1/(x*ln(x)), x, 2, oo)", "oo"),
        ("integrate(1/x^2, x, 1, 10^40)", "1 - 1/10^40"),
        ("integrate(1/x^1.01, x, 1, oo)", "100"),
        ("integrate(exp(-x/10^9)/10^9, x, 0, oo)", "1"),
        ("integrate(10^9*exp(-10^9*x), x, 0, oo)", "1"),
    ],
)
def test_slow_late_and_narrow_things_are_not_taken_for_mistakes(source, value):
    assert calculate(source).value == calculate(value).value is not None

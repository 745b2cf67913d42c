"""Builds sympy objects from the tree. No text is ever handed to sympy, which would execute it."""

import functools
import operator
from itertools import pairwise

import sympy as sp

from . import rational
from .calculus import BINDING_FUNCTIONS
from .functions import apply
from .scope import Scope
from .tree import Node, Refusal
from .values import (
    Comparison,
    Condition,
    Expr,
    Value,
    defined,
    floor,
    is_matrix,
    is_scalar,
    is_zero,
    modulo,
    operand,
    power,
    scalar,
    substitute,
    symbol,
)
from .vocabulary import INFINITY, PI, TRIGONOMETRIC

_CONSTANTS = dict.fromkeys(PI, sp.pi) | dict.fromkeys(INFINITY, sp.oo) | {"e": sp.E, "E": sp.E, "i": sp.I, "I": sp.I}
_CONSTANT_NOTES = {"E": "E is Euler's number", "i": "i is the imaginary unit", "I": "I is the imaginary unit"}
_DOMAINS = {
    "sqrt": (sp.Id, ">="),
    **dict.fromkeys(["ln", "log", "log2", "log10"], (sp.Id, ">")),
    **dict.fromkeys(["tan", "sec"], (sp.cos, "!=")),
    **dict.fromkeys(["cot", "csc"], (sp.sin, "!=")),
}


class Evaluator(Scope):
    def __init__(self, nodes: list[Node]) -> None:
        super().__init__()
        self.constants = dict(_CONSTANTS)
        capitals = {node.text for node in nodes if node.kind == "name" and len(node.text) == 1 and node.text.isupper()}
        subjects = {node.parts[0].text for node in nodes if node.kind == "relation"}
        if capitals - {"E", "I"} or subjects & {"E", "I"}:  # V = I*R and E = m*c^2
            del self.constants["E"], self.constants["I"]

    def evaluate(self, node: Node) -> Value:
        try:
            return defined(self._evaluate(node))
        except Refusal as refusal:
            refusal.at = node.at if refusal.at is None else refusal.at
            raise
        except (MemoryError, RecursionError):
            raise
        except Exception as error:  # sympy says "can't" with errors of every type
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise Refusal(f"I can't work this out: {cause}", node.at) from error

    def _evaluate(self, node: Node) -> Value:
        match node.kind:
            case "number":
                return sp.Rational(*rational.literal(node).as_integer_ratio())
            case "name":
                return self._name(node.text)
            case "brackets":
                return self.evaluate(node.parts[0])
            case "negative":
                return -self.operand(node.parts[0])
            case "sum":
                return self._sum(node)
            case "product":
                return self._product(node)
            case "power":
                return self._power(node)
            case "call":
                return self._call(node)
            case "list":
                return [self.evaluate(part) for part in node.parts]
            case "tuple":
                return tuple(self.evaluate(part) for part in node.parts)
            case "relation" | "congruence":
                return self._comparisons(node)
            case _:
                conditions = [self.evaluate(part) for part in node.parts]
                if not all(isinstance(condition, Condition) for condition in conditions):
                    raise Refusal(f"'{node.kind}' joins equations or inequalities")
                return functools.reduce(operator.and_ if node.kind == "and" else operator.or_, conditions)

    def _name(self, name: str) -> Value:
        if name in self.local:
            return self.local[name]
        if name in self.values:
            self.constraints += self.constraints_of[name]
            known = {symbol(other): value for other, value in (self.values | self.local).items() if is_scalar(value)}
            return substitute(self.values[name], known)
        if name in self.functions or name in {"+", "-"}:
            raise Refusal(f"{name!r} is not a value")
        if name not in self.constants:
            return symbol(name)
        if name in _CONSTANT_NOTES:
            self.note(_CONSTANT_NOTES[name])
        return self.constants[name]

    def _sum(self, node: Node) -> Expr:
        terms = [self.operand(part) for part in node.parts]
        terms[1:] = [term if sign == "+" else -term for sign, term in zip(node.operators, terms[1:], strict=True)]
        if all(map(is_scalar, terms)):
            return sp.Add(*terms)
        if not all(map(is_matrix, terms)):
            raise Refusal("a matrix and a number can't be added")
        return functools.reduce(operator.add, terms)

    def _product(self, node: Node) -> Expr:
        if rational.is_modular_power(node):
            base, exponent, modulus = map(self.operand, (*node.parts[0].bare().parts, node.parts[1]))
            if base.is_Integer and exponent.is_Integer and modulus.is_Integer and modulus:
                return apply("pow", [base, exponent, modulus])
        result = self.operand(node.parts[0])
        for sign, part in zip(node.operators, node.parts[1:], strict=True):
            factor = self.operand(part)
            if sign == "*":
                result *= factor
                continue
            self._divide_by(factor, part.at)
            if sign == "/":
                result /= factor
            else:
                result = floor(scalar(result) / factor) if sign == "//" else modulo(scalar(result), factor)
        return result

    def _divide_by(self, divisor: Expr, at: int) -> None:
        if scalar(divisor).is_number and is_zero(divisor):
            raise Refusal("division by zero", at)
        self._require(divisor, "!=")

    def _require(self, value: Value, sign: str) -> None:
        if is_scalar(value) and value.free_symbols:
            self.constraints.append(Comparison(value, sign, sp.S.Zero))

    def _power(self, node: Node) -> Expr:
        base, raised = self.operand(node.parts[0]), node.parts[1].bare()
        if is_matrix(base) and (raised.kind, raised.text) == ("name", "T"):
            return base.T
        exponent = self.operand(raised)
        if is_scalar(base) and scalar(exponent).is_negative:
            self._divide_by(base, node.at)
        if exponent.is_Rational and exponent.q % 2 == 0:
            self._require(base, ">=")
        return power(base, exponent)

    def _comparisons(self, node: Node) -> Condition:
        sides = [self.operand(part) for part in node.parts]
        if node.kind == "congruence":
            if not (sides[2].is_Integer and sides[2] > 0):
                raise Refusal("a modulus must be a positive integer", node.parts[2].at)
            return Condition(((Comparison(scalar(sides[0]), "=", scalar(sides[1]), int(sides[2])),),))
        comparisons = []
        for sign, (left, right) in zip(node.operators, pairwise(sides), strict=True):
            sign = "=" if sign in {"==", "≡"} else sign
            if sign == "->":
                raise Refusal("an arrow belongs in a limit")
            if sign == "=" and is_matrix(left) and is_matrix(right) and left.shape == right.shape:
                comparisons += [Comparison(one, sign, other) for one, other in zip(left, right, strict=True)]
            else:
                comparisons.append(Comparison(scalar(left), sign, scalar(right)))
        return Condition((tuple(comparisons),))

    def _call(self, node: Node) -> Value:
        name = node.text
        if name.rstrip("'") in self.functions:
            return self._call_defined(name, [self.evaluate(part) for part in node.parts])
        if name in BINDING_FUNCTIONS:
            outer, self.constraints = self.constraints, []
            result = BINDING_FUNCTIONS[name](self, node.parts)
            self.constraints = outer + self.constraints if name == "diff" else outer  # the others use their variable up
            return result
        arguments = [self.evaluate(part) for part in node.parts]
        result = apply(name, arguments)
        first = arguments[0]
        if name in _DOMAINS and is_scalar(first) and first.free_symbols:
            of, sign = _DOMAINS[name]
            self._require(of(first), sign)
        if name == "log" and len(arguments) == 1:
            self.note("log is the natural logarithm; log10 has base 10")
        elif name in TRIGONOMETRIC and is_scalar(first) and first.is_Integer and abs(first) > 6:
            self.note(f"angles are in radians; for degrees write {name}(30°)")
        elif name in {"variance", "stdev"}:
            self.note(f"{name} is of a sample; p{name} is of a population")
        elif name in {"re", "im", "arg", "conjugate"} and result.free_symbols | operand(first).free_symbols:
            self.note("unknowns are taken to be real")
        return result

    def _call_defined(self, name: str, arguments: list[Value]) -> Value:
        parameters, body = self.functions[name.rstrip("'")]
        if len(arguments) != len(parameters):
            raise Refusal(f"{name} takes {len(parameters)} argument(s), not {len(arguments)}")
        order = name.count("'")
        if order and len(parameters) > 1:
            raise Refusal("name the variable, as in diff(f(x, y), x)")
        variable = sp.Dummy(real=True)
        outer, self.local = self.local, dict(zip(parameters, [variable] if order else arguments, strict=True))
        try:
            result = self.evaluate(body)
        finally:
            self.local = outer
        return substitute(result.diff(variable, order), {variable: scalar(arguments[0])}) if order else result

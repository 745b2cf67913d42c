"""Splits comparisons that hold abs, sign, min or max into cases without them, as sympy solves few such as they are."""

from collections.abc import Sequence

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from .values import Comparison, Expr


def split(case: Sequence[Comparison], unknown: Expr) -> list[tuple[Comparison, list[Comparison]]]:
    """For each branch of the innermost such function, if any: where it applies, and the comparisons there."""
    found = {piece for each in case for piece in each.difference.atoms(sp.Abs, sp.sign, sp.Min, sp.Max)}
    pieces = [piece for piece in found if piece.has(unknown) and not piece.has(TrigonometricFunction, sp.I)]
    if not pieces:
        return []
    piece = min(pieces, key=_nesting)
    return [
        (where, [Comparison(each.difference.xreplace({piece: value}), each.operator, sp.S.Zero) for each in case])
        for where, value in _branches(piece)
    ]


def _nesting(piece: Expr) -> tuple[int, str]:
    return len(piece.atoms(sp.Abs, sp.sign, sp.Min, sp.Max)), str(piece)


def _branches(piece: Expr) -> list[tuple[Comparison, Expr]]:
    first, *others = piece.args
    if isinstance(piece, sp.Abs):
        return [(Comparison(first, ">=", sp.S.Zero), first), (Comparison(first, "<", sp.S.Zero), -first)]
    if isinstance(piece, sp.sign):
        signs = {">": sp.S.One, "=": sp.S.Zero, "<": sp.S.NegativeOne}
        return [(Comparison(first, operator, sp.S.Zero), value) for operator, value in signs.items()]
    rest = piece.func(*others)
    wins, loses = (">=", "<") if isinstance(piece, sp.Max) else ("<=", ">")
    return [(Comparison(first, wins, rest), first), (Comparison(first, loses, rest), rest)]

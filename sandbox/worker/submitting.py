"""`submit`, with which a program hands in its answer: as JSON for programs, and as text for people."""

from __future__ import annotations

import json
import math
import numbers
import sys
from collections.abc import Callable, Mapping
from typing import Any

MOST_BYTES = 64 * 1024
_MOST_DEPTH = 20
_LONGEST_INTEGER = 10**4000  # JSON readers refuse more digits
_AS_TEXT = ("fractions", "decimal", "datetime", "sympy", "mpmath", "pandas._libs")
_ACCEPTED = (
    "submit takes numbers, text, truth values, fractions, dates, sympy formulas, and lists, dicts or small tables of "
    f"those, up to {MOST_BYTES // 1024} KiB in all"
)


def make_submit(call: Callable[[str, object], object], goes_on: Callable[[], bool]) -> Callable[..., None]:
    def submit(*unnamed: object, **named: object) -> None:
        """Hand in the answer, and end the program: `submit(value)` or `submit(name=value, ...)`."""
        if not (unnamed or named):
            raise TypeError(f"submit was given nothing. {_ACCEPTED}.")
        lone = {"answer": _plain(unnamed[0] if len(unnamed) == 1 else list(unnamed))} if unnamed else {}
        values = lone | {name: _plain(value) for name, value in named.items()}
        if len(json.dumps(values)) > MOST_BYTES:
            raise ValueError(f"That is too large. {_ACCEPTED}. Write more than that to a file.")
        is_lone = len(values) == 1 and values.keys() <= {"answer", "result"}
        text = _shown(next(iter(values.values())) if is_lone else values)
        call("submit", {"values": values, "text": text})
        print(text)
        if not goes_on():
            sys.exit(0)

    return submit


def _plain(value: Any, depth: int = 0) -> Any:
    """What JSON can carry. Tuples stay, as a point is shown as one."""
    if depth > _MOST_DEPTH or (hasattr(value, "__len__") and getattr(value, "shape", True) and len(value) > MOST_BYTES):
        raise ValueError(f"That is too large. {_ACCEPTED}. Write more than that to a file.")
    module = type(value).__module__
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        has_labels = any(value.index.names) or value.index.dtype.kind not in "iu"
        table = value.reset_index() if has_labels else value
        value = table.astype(object).where(table.notna(), None).to_dict("records")
    elif module.startswith("pandas") and hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = str(value) if getattr(getattr(value, "dtype", None), "kind", "") == "M" else value.tolist()
    elif module.startswith("sympy"):
        value = _from_sympy(value)
    if isinstance(value, bool | str) or (value is None and depth):
        return value
    if isinstance(value, numbers.Integral):
        return int(value) if abs(int(value)) < _LONGEST_INTEGER else str(value)
    if isinstance(value, float):
        if math.isnan(value):
            raise ValueError(f"That is NaN, which is no answer. {_ACCEPTED}.")
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {_shown(_plain(key, depth + 1), True): _plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, set | frozenset):
        members = [_plain(each, depth + 1) for each in value]
        return sorted(members, key=lambda each: (0, each) if isinstance(each, int | float) else (1, str(each)))
    if isinstance(value, list | tuple | range):
        return (tuple if isinstance(value, tuple) else list)(_plain(each, depth + 1) for each in value)
    if isinstance(value, complex) or module.startswith(_AS_TEXT):
        return str(value).removesuffix(" 00:00:00")
    raise TypeError(f"{'None' if value is None else f'A {type(value).__name__}'} can't be handed in. {_ACCEPTED}.")


def _from_sympy(value: Any) -> Any:
    if getattr(value, "is_Float", False) or str(value) == "nan":
        return float(value)
    return bool(value) if type(value).__name__ in ("BooleanTrue", "BooleanFalse") else value


def _shown(value: Any, is_inner: bool = False) -> str:
    if isinstance(value, float):  # without the noise in its last digits
        return f"{value:.15g}"
    if isinstance(value, dict):
        entries = [f"{name}: {_shown(inner, True)}" for name, inner in value.items()]
        return "\n".join(entries) if entries and not is_inner else f"{{{', '.join(entries)}}}"
    if not isinstance(value, list | tuple):
        return "" if value is None else str(value)
    if not is_inner and len(value) > 1 and all(isinstance(r, dict) and r.keys() == value[0].keys() for r in value):
        rows = [list(value[0]), ["---"] * len(value[0]), *([_shown(cell, True) for cell in r.values()] for r in value)]
        return "\n".join(f"| {' | '.join(' '.join(cell.split()).replace('|', '¦') for cell in r)} |" for r in rows)
    if len(value) == 1 and not is_inner:  # as solve() returns one root
        return _shown(value[0])
    members = ", ".join(_shown(each, True) for each in value)
    return f"({members})" if isinstance(value, tuple) else f"[{members}]" if is_inner or not value else members

"""Grades values by their names, as DABench does: each must be there, and equal to the target's."""

import json
import re
from contextlib import suppress

from conductor.evals.graders.grade import Finding, UngradableError

_TOLERANCE = 1e-6


def grade_named(task: str, target: str, output: str) -> Finding:
    """`@name[value]` or `name: value`. With no names at all, the values go in the order of the task's `@name[…]`."""
    try:
        wanted = dict(json.loads(target))
    except (ValueError, TypeError):
        raise UngradableError('the named grader needs a target such as {"mean": "3.5"}') from None
    given = {name: value for name in wanted if (value := _value_of(name, output)) is not None}
    order = list(dict.fromkeys(re.findall(r"@(\w+)\[", task))) or list(wanted)
    if not given and "@" not in output:
        lines = output.strip().split("\n")
        values = lines if len(lines) > 1 or len(order) == 1 else lines[0].strip("()[] ").split(",")
        given = (
            dict(zip(order, (each.rpartition(": ")[2] for each in values), strict=False))
            if len(values) == len(order)
            else {}
        )
    for name, value in wanted.items():
        if name not in given:
            return "wrong", f"it has no {name}"
        if not _is_same(str(value), given[name]):
            return "wrong", f"its {name} is {given[name][:100]}, not {value}"
    return "correct", ""


def _value_of(name: str, output: str) -> str | None:
    name = re.escape(name)
    found = re.findall(rf"@{name}\[(.{{0,2000}}?)\](?!\])", output)
    found = found or re.findall(
        rf"(?<!\w){name}[*'\"]{{0,2}} ?[:=] ?(.*?)(?=, ['\"@]?\w+['\"]? ?[:=]|\}}?$)", output, re.M
    )
    return found[-1] if found else None


def _is_same(wanted: str, given: str) -> bool:
    wanted, given = (re.sub(r"""['"\[\]\s]""", "", text).casefold() for text in (wanted, given))
    with suppress(ValueError):
        return wanted == given or abs(float(wanted) - float(given)) < _TOLERANCE
    return False

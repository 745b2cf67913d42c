"""Joins an interpreter's steps into one script, which prints what the last of them did."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from sandbox.names import parse

_MUTE = "import io, sys\nsys.stdout = io.StringIO()  # what the earlier steps print is left out"
_UNMUTE = "import sys\nsys.stdout = sys.__stdout__"
_FUTURE = re.compile(r"^from __future__ import .*\n?", re.MULTILINE)
_EXITS = re.compile(r"\b(?:exit\(|quit\(|submit\(|SystemExit|unittest\.main\()")


def as_one_script(steps: Sequence[tuple[str, bool]]) -> str:
    """Each step is its code, and whether it went well."""
    *earlier, (last, _) = steps
    if not earlier:
        return last
    futures = dict.fromkeys(line.strip() for code, _ in steps for line in _FUTURE.findall(code))
    parts = [_as_part(_FUTURE.sub("", code), ok) for code, ok in earlier]
    return "\n\n".join([*futures, _MUTE, *parts, _UNMUTE, _FUTURE.sub("", last)])


def may_exit(code: str) -> bool:
    return bool(_EXITS.search(code))


def _as_part(code: str, ok: bool) -> str:
    """What a step did before it stopped still counts."""
    if ok and not may_exit(code):
        return code.removeprefix("\ufeff").strip("\n")
    handler = ast.ExceptHandler(ast.Name("BaseException"), None, [ast.Pass()])
    guarded = ast.unparse(ast.Try(parse(code).body or [ast.Pass()], [handler], [], []))
    return f"# This step {'may exit' if ok else 'failed'} part-way. What it did until then counts.\n{guarded}"

"""Graders that are not rules of ours: a user's file, a plugin, or a model."""

import asyncio
import inspect
import json
import secrets
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from conductor.dialects.prompts import prompt
from conductor.errors import InputError
from conductor.evals.graders.grade import Finding, UngradableError
from experts.models import Message, Model, Query
from experts.text import shorten, without_reasoning
from sandbox import Sandbox

GROUP = "conductor.graders"
_LONGEST = 12_000
_JUDGE_TOKENS = 4096
_PROGRAM = """import json
names = {{"__name__": "grader"}}
exec(compile({source!r}, "grader.py", "exec"), names)
print("\\n{seal}", json.dumps(names["grade"](*{arguments!r}), default=bool))
"""


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_plugin(name: str) -> Callable[..., Any]:
    try:
        grade: Callable[..., Any] = entry_points(group=GROUP)[name].load()
    except Exception as error:
        raise InputError(f"The grader {name} can't be loaded: {error!r}") from None
    return grade


async def grade_by_plugin(grade: Callable[..., Any], task: str, target: str, output: str) -> Finding:
    result = await asyncio.to_thread(grade, task, target, output)
    return _finding(await result if inspect.isawaitable(result) else result)


async def grade_by_file(sandbox: Sandbox, source: str, task: str, target: str, output: str) -> Finding:
    """In the sandbox, as a stranger's results may name the file, and a grader may well run the answer."""
    seal = secrets.token_hex(8)
    execution = await sandbox.run(_PROGRAM.format(source=source, seal=seal, arguments=(task, target, output)))
    if execution.status != "ok" or seal not in execution.stdout:
        raise UngradableError(
            f"the grader failed: {execution.stderr.strip().rpartition(chr(10))[2] or execution.status}"
        )
    return _finding(json.loads(execution.stdout.rpartition(seal)[2]))


async def grade_by_model(model: Model, task: str, target: str, output: str) -> Finding:
    parts = {"task": task, "target": target, "output": output}
    quoted = {name: json.dumps(shorten(text, _LONGEST), ensure_ascii=False) for name, text in parts.items()}
    question = Query([Message("user", prompt("judge", **quoted))], _JUDGE_TOKENS, pattern="Mark: (?:RIGHT|WRONG)")
    reply = without_reasoning((await model.generate(question)).text)
    said = [word for word in ("RIGHT", "WRONG") if word in reply.rpartition("\n")[2].rpartition("Mark")[2]]
    detail = f"{model.name} says: {shorten(' '.join(reply.split()), 400)}"
    return ("undecided" if len(said) != 1 else "correct" if said == ["RIGHT"] else "wrong"), detail


def _finding(result: Any) -> Finding:
    verdict, detail = result if isinstance(result, list | tuple) and len(result) == 2 else (result, "")
    if verdict is not None and type(verdict).__name__ not in ("bool", "bool_"):
        raise UngradableError(f"the grader must return True, False or None, and returned {verdict!r:.100}")
    return ("undecided" if verdict is None else "correct" if verdict else "wrong"), str(detail)

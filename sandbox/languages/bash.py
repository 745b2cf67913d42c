"""Bash. A function's result is what it prints or, if that is nothing, its status."""

import json
import shlex
from collections.abc import Iterator, Sequence

from sandbox.languages.language import FunctionCall, Language, caller


def _arguments(value: object) -> Iterator[str]:
    if isinstance(value, list):
        yield from (word for each in value for word in _arguments(each))
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _with_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    """The script is read as a library, so that its own `exit` or complaint about arguments ends nothing."""
    lines = (f"conductor_call {shlex.join([name, *_arguments(list(given))])}" for name, given in calls)
    checked = f"bash -n -c {shlex.quote(code)} main.sh || exit"
    loads = [checked, "exit() { :; }", f"eval {shlex.quote(code)} >/dev/null", "unset -f exit; set +eu"]
    return "\n".join([*loads, caller(".sh", "\n".join(lines))])


BASH = Language(
    "bash",
    "Bash",
    (".sh", ".bash"),
    run='command -v bash >/dev/null && exec bash "$BUILD/$FILE"; exec sh "$BUILD/$FILE"',  # an image may lack it
    tags=("sh", "shell"),
    is_shell=True,
    truth_is_number=True,
    signs=("#!/bin/", "#!/usr/bin/env bash"),
    prints=("echo", "printf"),
    reads=("read ", "$1", "${1", "$@", "$#"),
    lacks=("command not found", "No such file or directory", "Permission denied", "Read-only file system"),
    exits=("exit",),
    with_calls=_with_calls,
    with_tests=lambda code, tests, token: f"{code}\nset -e\n{tests}\necho {token}\n",
)

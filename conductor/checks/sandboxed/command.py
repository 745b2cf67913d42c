"""Runs the user's test command."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile

from .given import COMMAND, SEAL, SECONDS, SOUGHT, WATCHED
from .runner import own_places, plugin_folder

FAILURE = rb"(?m)^[ \t]*(?:not ok|FAIL|--- FAIL|\xe2\x9c[\x96\x97]|\xe2\x97\x8f|---- )"


def changed_at(name: str) -> int | None:
    return os.stat(name).st_mtime_ns if os.path.exists(name) else None


times = {name: changed_at(name) for name in WATCHED}
# The command's `python` is this one, and finds the project as code in the sandbox does.
os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
os.environ["PYTHONPATH"] = os.pathsep.join([*own_places, plugin_folder])
python = "" if shutil.which("python") else 'python() { python3 "$@"; }; '
status: int | None
with tempfile.TemporaryFile() as log:
    shell = [shutil.which("bash") or "sh", "-c", python + COMMAND]
    try:
        status = subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=SECONDS).returncode
    except subprocess.TimeoutExpired:
        status = None
    size = log.tell()
    log.seek(0)
    output = log.read(1 << 24)
    # Runners list what passed too, so the first failure may be far from either end.
    failure = re.search(FAILURE, output) if status and size > 3000 else None
    start = failure.start() if failure and 1000 < failure.start() < size - 1500 else 0
    log.seek(start)
    head = b"...\n" * bool(start) + log.read(1500 if size > 3000 else size)
    log.seek(max(log.tell(), size - (500 if start else 1500)))
    printed = (head + b"\n...\n" * (size > 3000) + log.read(1500)).decode(errors="replace").strip()
missing = re.findall(r"No module named '?(\w+)'?$", printed, re.MULTILINE) if status else []
ending = f"It was stopped after {SECONDS:g} s, which is `test_timeout`." if status is None else f"Exit status {status}."
verdict = {"passed": status == 0, "reason": f"{printed}\n{ending}".strip(), "status": status, "missing": missing}
verdict["has_sought"] = bool(SOUGHT) and SOUGHT.encode() in output
verdict["written"] = [name for name in WATCHED if changed_at(name) not in (None, times[name])]
print("\n" + SEAL, json.dumps(verdict))
sys.exit(0 if status == 0 else 1)

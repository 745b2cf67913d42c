"""The embedded model's process. It reads its orders as one JSON line, and reports in JSON lines until it serves."""

import json
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from experts.models.embedded import llama_server
from experts.models.embedded.architectures import USE_GGUF
from experts.models.embedded.cache import converted
from experts.models.embedded.sources import fetch


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=_end_with_parent, daemon=True)
    watcher.start()
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the runtime logs to stdout

    def say(**fields: str) -> None:
        print(json.dumps(fields), file=reports, flush=True)

    try:
        _server, address = _serve(notify=lambda text: say(progress=text), **orders)
    except Exception as error:
        say(fatal=_root_cause(error))
        os._exit(1)
    say(address=address)
    watcher.join()


def _serve(source: str, key: str, context: int | None, notify: Callable[[str], None]) -> tuple[Any, str]:
    path = fetch(source, notify)
    file = converted(source, path, notify) if path.is_dir() else path
    if file is None:
        raise ValueError(f"its tokenizer or its weights are of a kind that can't be converted. {USE_GGUF}")
    notify(f"Loading {source}.")
    return llama_server.serve(file, key, context)


def _root_cause(error: BaseException) -> str:
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    if isinstance(error, KeyError):
        return f"its files lack the entry {error}"
    without_backtrace = re.split(r"\n\s*0: ", str(error))[0]
    return " ".join(without_backtrace.split())[:300].rstrip(".")


def _end_with_parent() -> None:
    """The parent holds the other end of the pipe, which closes however it dies."""
    while os.read(0, 1024):
        pass
    os._exit(0)

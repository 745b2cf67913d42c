"""The parts of Python's shutdown that a program can notice, for the end of a script and for the end of a step."""

from __future__ import annotations

import atexit
import fcntl
import gc
import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_LIKELY_DESCRIPTORS = range(3, 64)


def finish(namespace: dict[str, Any]) -> None:
    _try_each(
        lambda: sys.modules["threading"]._shutdown(), atexit._run_exitfuncs, _flush_files, lambda: _release(namespace)
    )


def settle() -> None:
    """Everything stays usable for the next step. The search for files is slow, so it needs a reason."""
    _try_each(_join_threads, lambda: _flush_files() if any(map(_is_open_for_writing, _LIKELY_DESCRIPTORS)) else None)


def unclosed(namespace: dict[str, Any]) -> list[str]:
    """The variables whose files only closing completes, such as an archive. For a plain file, flushing does."""
    if not any(map(_is_open_for_writing, _LIKELY_DESCRIPTORS)):
        return []
    return [name for name, value in reversed(list(namespace.items())) if _writes_an_ending(value)]


def _writes_an_ending(value: Any) -> bool:
    with suppress(Exception):
        if not (hasattr(type(value), "__del__") and hasattr(value, "close")) or getattr(value, "closed", False):
            return False
        if isinstance(value, io.IOBase):
            inner = getattr(value, "buffer", value)
            is_plain = isinstance(getattr(inner, "raw", inner), (io.FileIO, io.BytesIO, io.StringIO))
            return value.writable() and not is_plain
        is_library = type(value).__module__ not in ("builtins", "socket", "tempfile")
        return is_library and getattr(value, "mode", "w") != "r" and getattr(value, "fp", True) is not None
    return False


def _try_each(*actions: Callable[[], object]) -> None:
    actions += (lambda: sys.stdout.flush(), lambda: sys.stderr.flush())
    for action in actions:
        with suppress(BaseException):
            action()


def _join_threads() -> None:
    """An executor's threads wait for more work, and would never end."""
    threading = sys.modules["threading"]
    for thread in threading.enumerate():
        origin = getattr(getattr(thread, "_target", None) or type(thread), "__module__", "")
        is_pooled = str(origin).startswith(("concurrent.futures", "joblib"))
        if not (thread.daemon or is_pooled or thread is threading.current_thread()):
            thread.join()


def _is_open_for_writing(descriptor: int) -> bool:
    try:
        is_writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
        return bool(is_writable) and stat.S_ISREG(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def _flush_files() -> None:
    # Frozen objects are not listed, so this sees only the job's. Newest first, as wrappers follow what they wrap.
    base: Any = io.IOBase.__base__
    for file in [item for item in reversed(gc.get_objects()) if issubclass(type(item), base)]:
        with suppress(Exception):
            file.flush()


def _release(namespace: dict[str, Any]) -> None:
    """Finalise the script's objects, such as an archive that it never closed."""
    threading = sys.modules.get("threading")
    if threading and threading.active_count() > 1:
        return  # daemon threads still use them
    for name in reversed(list(namespace)):
        if hasattr(type(namespace[name]), "__del__"):
            namespace[name] = None

"""Starts worker code in any Python, by sending its source to standard input."""

from __future__ import annotations

from collections.abc import Mapping

# Reads no byte too many: what follows the program belongs to the program.
_READER = """# metaconductor sandbox
import os
b = b""
while len(b) < {size}: b += os.read(0, {size} - len(b)) or os._exit(0)
exec(b)"""

_LOADER = """
import sys
sys.path[:] = filter(None, sys.path)
def load(sources):
    package = sys.modules["_worker"] = type(sys)("_worker")
    package.__path__, package.sources = [], sources
    for name, source in sources.items():
        module = sys.modules["_worker." + name] = type(sys)("_worker." + name)
        module.__package__ = "_worker"
        setattr(package, name, module)
        exec(compile(source, "<sandbox " + name + ">", "exec"), vars(module))
    return module
"""


def launch(python: str, sources: Mapping[str, str], *arguments: object) -> tuple[list[str], bytes]:
    """A command, and the input that makes it load `sources` in order and call the last one's `main`."""
    program = f"{_LOADER}\nload({dict(sources)!r}).main(*{arguments!r})".encode()
    return [python, "-B", "-u", "-X", "utf8", "-c", _READER.format(size=len(program))], program

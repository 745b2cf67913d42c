"""A program that forks a sandbox's supervisor for each request, with the imports and the compiling already done.

Standard input is a socket of packets. A request is JSON with two descriptors, and the reply is a process id.
"""

import functools
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil  # noqa: F401
import sandlock  # noqa: F401


def reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def serve():
    """Returns only in a child, with its program."""
    signal.signal(signal.SIGCHLD, reap)
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            message, descriptors, *_ = socket.recv_fds(requests, 1 << 16, 2)
            if not message:
                sys.exit()
            if not (pid := os.fork()):
                break
            for descriptor in descriptors:
                os.close(descriptor)
            requests.send(b"%d" % pid)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    connection, log = descriptors
    for target, source in enumerate((connection, connection, log)):
        os.dup2(source, target)
    os.close(connection)
    os.close(log)
    program, environment = json.loads(message)
    os.environ.clear()
    os.environ.update(environment)
    return program


if __name__ == "__main__":
    compile_once = functools.cache(compile)
    for path in Path(sys.argv[1]).glob("*.py"):
        compile_once(path.read_text(encoding="utf-8"), f"<sandbox {path.stem}>", "exec")
    exec(serve(), {"__name__": "__main__", "compile": compile_once})

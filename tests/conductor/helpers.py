import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack

import pytest

from conductor import Conductor
from conductor.__main__ import main
from experts.testing import ScriptedModel

COMMAND = [sys.executable, "-m", "conductor"]
_READ_WHEN_USED = ("CONDUCTOR_", "OPENAI_", "DOCKER_", "XDG_")


class Solved:
    """A run on a scripted model, with all that it emitted and all that the model was sent."""

    def __init__(self, *replies, task="A task.", options=None, **settings):
        self.model = ScriptedModel(*replies)
        settings = {"sandbox": "local", "self_check": False, "pool_size": 0, **settings}
        with Conductor(self.model, **settings) as conductor:
            self.events = list(conductor.stream(task, **(options or {})))
        self.run = self.events[-1].run

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def told(self, request=-1):
        """The last message of a request."""
        return self.model.requests[request][-1].content


def conductor(*arguments, input=b"", env=None, cwd=None):
    """The command line, in this process where it can be: that takes over the streams, the variables and the folder."""
    command = [*COMMAND, *map(str, arguments)]
    input = input if isinstance(input, bytes) else input.encode()
    env = {"CONDUCTOR_SANDBOX": "local", "CONDUCTOR_POOL_SIZE": "0", **(env or {})}
    if threading.current_thread() is threading.main_thread() and all(name.startswith(_READ_WHEN_USED) for name in env):
        done = _call(command, input, env, cwd)
    else:
        done = subprocess.run(command, input=input, capture_output=True, env=os.environ | env, cwd=cwd, timeout=300)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def _call(command, input, env, cwd):
    with ExitStack() as stack:
        streams = [stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n")) for _ in range(3)]
        os.pwrite(streams[0].fileno(), input, 0)
        stack.callback(os.close, own_input := os.dup(0))
        stack.callback(os.dup2, own_input, 0)
        os.dup2(streams[0].fileno(), 0)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, stream in zip(("stdin", "stdout", "stderr"), streams, strict=True):
            patch.setattr(sys, name, stream)
        for name, value in env.items():
            patch.setenv(name, str(value))
        patch.setattr(sys, "argv", command[2:])
        patch.setattr(logging.root, "handlers", [])  # or pytest would swallow what a user sees logged
        patch.chdir(cwd or ".")
        status = Future()
        # A thread has no running loop and leaves signals alone, and a command that hangs can be left behind.
        threading.Thread(target=_run_main, args=[status], daemon=True).start()
        return subprocess.CompletedProcess(command, status.result(300), *map(_written, streams[1:]))


def _run_main(status):
    try:
        main()
        status.set_result(0)
    except SystemExit as stop:
        status.set_result(stop.code or 0)
    except BaseException as error:
        status.set_exception(error)


def _written(stream):
    stream.seek(0)
    return stream.buffer.read()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result

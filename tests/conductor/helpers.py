import os
import subprocess
import sys
import time

from conductor import Conductor
from experts.testing import ScriptedModel

COMMAND = [sys.executable, "-m", "conductor"]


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
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=input if isinstance(input, bytes) else input.encode(),
        capture_output=True,
        env={**os.environ, "CONDUCTOR_SANDBOX": "local", "CONDUCTOR_POOL_SIZE": "0", **(env or {})},
        cwd=cwd,
        timeout=300,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result

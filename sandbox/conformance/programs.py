"""Cases that are one program and its expected result."""

from __future__ import annotations

import re
from collections.abc import Mapping
from textwrap import dedent

from sandbox.conformance.case import NO_PROCESSES, Case, expect
from sandbox.interface import Sandbox
from sandbox.limits import Limits


def _program(
    name: str, code: str, limits: Limits | None = None, exceptions: Mapping[str, str] | None = None, **fields: object
) -> Case:
    async def check(sandbox: Sandbox) -> None:
        expect(await sandbox.run(dedent(code).lstrip("\n"), limits=limits), **fields)

    return Case(name, check, exceptions or {})


PROGRAMS = (
    _program("a bare last expression is shown", "2+2", stdout="4\n", stderr="", exit_code=0),
    _program("no output is no output", "x = 1", stdout="", stderr="", truncated=False, files=[]),
    _program("input() meets the end of file", "input()", status="error", stderr=re.compile(r"(?s).*\nEOFError.*")),
    _program(
        "a traceback has the user's lines and none of ours",
        """
        print("before")
        raise ValueError("bad")
        """,
        status="error",
        exit_code=1,
        stdout="before\n",
        stderr=re.compile(
            r'Traceback \(most recent call last\):\n  File "<script>", line 2, in <module>\n'
            r'    raise ValueError\("bad"\)\nValueError: bad\n'
        ),
    ),
    _program(
        "the code is __main__, and sys.exit sets the exit code",
        """
        import sys
        if __name__ == "__main__":
            sys.exit(3)
        """,
        status="error",
        exit_code=3,
        stderr="",
    ),
    _program(
        "os._exit sets the exit code", "import os; print(1); os._exit(3)", status="error", exit_code=3, stdout="1\n"
    ),
    _program(
        "threads and exit handlers finish",
        """
        import atexit, threading
        atexit.register(print, "exit")
        threading.Timer(0.1, print, ["thread"]).start()
        """,
        stdout="thread\nexit\n",
    ),
    _program(
        "multiprocessing works",
        """
        import multiprocessing
        def square(x):
            return x * x
        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    print(pool.map(square, [2, 3]))
        """,
        exceptions=NO_PROCESSES,
        stdout="[4, 9]\n[4, 9]\n",
    ),
    _program(
        "a huge integer is printed whole",
        "import math; print(math.factorial(5000))",
        stdout=re.compile(r"42285779\d{16318}\n"),
    ),
    _program(
        "only bad bytes are replaced",
        r"""
        import os, time
        os.write(1, b"\xff \xce")
        time.sleep(0.05)
        os.write(1, b"\xb1 ")
        print("βγ")
        """,
        stdout="\ufffd α βγ\n",
    ),
    _program(
        "a flood of output keeps its head, tail and size",
        'print("head" + "x" * 10**8 + "tail")',
        Limits(output_bytes=1000, timeout=120),
        truncated=True,
        stdout=re.compile(r"headx{496}\n\[\.\.\. 99,999,009 bytes left out \.\.\.\]\nx{495}tail\n"),
    ),
    _program(
        "an endless print loop times out",
        'while True: print("y" * 1000)',
        Limits(timeout=1, output_bytes=1000),
        status="timeout",
        truncated=True,
        stdout=re.compile(r"(?s)y.{999,1100}"),
    ),
    _program(
        "a computation that never yields times out",
        'print("so far", end=""); 9**9**9',
        Limits(timeout=1),
        status="timeout",
        stdout="so far",
    ),
    _program(
        "the memory limit holds",
        'data = b"x" * 1_500_000_000; print("allocated")',
        Limits(memory_mib=128),
        status="memory",
        stdout="",
    ),
    _program(
        "the process limit holds",
        """
        import os, time
        try:
            for children in range(200):
                if os.fork() == 0:
                    time.sleep(60)
                    os._exit(0)
        except OSError:
            print("held" if children < 16 else children)
        """,
        Limits(processes=16),
        stdout="held\n",
    ),
    _program(
        "the disk limit holds",
        """
        for number in range(2000):
            with open(f"file{number}", "wb") as file:
                file.write(b"x" * 2**20)
        """,
        Limits(disk_mib=8),
        status="error",
        stderr=re.compile(r"(?s).*(No space left|disk limit).*"),
    ),
    _program(
        "a background child doesn't delay the result",
        """
        import os, time
        if os.fork() == 0:
            time.sleep(600)
        print("done")
        """,
        exceptions=NO_PROCESSES,
        stdout="done\n",
    ),
    _program(
        "a job can't stop its supervisor",
        """
        import os, signal
        for number in (signal.SIGKILL, signal.SIGINT, signal.SIGSTOP):
            try:
                os.kill(os.getppid(), number)
            except PermissionError:
                pass
        print("done")
        """,
        exceptions={"runsc": "gVisor lets a job kill its container's first process, which ends only that job."},
        stdout="done\n",
    ),
    _program(
        "Python's own files are read-only",
        """
        import os
        try:
            os.close(os.open(os.__file__, os.O_WRONLY | os.O_APPEND))
        except OSError:
            print("refused")
        """,
        stdout="refused\n",
    ),
    _program(
        "a missing module's message names the setting",
        "import no_such_module",
        status="error",
        stderr=re.compile(r"(?s).*no_such_module is not installed.*`packages`.*"),
    ),
)

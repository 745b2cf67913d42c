"""The `local` back end's runner. Before any job, it closes what Landlock leaves open.

Landlock doesn't cover a file's mode, owner or times, nor another process's limits. A filter can't tell the job's files
from the user's, and refusing would break `shutil.copy`, so calls that change the first three succeed and do nothing.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct
from typing import NoReturn

from . import runner

# The audit architecture; utimensat; prlimit64; and the chmod, chown and other utime calls.
_MACHINES = {
    "x86_64": (0xC000003E, 280, 302, (90, 91, 92, 93, 94, 132, 235, 260, 261, 268, 452)),
    "aarch64": (0xC00000B7, 88, 261, (52, 53, 54, 55, 452)),
}
_NEWER_THAN_REVIEWED = 463  # setxattrat and all after it; C libraries fall back to older calls
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 22, 2

_Instruction = tuple[int, int, int, int]


def _unless_equal(offset: int, value: int, result: int) -> list[_Instruction]:
    return [(_LOAD, 0, 0, offset), (_IF_EQUAL, 1, 0, value), (_RETURN, 0, 0, result)]


def _on_call(number: int, block: list[_Instruction], result: int) -> list[_Instruction]:
    return [(_IF_EQUAL, 0, len(block) + 1, number), *block, (_RETURN, 0, 0, result)]


def _program() -> list[_Instruction]:
    architecture, utimensat, prlimit, ignored = _MACHINES[os.uname().machine]
    ignore, refuse, absent = _FAIL_WITH, _FAIL_WITH | errno.EPERM, _FAIL_WITH | errno.ENOSYS
    # "Set this path's times to now" must fail: Path.touch takes success to mean that the file exists.
    times_given = _unless_equal(_ARGUMENTS + 16, 0, ignore)
    by_path = _unless_equal(_ARGUMENTS + 8, 0, refuse)
    return [
        *_unless_equal(_ARCHITECTURE, architecture, absent),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _NEWER_THAN_REVIEWED),
        (_RETURN, 0, 0, absent),
        *(instruction for number in ignored for instruction in _on_call(number, [], ignore)),
        *_on_call(utimensat, times_given + by_path, ignore),
        *_on_call(prlimit, _unless_equal(_ARGUMENTS, 0, refuse), _ALLOW),
        (_RETURN, 0, 0, _ALLOW),
    ]


def main(environment: dict[str, str]) -> NoReturn:
    program = _program()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    if ctypes.CDLL(None).prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), header, 0, 0):
        raise SystemExit("The kernel refused the system call filter.")
    runner.main(environment)

"""A seccomp filter that leaves a process, and all that it starts, with Unix sockets only."""

from __future__ import annotations

import _socket
import errno
import os
import struct

from .jail import linux_call

_MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
"""The architecture as seccomp names it, and its numbers for `socket` and `socketpair`."""
_IO_URING_SETUP = 425  # a ring can make sockets without those calls
_X32_CALLS = 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER_MODE = 22, 38, 2
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES


def _instructions(architecture: int, socket: int, socketpair: int) -> list[tuple[int, int, int, int]]:
    """Each is an operation, how many to skip if true and if false, and an operand."""
    return [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 8, architecture),  # 32-bit calls have other numbers
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 6, 0, _X32_CALLS),
        (_IF_EQUAL, 5, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 1, 0, socket),
        (_IF_EQUAL, 0, 2, socketpair),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 0, 1, _socket.AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    ]


def close_network() -> None:
    """Ends the process if it can't. It must have only one thread."""
    import ctypes

    if (machine := os.uname().machine) not in _MACHINES:
        raise SystemExit(f"The network can't be closed on {machine}. Choose x86-64 or 64-bit Arm nodes.")
    instructions = _instructions(*_MACHINES[machine])
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    prctl = linux_call("prctl")
    prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    prctl(_PR_SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(instructions), ctypes.addressof(code)), 0, 0)
    try:
        _socket.socket().close()
    except PermissionError:
        return
    raise SystemExit("The network can't be closed, as this container runtime takes no seccomp filter.")

"""Gives a pod's first process the streams of an `exec`. Its own go to the node's log, where no job's data belongs.

This file's text is the command of both processes, so it is short, and imports little.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import struct
import time

_ADDRESS = b"\0metaconductor"
_STREAMS = struct.Struct("3i")
_PR_SET_DUMPABLE = 4


def take(seconds: float) -> None:
    listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    listener.bind(_ADDRESS)
    listener.settimeout(seconds)
    for target, source in enumerate(_STREAMS.unpack(listener.recvmsg(1, 64)[1][0][2])):
        os.dup2(source, target)
        os.close(source)
    listener.close()


def give() -> None:
    """Never returns, as a runtime may close the streams when this process ends."""
    import ctypes

    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):  # or a job could borrow this process's network
        raise SystemExit("The pod can't keep one process from another.")
    for number in (_signal.SIGINT, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_IGN)
    sender = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    while sender.connect_ex(_ADDRESS):
        time.sleep(0.01)
    sender.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, _STREAMS.pack(0, 1, 2))])
    while True:
        _signal.pause()

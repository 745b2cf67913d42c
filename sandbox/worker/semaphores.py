"""Lets multiprocessing work without /dev/shm, which on a host holds other programs' memory.

The `local` back end installs this file as `sitecustomize`, so that it reaches each Python that a job starts.
"""

from __future__ import annotations

import os
import sys
from typing import Any

_SEM_T_BYTES = 64


def _adapt_multiprocessing() -> None:
    import ctypes
    import importlib
    import mmap
    import tempfile

    native: Any = importlib.import_module("_multiprocessing")
    heap: Any = importlib.import_module("multiprocessing.heap")
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]

    class SemLock(native.SemLock):  # type: ignore[misc]
        """An unnamed semaphore in a mapped file. Its handle is that file's path."""

        def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
            descriptor, path = tempfile.mkstemp(prefix="semaphore-")
            os.ftruncate(descriptor, _SEM_T_BYTES)
            os.close(descriptor)
            return cls._rebuild(path, kind, maxvalue, None, value)

        @classmethod
        def _rebuild(cls, path: str, kind: int, maxvalue: int, name: None, value: int | None = None) -> Any:
            with open(path, "r+b") as file:
                access = mmap.PROT_READ | mmap.PROT_WRITE
                address = libc.mmap(None, _SEM_T_BYTES, access, mmap.MAP_SHARED, file.fileno(), 0)
            if address == ctypes.c_void_p(-1).value:
                raise MemoryError
            if value is not None:
                libc.sem_init(ctypes.c_void_p(address), 1, value)
            lock = super()._rebuild(address, kind, maxvalue, None)
            lock._path = path
            return lock

        @property
        def handle(self) -> Any:
            return self._path

    native.SemLock = SemLock
    heap.Arena._dir_candidates = []


class _OnImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "multiprocessing":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_adapt(module: Any) -> None:
            execute(module)
            _adapt_multiprocessing()

        spec.loader.exec_module = execute_and_adapt
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _OnImport())

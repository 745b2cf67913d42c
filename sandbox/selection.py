"""Chooses a back end and opens it."""

from __future__ import annotations

import asyncio

from sandbox.cell import Notify
from sandbox.local import LocalCells
from sandbox.pool import Pool, in_thread
from sandbox.protocol import Options, Sandbox, SandboxError


async def open_sandbox(options: Options, notify: Notify = lambda message: None) -> Sandbox:
    if options.sandbox not in ("auto", "local"):
        raise SandboxError(f"The {options.sandbox} back end is not built yet.")
    return Pool(await asyncio.wrap_future(in_thread(LocalCells)), options)

"""Runs untrusted Python in a throwaway sandbox."""

from sandbox.protocol import Backend, Execution, Limits, Options, Sandbox, SandboxError, SandboxUnavailableError
from sandbox.selection import open_sandbox
from sandbox.workspace import Workspace

__all__ = [
    "Backend",
    "Execution",
    "Limits",
    "Options",
    "Sandbox",
    "SandboxError",
    "SandboxUnavailableError",
    "Workspace",
    "open_sandbox",
]

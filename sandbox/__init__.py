"""Runs untrusted Python in a throwaway sandbox."""

from sandbox.doctor import Diagnosis, clean, diagnose
from sandbox.protocol import Backend, Execution, Limits, Options, Sandbox, SandboxError, SandboxUnavailableError
from sandbox.selection import open_sandbox
from sandbox.workspace import Workspace

__all__ = [
    "Backend",
    "Diagnosis",
    "Execution",
    "Limits",
    "Options",
    "Sandbox",
    "SandboxError",
    "SandboxUnavailableError",
    "Workspace",
    "clean",
    "diagnose",
    "open_sandbox",
]

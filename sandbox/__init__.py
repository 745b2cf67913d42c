"""Runs untrusted Python in a throwaway sandbox."""

from sandbox.doctor import Diagnosis, clean, diagnose
from sandbox.errors import SandboxError, SandboxUnavailableError
from sandbox.interface import Sandbox
from sandbox.interpreter import Interpreter
from sandbox.limits import Limits
from sandbox.protocol import Backend, Execution, Options
from sandbox.selection import open_sandbox
from sandbox.workspace import Workspace

__all__ = [
    "Backend",
    "Diagnosis",
    "Execution",
    "Interpreter",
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

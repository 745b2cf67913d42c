"""Runs untrusted Python in a throwaway sandbox."""

from sandbox.protocol import Backend, Execution, Limits, Options, Sandbox, SandboxError, SandboxUnavailableError

__all__ = ["Backend", "Execution", "Limits", "Options", "Sandbox", "SandboxError", "SandboxUnavailableError"]

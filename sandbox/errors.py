"""What every back end raises."""


class SandboxError(Exception):
    """The sandbox failed, not the code. The message names the cause and the fix."""


class SandboxUnavailableError(SandboxError):
    """`auto` found no way to confine code on this machine."""


class ToolchainError(SandboxUnavailableError):
    """Code in this language can't be run here, though Python can."""

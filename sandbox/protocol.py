"""What every back end takes, returns and raises."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from sandbox.workspace import Workspace

Backend = Literal["auto", "docker", "local", "restricted"]


class Limits(BaseModel):
    """What one execution may use."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timeout: float = Field(default=30, gt=0, description="Seconds of wall time.")
    memory_mib: int = Field(default=1024, ge=64)
    cpus: float = Field(default=1, gt=0)
    processes: int = Field(default=64, ge=1)
    disk_mib: int = Field(default=512, ge=1)
    output_bytes: int = Field(default=64 * 1024, ge=256, description="Kept of each stream: its head and its tail.")


class Options(BaseModel):
    """The user's sandbox settings."""

    sandbox: Backend = "auto"
    limits: Limits = Limits()
    image: str | None = Field(default=None, description="A sandbox image to use as it is.")
    base_image: str | None = Field(default=None, description="What our image is built on.")
    packages: list[str] = Field(default=[], description="Extra packages to bake into the image.")
    runtime: str | None = Field(default=None, description="A container runtime, such as runsc.")
    pool_size: int = Field(default=2, ge=0, description="Sandboxes kept started ahead.")


class Execution(BaseModel):
    """How one program ended. A failure of the code is a status, never an exception."""

    status: Literal["ok", "error", "timeout", "memory"]
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None
    truncated: bool = False
    files: list[str] = Field(default=[], description="Files that it made or changed, by relative name.")
    backend: str
    seconds: float = 0


class SandboxError(Exception):
    """The sandbox failed, not the code. The message names the cause and the fix."""


class SandboxUnavailableError(SandboxError):
    """`auto` found no way to confine code on this machine."""


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """The back end: `docker`, `local` or `restricted`."""

    def warm(self) -> None:
        """Start filling the pool in the background."""

    async def run(self, code: str, *, limits: Limits | None = None, workspace: Workspace | None = None) -> Execution:
        """Run `code` as a script, in a sandbox of its own. Cancelling kills it."""

    async def aclose(self) -> None:
        """Stop and remove all that this sandbox started."""

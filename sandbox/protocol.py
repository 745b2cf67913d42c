"""What every back end takes and returns."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from sandbox.calls import Submission
from sandbox.languages import by_name
from sandbox.limits import Limits

Backend = Literal["auto", "docker", "kubernetes", "local", "restricted"]


class KubernetesOptions(BaseModel):
    """Where and how the `kubernetes` back end runs its pods."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    context: str | None = Field(default=None, description="Of the kubeconfig file.")
    namespace: str | None = Field(default=None, pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    node_selector: dict[str, str] = {}
    reserved_cpus: float = Field(default=0.02, gt=0, description="What the scheduler sets aside for each pod.")
    reserved_mib: int = Field(default=128, ge=1)
    start_seconds: int = Field(default=120, ge=1, description="For a pod to get a node and its image.")
    deadline_seconds: int = Field(default=4 * 3600, ge=1, lt=2**31, description="The longest life of a pod.")


class Options(BaseModel):
    """The user's sandbox settings."""

    sandbox: Backend = "auto"
    limits: Limits = Limits()
    image: str | None = Field(default=None, description="A sandbox image to use as it is.")
    base_image: str | None = Field(default=None, description="What our image is built on.")
    packages: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = Field(
        default=[], description="Extra packages to bake into the image, or a requirements.txt or pyproject.toml."
    )
    toolchains: list[Annotated[str, AfterValidator(lambda name: by_name(name).name)]] = Field(
        default=[], description="Languages whose tools every shell command has, beside those that it names."
    )
    runtime: str | None = Field(default=None, description="A container runtime, such as runsc, or a RuntimeClass.")
    kubernetes: KubernetesOptions = KubernetesOptions()
    pool_size: int = Field(default=2, ge=0, description="Sandboxes kept started ahead.")
    idle_interpreters: int = Field(default=32, ge=0, description="Interpreters kept alive between their steps.")
    idle_memory_mib: int = Field(default=4096, ge=0, description="What those may hold in all.")
    saved_variables_mib: int = Field(default=256, ge=0, description="What is saved of one interpreter's variables.")


class Execution(BaseModel):
    """How one program ended. A failure of the code is a status, never an exception."""

    status: Literal["ok", "error", "timeout", "memory"]
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None
    failed_to_build: bool = Field(default=False, description="The status is the compiler's, and nothing was run.")
    truncated: bool = False
    files: list[str] = Field(default=[], description="Files that it made or changed, by relative name.")
    backend: str
    seconds: float = 0
    versions: dict[str, str] = Field(default={}, description="The SHA-256 of each of `files`.")
    saved: dict[str, str] = Field(default={}, description="Where each of `files` was written, if `out` was given.")
    warning: str | None = Field(default=None, description="Why its files could not be stored, if so.")
    lost: str | None = Field(default=None, description="Which earlier variables it had to do without, and why.")
    submission: Submission | None = Field(default=None, description="What it handed in with `submit`.")

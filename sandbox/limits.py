"""The limits of one execution."""

from pydantic import BaseModel, ConfigDict, Field


class Limits(BaseModel):
    """What one execution may use."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timeout: float = Field(default=30, gt=0, description="Seconds of wall time.")
    compile_timeout: float = Field(default=60, gt=0, description="Seconds for a compiler, on top of `timeout`.")
    memory_mib: int = Field(default=1024, ge=64)
    cpus: float = Field(default=1, gt=0)
    processes: int = Field(default=64, ge=1)
    disk_mib: int = Field(default=512, ge=1)
    output_bytes: int = Field(default=64 * 1024, ge=256, description="Kept of each stream: its head and its tail.")

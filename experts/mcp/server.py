"""The settings of one MCP server."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

VARIABLE = re.compile(r"\$\{(\w+)\}")


class McpServer(BaseModel):
    """A command to start, or a URL. In either, and in `args`, `env` and `headers`, `${NAME}` is that variable."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, SecretStr] = {}
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, SecretStr] = {}
    tools: list[str] | None = Field(default=None, description="The tools to use; all of them unless set.")
    start_timeout: float = Field(default=30, gt=0, allow_inf_nan=False, description="Seconds to wait for it.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if (self.url and (self.args or self.env)) or (self.command and self.headers):
            raise ValueError("`args` and `env` go with `command`, and `headers` with `url`")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with http:// or https://")
        return self

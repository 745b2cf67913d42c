"""What every back end can do."""

from typing import Protocol

from sandbox.calls import Experts
from sandbox.interpreter import Interpreter
from sandbox.limits import Limits
from sandbox.protocol import Execution
from sandbox.workspace import Workspace


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """The back end: `docker`, `local` or `restricted`."""

    @property
    def packages(self) -> list[str]:
        """The notable packages that code can import. Empty where that isn't known."""

    def warm(self) -> None:
        """Start filling the pool in the background."""

    async def run(
        self,
        code: str,
        *,
        limits: Limits | None = None,
        workspace: Workspace | None = None,
        stdin: str | bytes = b"",
        experts: Experts | None = None,
        language: str = "python",
        harness: str | None = None,
        command: str = "",
        keeps_products: bool = True,
    ) -> Execution:
        """Run `code` as a script, in a sandbox of its own. Cancelling kills it. `experts` answers its calls.

        With a `harness`, `code` is only built, and that Python then runs in its place. `command` is a shell command
        that the Python will start, so that its toolchains are there. Products are what building a project leaves.
        """

    def interpreter(self, workspace: Workspace, *, limits: Limits | None = None) -> Interpreter:
        """It goes on from the steps that `workspace` records, and starts nothing until its first."""

    async def aclose(self) -> None:
        """Stop and remove all that this sandbox started."""

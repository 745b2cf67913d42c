"""Failures that end a command, each with its exit status."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conductor.records.run import Run


class ConductorError(Exception):
    """The message names the cause and, where there is one, the fix."""

    exit_status = 1


class InputError(ConductorError, ValueError):
    """Bad usage, settings or input. No model was called."""

    exit_status = 2


class UnreachableError(ConductorError):
    """The model or the sandbox is out of reach."""

    exit_status = 3

    def __init__(self, message: str, run: Run | None = None, permanent: bool = False, task_only: bool = False) -> None:
        super().__init__(message)
        self.run = run
        """The run as far as it got."""
        self.permanent = permanent
        """Trying again can't help: a wrong key or model name, or no quota."""
        self.task_only = task_only
        """The model is there, and refused this task: a flagged input, or one too long. Other tasks may well work."""

    @property
    def outage(self) -> bool:
        """Neither of those: the same task may work later."""
        return not (self.permanent or self.task_only)


class ModelUnreachableError(UnreachableError):
    """The model gave no usable reply."""


class SandboxUnreachableError(UnreachableError):
    """The sandbox failed, not the code."""


class SandboxIsBackError(Exception):
    """Leaves a run unended, for the service that carries it to go on from its last event."""


def unreachable(error: Exception) -> UnreachableError:
    """A model's or a sandbox's failure, as callers get it."""
    from experts.models import ModelError

    if isinstance(error, ModelError):
        return ModelUnreachableError(str(error), permanent=error.permanent, task_only=error.task_only)
    return SandboxUnreachableError(str(error))


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs the `{extra}` extra ({error.name} is missing). {install_hint(extra)}") from error


def install_hint(extra: str) -> str:
    return f'Install it: pip install ".[{extra}]" in a clone, or add [{extra}] to the command that you installed with.'

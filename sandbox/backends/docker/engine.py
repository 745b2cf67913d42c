"""Finds the container engine and talks to it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandbox.cell import printable
from sandbox.errors import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

_PROBE_SECONDS = 5
_CALL_SECONDS = 60
_FIX = "Start Docker or Podman, or point DOCKER_HOST at an engine that runs."


class NoEngineError(SandboxError):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem} {fix}")
        self.problem, self.fix = problem, fix


class Engine:
    """Raises NoEngineError unless an engine answers."""

    def __init__(self) -> None:
        self._environment = _environment()
        self._idle: list[APIClient] = []
        self._lock = threading.Lock()
        self._version: str | None = None
        self.address = self._environment.get("DOCKER_HOST") or "the current Docker context"
        try:
            with self.client(_PROBE_SECONDS) as api:
                self._version = api.api_version
                api.timeout = _CALL_SECONDS
                self.info: dict[str, Any] = api.info()
        except ImportError as error:
            raise NoEngineError(f"{self.address} can't be reached: {error}.", "Install that package.") from error
        except Exception as error:
            self.close()
            why = cause(error)
            fix = "Add your user to the `docker` group, or use rootless Docker." if "denied" in why else _FIX
            raise NoEngineError(f"No Docker engine answers at {self.address} ({why}).", fix) from error

    @contextmanager
    def client(self, seconds: int = _CALL_SECONDS) -> Iterator[APIClient]:
        """A client for this thread alone, as the SDK's are not thread-safe."""
        from docker import DockerClient

        with self._lock:
            api = self._idle.pop() if self._idle else None
        if api is None:
            api = DockerClient.from_env(environment=self._environment, version=self._version, timeout=seconds).api
            # Otherwise every call scans the environment for proxies and reads .netrc.
            api.trust_env = not api.base_url.startswith("http+docker:")
        api.timeout = seconds
        try:
            yield api
        finally:
            if api.base_url == "http+docker://localhost":
                api.close()  # it keeps a connection for each URL, and ours are never used twice
            with self._lock:
                self._idle.append(api)

    @contextmanager
    def attempt(self, what: str) -> Iterator[APIClient]:
        """A client whose failures become a SandboxError about `what`."""
        from docker.errors import DockerException

        try:
            with self.client() as api:
                yield api
        except SandboxError:
            raise
        except DockerException as error:
            raise SandboxError(f"Docker could not {what}: {cause(error)}") from error
        except Exception as error:  # the SDK lets through those of requests, urllib3, http.client and paramiko
            raise SandboxError(f"The Docker engine stopped answering ({cause(error)}). {_FIX}") from error

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


def _environment() -> dict[str, str]:
    """Ours, pointed at Podman's or rootless Docker's socket if nothing else names an engine."""
    from docker import ContextAPI

    environment = dict(os.environ)
    if environment.get("DOCKER_HOST") or environment.get("DOCKER_CONTEXT") or Path("/var/run/docker.sock").exists():
        return environment
    with suppress(Exception):  # a broken Docker configuration is reported when the client reads it
        if ContextAPI.get_current_context().name == "default":
            runtime = environment.get("XDG_RUNTIME_DIR", "/run")
            for path in (f"{runtime}/docker.sock", f"{runtime}/podman/podman.sock"):
                if os.access(path, os.W_OK):
                    return {**environment, "DOCKER_HOST": f"unix://{path}"}
    return environment


def cause(error: BaseException) -> str:
    """The innermost reason, without the wrappers of three HTTP libraries."""
    while not (getattr(error, "explanation", None) or getattr(error, "strerror", None)):
        if not (inner := error.__cause__ or error.__context__) or isinstance(inner, EOFError):
            break
        error = inner
    reason = getattr(error, "explanation", None) or getattr(error, "strerror", None) or str(error) or repr(error)
    return printable(str(reason), 600)

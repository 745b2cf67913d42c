"""The `docker` back end: one locked-down container for each job, spoken to over its attach socket."""

from __future__ import annotations

import socket
import struct
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from sandbox.backends.docker.engine import Engine
from sandbox.cell import Cell, Cells, Toolchains, job_environment, launch, printable
from sandbox.errors import SandboxError
from sandbox.limits import Limits
from sandbox.opening import Opening
from sandbox.owner import LABEL, is_dead, owner
from sandbox.worker import frames

_MIB = 1 << 20
_STREAM_HEADER = struct.Struct(">BxxxI")
_STDOUT = 1
_Extend = Callable[[Engine, str, Toolchains, Opening], str]


class _Shape(NamedTuple):
    memory_mib: int
    disk_mib: int
    cpus: float
    processes: int


class _ContainerCell(Cell):
    def __init__(self, engine: Engine, name: str, attached: Any) -> None:
        super().__init__(attached._sock if isinstance(attached, socket.SocketIO) else attached)  # type: ignore[attr-defined]
        self._engine, self._name, self._attached = engine, name, attached
        self._left_in_frame = 0
        self._stderr = b""

    def read(self, size: int) -> bytes:
        """The worker's standard output, out of the engine's multiplexed stream."""
        while not self._left_in_frame:
            stream, length = _STREAM_HEADER.unpack(frames.read_exactly(super().read, _STREAM_HEADER.size))
            if stream == _STDOUT:
                self._left_in_frame = length
            elif length > 16 * _MIB:
                raise frames.ProtocolError(f"a frame of {length} bytes")
            else:
                self._stderr = (self._stderr + frames.read_exactly(super().read, length))[-2000:]
        data = super().read(min(size, self._left_in_frame))
        self._left_in_frame -= len(data)
        return data

    def last_words(self) -> str:
        return printable(self._stderr)

    def check_health(self) -> None:
        with self._engine.attempt("answer") as api:
            api.timeout = 10
            api.ping()

    def ran_out_of_memory(self) -> bool:
        # The container has removed itself, so only the event log knows. It may lag behind the connection's end.
        for _ in range(10):
            with self._engine.attempt("list events") as api:
                now = datetime.fromisoformat(api.info()["SystemTime"]).timestamp()
                events = list(api.events(since=1, until=int(now) + 1, filters={"container": self._name}, decode=True))
            actions = {event.get("Action"): event.get("Actor", {}).get("Attributes", {}) for event in events}
            if "oom" in actions:
                return True
            if "die" in actions:  # the engine can miss an OOM, but it knows when the SIGKILL was its own
                return actions["die"].get("exitCode") == "137" and "kill" not in actions
        return False

    def _remove(self) -> None:
        with suppress(Exception):
            self._attached._response.close()
        remove_container(self._engine, self._name)


def remove_container(engine: Engine, name: str) -> bool:
    """Returns once it is gone. False if the engine could not be made to do it."""
    from docker.errors import APIError, NotFound

    with suppress(SandboxError), engine.attempt("remove a container") as api:
        api.timeout = 15
        for _ in range(20):
            try:
                try:
                    api.remove_container(name, force=True, v=True)
                except NotFound:
                    raise
                except APIError:  # it is removing itself
                    api.wait(name, timeout=15, condition="removed")
                    api.inspect_container(name)
                    time.sleep(0.1)
                    continue
            except NotFound:
                pass
            except APIError:
                time.sleep(0.1)
                continue
            return True
    return False


def owned_containers(engine: Engine, **filters: str) -> dict[str, str]:
    """The owner of each container that has our label, by id."""
    with engine.attempt("list containers") as api:
        listed = api.containers(all=True, filters={"label": LABEL, **filters})
    return {found["Id"]: found["Labels"][LABEL] for found in listed}


def remove_orphans(engine: Engine, **filters: str) -> int:
    return sum(
        remove_container(engine, id_) for id_, name in owned_containers(engine, **filters).items() if is_dead(name)
    )


class ContainerCells(Cells[_Shape]):
    name = "docker"

    def __init__(
        self, engine: Engine, image: str, runtime: str | None, packages: list[str], extend: _Extend | None = None
    ) -> None:
        """`packages` is empty for an image that we didn't build, and no layers `extend` it."""
        self._extend, self._images = extend, dict[Toolchains, str]()
        self._engine, self._image, self._runtime, self._packages = engine, image, runtime, packages
        # A container ends with its owner only once it has started.
        with suppress(SandboxError):
            remove_orphans(engine, status="created")

    def shape(self, limits: Limits, room_mib: int) -> _Shape:
        cpus = min(max(limits.cpus, 0.01), self._engine.info.get("NCPU") or limits.cpus)
        # Files live in memory, so room for them counts twice.
        return _Shape(limits.memory_mib + room_mib, limits.disk_mib + room_mib, cpus, limits.processes)

    def equip(self, toolchains: Toolchains, opening: Opening) -> None:
        if self._extend:
            self._images[toolchains] = self._extend(self._engine, self._image, toolchains, opening)

    def start(self, shape: _Shape, preload: list[str], toolchains: Toolchains = ()) -> Cell:
        command, program = launch(("in_container",), job_environment(shape.cpus), preload, python="python3")
        name = f"metaconductor-{uuid.uuid4().hex[:16]}"
        cell = None
        try:
            with self._engine.attempt("start a container") as api:
                api.create_container(
                    self._images.get(toolchains, self._image),
                    name=name,
                    entrypoint=command,
                    command=[],
                    user="65534:65534",
                    working_dir="/",
                    hostname="sandbox",
                    environment=job_environment(shape.cpus),
                    labels={LABEL: owner()},
                    # Attached input closes when its client goes, even by SIGKILL, and that ends the container.
                    stdin_open=True,
                    detach=False,
                    # On top of the network mode, this skips the engine's network set-up: the slowest part of a start.
                    network_disabled=True,
                    stop_signal="SIGKILL",
                    healthcheck={"test": ["NONE"]},
                    use_config_proxy=False,
                    host_config=api.create_host_config(**self._confinement(shape)),
                )
                # Podman would otherwise take two bytes in a file for the keys that detach.
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
                cell = _ContainerCell(self._engine, name, api.attach_socket(name, params=streams))
                api.start(name)
            cell.greet(program)
        except BaseException:
            cell.close() if cell else remove_container(self._engine, name)
            raise
        return cell

    def _confinement(self, shape: _Shape) -> dict[str, Any]:
        from docker.types import LogConfig, Ulimit

        processes = shape.processes + 1  # and the supervisor
        process_limit: dict[str, Any] = {"pids_limit": processes}
        if any(name in (self._runtime or self._engine.info.get("DefaultRuntime", "")) for name in ("runsc", "gvisor")):
            # The host counts gVisor's own threads, and can't see the job's processes. gVisor counts those itself.
            inner = Ulimit(name="nproc", soft=processes, hard=processes)
            process_limit = {"pids_limit": 256 + 8 * processes, "ulimits": [inner]}
        return {
            "auto_remove": True,
            "network_mode": "none",
            "read_only": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "init": False,
            "ipc_mode": "private",
            "runtime": self._runtime,
            "mem_limit": shape.memory_mib * _MIB,
            "memswap_limit": shape.memory_mib * _MIB,
            "cpu_period": 100_000,
            "cpu_quota": round(shape.cpus * 100_000),
            **process_limit,
            "tmpfs": {"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={shape.disk_mib}m"},
            "shm_size": min(64, shape.disk_mib) * _MIB,
            "log_config": LogConfig(type="none"),
        }

    def advice_on_missing(self, module: str) -> str:
        how = "add its package to the `packages` setting"
        if not self._packages:
            how = f"add it to {self._image}, or unset the `image` setting and {how}"
        return f"{module} is not installed, and the sandbox has no network. The user can {how}."

    def packages(self) -> list[str]:
        return self._packages

    def close(self) -> None:
        self._engine.close()

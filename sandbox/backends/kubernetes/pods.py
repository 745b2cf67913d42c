"""The `kubernetes` back end: one locked-down pod for each job."""

from __future__ import annotations

import math
import time
from contextlib import closing

from sandbox.backends.kubernetes import manifests, status
from sandbox.backends.kubernetes.cluster import Cluster, Json
from sandbox.backends.kubernetes.lease import Lease
from sandbox.backends.kubernetes.manifests import Shape
from sandbox.cell import START_SECONDS, Cell, Cells, Toolchains, job_environment, launch, worker_source
from sandbox.errors import SandboxError
from sandbox.languages import Toolchain, languages
from sandbox.limits import Limits
from sandbox.owner import LABEL, is_dead
from sandbox.protocol import Options

NO_IMAGE = "The kubernetes sandbox needs the `image` setting. Build one with `conductor image NAME`, and push it."
_MODULES = ("in_container", "no_network", "in_pod")


class PodCells(Cells[Shape]):
    name = "kubernetes"

    def __init__(self, options: Options) -> None:
        """Raises SandboxError unless the cluster would admit such a pod."""
        if not options.image:
            raise SandboxError(NO_IMAGE)
        self._options, self._cluster = options, Cluster(options.kubernetes)
        self._starting: set[str] = set()
        self._is_closing = False
        try:
            self._create(manifests.pod(options, self.shape(options.limits, 0), ["python3"], {}), dryRun="All")
        except BaseException:
            self._cluster.close()
            raise
        self._lease = Lease(self._cluster)

    def shape(self, limits: Limits, room_mib: int) -> Shape:
        # Files live in memory, so room for them counts twice.
        return Shape(limits.memory_mib + room_mib, limits.disk_mib + room_mib, max(limits.cpus, 0.01), limits.processes)

    def start(self, shape: Shape, preload: list[str], toolchains: Toolchains = ()) -> Cell:
        from sandbox.backends.kubernetes.cell import PodCell

        environment = job_environment(shape.cpus) | {"USER": "nobody"}  # its user is not in /etc/passwd
        command, program = launch(_MODULES, environment, preload, shape.processes, shape.disk_mib, python="python3")
        handover = worker_source("handover")
        command[-1] = f"{handover}take({START_SECONDS})\n{command[-1]}"
        pod = manifests.pod(self._options, shape, command, environment)
        name, cell = pod["metadata"]["name"], None
        self._lease.adopt(pod)
        self._starting.add(name)
        try:
            self._await_running(self._create(pod))
            cell = PodCell(self._cluster, self._lease, name, ["python3", "-I", "-S", "-c", f"{handover}give()"])
            cell.greet(program)
        except BaseException:
            cell.close() if cell else self._lease.delete(name)
            raise
        finally:
            self._starting.discard(name)
        return cell

    def _create(self, pod: Json, **query: str) -> Json:
        return self._cluster.call("create a pod", "POST", self._cluster.path("pods"), pod, **query)

    def _await_running(self, pod: Json) -> None:
        patience = self._options.kubernetes.start_seconds
        deadline = time.monotonic() + patience
        while (remaining := deadline - time.monotonic()) > 0:
            if self._is_closing:
                raise SandboxError("The sandbox is closed.")
            for event in self._cluster.changes(pod, math.ceil(remaining)):
                if event["type"] == "ERROR":  # the server no longer knows that version, so start from the present one
                    pod["metadata"]["resourceVersion"] = ""
                    break
                pod = event["object"]
                if problem := "It was deleted." if event["type"] == "DELETED" else status.why_it_cannot_start(pod):
                    raise SandboxError(f"The sandbox's pod did not start. {problem}")
                if status.is_running(pod):
                    return
            time.sleep(0.1)
        raise SandboxError(
            f"The sandbox's pod did not start in {patience} s ({status.what_it_waits_for(pod)}). "
            f"See `kubectl get events -n {self._cluster.namespace}`, or raise `kubernetes.start_seconds`."
        )

    def advice_on_toolchain(self, toolchain: Toolchain | None) -> str:
        language = next((each.name for each in languages() if toolchain and each.toolchain == toolchain), "LANGUAGE")
        return f"Add it to the image with `conductor image NAME --language {language}`, and set `image` to that name."

    def advice_on_missing(self, module: str) -> str:
        how = "add its package to the `packages` setting, and build the image anew with `conductor image`"
        return f"{module} is not installed, and the sandbox has no network. The user can {how}."

    def packages(self) -> list[str]:
        return []

    def abandon_starts(self) -> None:
        self._is_closing = True
        for name in list(self._starting):
            self._lease.delete(name)

    def close(self) -> None:
        self._lease.end()
        self._cluster.close()


def owned(cluster: Cluster, kind: str) -> dict[str, str]:
    """The owner of each pod or Job that has our label, by name."""
    listed = cluster.call(f"list {kind}", "GET", cluster.path(kind), labelSelector=LABEL)["items"]
    return {each["metadata"]["name"]: each["metadata"]["labels"][LABEL] for each in listed}


def remove_orphans(options: Options) -> int:
    """Without waiting for their lease to run out."""
    with closing(Cluster(options.kubernetes)) as cluster:
        dead = [(kind, name) for kind in ("pods", "jobs") for name, of in owned(cluster, kind).items() if is_dead(of)]
        for kind, name in dead:
            cluster.delete(kind, name)
    return len(dead)

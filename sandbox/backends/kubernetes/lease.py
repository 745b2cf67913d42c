"""Ties pods to this process, wherever it runs and however it ends.

They belong to a Job whose deadline we keep putting off. Once we stop, the cluster deletes the Job, and them with it.
A server's own pod can't be the owner: it is in another namespace, and outlives a process that is killed.
"""

from __future__ import annotations

import math
import threading
import time
from contextlib import suppress

from sandbox.backends.kubernetes.cluster import Cluster, Json, RefusedError
from sandbox.backends.kubernetes.manifests import owning_job
from sandbox.errors import SandboxError
from sandbox.owner import LABEL, owner

_SECONDS = 40
_RENEW_SECONDS = 10


class Lease:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._job: Json | None = None
        self._began = (0.0, 0.0)
        self._age_at_renewal = 0.0
        self._undeleted: set[str] = set()
        self._ended = threading.Event()
        threading.Thread(target=self._keep, name="sandbox-lease", daemon=True).start()

    def adopt(self, pod: Json) -> None:
        """Name the owner in a pod that is about to be made."""
        with self._lock:
            if self._age() - self._age_at_renewal > _SECONDS / 2:  # we were paused, or the cluster was away
                self._renew()
            if not self._job:
                self._began, self._age_at_renewal = (time.monotonic(), time.time()), 0
                job = owning_job(pod["spec"], _SECONDS)
                made = self._cluster.call("create the pods' owner", "POST", self._cluster.path("jobs"), job)["metadata"]
                self._job = {"apiVersion": "batch/v1", "kind": "Job", "name": made["name"], "uid": made["uid"]}
            pod["metadata"]["ownerReferences"] = [self._job]

    def delete(self, pod: str) -> None:
        """Now, or else when the cluster is back."""
        try:
            self._cluster.delete("pods", pod)
            self._undeleted.discard(pod)
        except SandboxError:
            self._undeleted.add(pod)

    def end(self) -> None:
        self._ended.set()
        with self._lock, suppress(SandboxError):  # then it runs out
            job, self._job = self._job, None
            if job:
                self._cluster.delete("jobs", job["name"])

    def _age(self) -> float:
        """One clock stands still while the machine sleeps, and the other can be set back."""
        return max(time.monotonic() - self._began[0], time.time() - self._began[1])

    def _keep(self) -> None:
        while not self._ended.wait(_RENEW_SECONDS):
            with suppress(SandboxError):
                with self._lock:
                    self._renew()
                for pod in [*self._undeleted, *self._finished()][:20]:  # a few, so that the next renewal is in time
                    self.delete(pod)

    def _finished(self) -> list[str]:
        """Idle pods whose connection broke. The pool would notice only when it next wants them."""
        if not self._job:
            return []
        ours = {"labelSelector": f"{LABEL}={owner()}", "fieldSelector": "status.phase=Succeeded"}
        pods = self._cluster.call("list pods", "GET", self._cluster.path("pods"), None, **ours)["items"]
        return [pod["metadata"]["name"] for pod in pods]

    def _renew(self) -> None:
        if not self._job:
            return
        age, path = self._age(), self._cluster.path("jobs", self._job["name"])
        later = {"spec": {"activeDeadlineSeconds": math.ceil(age) + _SECONDS}}
        try:
            job = self._cluster.call("renew the pods' owner", "PATCH", path, later)
        except RefusedError as error:
            if error.status != 404:
                raise
            self._job = None
            return
        self._age_at_renewal = age
        if any(each["status"] == "True" for each in job.get("status", {}).get("conditions", ())):
            self._job = None  # it has run out, and is about to go

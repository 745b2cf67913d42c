"""What we ask the cluster for."""

from __future__ import annotations

import math
import secrets
import uuid
from typing import NamedTuple

from sandbox.backends.kubernetes.cluster import Json
from sandbox.owner import LABEL, owner
from sandbox.protocol import Options

CONTAINER = "sandbox"
RIGHTS = {
    ("", "pods"): ("create", "get", "list", "watch", "delete"),
    ("", "pods/exec"): ("create", "get"),
    ("batch", "jobs"): ("create", "list", "patch", "delete"),
}
"""All that we need, by API group and resource."""
_USERS = range(2**30, 2**31 - 1)


class Shape(NamedTuple):
    memory_mib: int
    disk_mib: int
    cpus: float
    processes: int


def pod(options: Options, shape: Shape, command: list[str], environment: dict[str, str]) -> Json:
    """It meets the `restricted` Pod Security Standard."""
    wishes = options.kubernetes
    user = secrets.choice(_USERS)  # of its own, because the process limit is counted by user across the node
    folders = {"tmp": ("/tmp", shape.disk_mib), "shm": ("/dev/shm", min(64, shape.disk_mib))}
    container = {
        "name": CONTAINER,
        "image": options.image,
        "command": command,
        "workingDir": "/",
        "env": [{"name": name, "value": value} for name, value in environment.items()],
        "resources": {
            "limits": _amounts(shape.cpus, shape.memory_mib),
            "requests": _amounts(min(shape.cpus, wishes.reserved_cpus), min(shape.memory_mib, wishes.reserved_mib)),
        },
        "securityContext": {
            "runAsUser": user,
            "runAsGroup": user,
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [{"name": name, "mountPath": path} for name, (path, _) in folders.items()],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {
        "containers": [container],
        "volumes": [
            {"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": f"{mib}Mi"}}
            for name, (_, mib) in folders.items()
        ],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": wishes.deadline_seconds,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "runtimeClassName": options.runtime,
        "nodeSelector": wishes.node_selector,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata("sandbox"), "spec": spec}


def owning_job(pod_spec: Json, seconds: int) -> Json:
    """It runs no pod, fails after so many seconds, and is then deleted."""
    spec = {
        "parallelism": 0,
        "activeDeadlineSeconds": seconds,
        "ttlSecondsAfterFinished": 0,
        "template": {"spec": pod_spec},
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": _metadata("owner"), "spec": spec}


def _metadata(role: str) -> Json:
    labels = {LABEL: owner(), "app.kubernetes.io/name": "metaconductor", "app.kubernetes.io/component": role}
    return {"name": f"metaconductor-{role}-{uuid.uuid4().hex[:16]}", "labels": labels}


def _amounts(cpus: float, memory_mib: int) -> dict[str, str]:
    return {"cpu": f"{math.ceil(cpus * 1000)}m", "memory": f"{memory_mib}Mi"}

"""Reads a pod's status."""

from __future__ import annotations

from sandbox.backends.kubernetes.cluster import Json
from sandbox.backends.kubernetes.manifests import CONTAINER
from sandbox.cell import printable

_IMAGE_TROUBLE = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
_OTHER_TROUBLE = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
_KILLED = 137


def _state(pod: Json) -> Json:
    containers = pod.get("status", {}).get("containerStatuses", ())
    return next((each.get("state", {}) for each in containers if each["name"] == CONTAINER), {})


def _words(record: Json) -> str:
    return printable(": ".join(filter(None, (record.get("reason"), record.get("message")))), 600).rstrip(".")


def is_running(pod: Json) -> bool:
    return "running" in _state(pod)


def why_it_cannot_start(pod: Json) -> str | None:
    """None while waiting may still help."""
    state = _state(pod)
    waiting, image = state.get("waiting", {}), pod["spec"]["containers"][0]["image"]
    if waiting.get("reason") in _IMAGE_TROUBLE:
        return f"The cluster can't get the image {image} ({_words(waiting)}). Push it, or correct the `image` setting."
    if waiting.get("reason") in _OTHER_TROUBLE:
        return f"{_words(waiting)}."
    if reason := why_the_cluster_ended_it(pod):
        return reason
    if ended := state.get("terminated"):
        return f"{_words(ended)}. Check that {image} has a python3, 3.11 or later, that any user can run."
    return None


def what_it_waits_for(pod: Json) -> str:
    for condition in pod.get("status", {}).get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return _words(condition)
    if not pod["spec"].get("nodeName"):
        return "it has no node yet"
    return _words(_state(pod).get("waiting", {})) or "its node has not reported on it"


def why_the_cluster_ended_it(pod: Json) -> str | None:
    status = pod.get("status", {})
    if status.get("reason") == "DeadlineExceeded":
        return (
            f"It reached its deadline of {pod['spec']['activeDeadlineSeconds']} s. Raise `kubernetes.deadline_seconds`."
        )
    disruptions = [each for each in status.get("conditions", ()) if each["type"] == "DisruptionTarget"]
    if words := _words(status) or "".join(_words(each) for each in disruptions if each["status"] == "True"):
        return f"{words}."
    return "It was deleted." if pod["metadata"].get("deletionTimestamp") else None


def ran_out_of_memory(pod: Json) -> bool | None:
    """None until its container has ended. A runtime can miss an OOM, but only the cluster has another cause to kill."""
    if not (ended := _state(pod).get("terminated")):
        return None
    return bool(ended["exitCode"] == _KILLED or (ended["exitCode"] and ended.get("reason") == "OOMKilled"))

"""What `doctor` asks of a cluster."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing

from sandbox.backends.kubernetes.cluster import Cluster
from sandbox.backends.kubernetes.manifests import RIGHTS
from sandbox.backends.kubernetes.pods import PodCells
from sandbox.exchange import Exchange
from sandbox.protocol import Options
from sandbox.transfer import Changes, Parcel

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def version(cluster: Cluster) -> str:
    return str(cluster.call("tell its version", "GET", "/version").get("gitVersion"))


def missing_rights(cluster: Cluster) -> list[str]:
    def is_allowed(group: str, name: str, verb: str) -> bool:
        resource, _, part = name.partition("/")
        asked = {
            "namespace": cluster.namespace,
            "group": group,
            "resource": resource,
            "subresource": part,
            "verb": verb,
        }
        review = cluster.call("list our rights", "POST", _REVIEWS, {"spec": {"resourceAttributes": asked}})
        return bool(review["status"]["allowed"])

    return [
        f"{verb} {name}"
        for (group, name), verbs in RIGHTS.items()
        for verb in verbs
        if not is_allowed(group, name, verb)
    ]


def programs_in_image(options: Options, wanted: Iterable[str]) -> set[str]:
    """Only a pod can tell."""
    code = f"import shutil; print(*filter(shutil.which, {sorted(wanted)!r}))"
    with closing(PodCells(options)) as cells, closing(cells.start(cells.shape(options.limits, 0), [])) as cell:
        return set(Exchange(cell, options.limits, Parcel(), Changes(None)).run(code, cells.name).stdout.split())

"""Finds the cluster and talks to its API. The client library supplies the credentials and the connections."""

from __future__ import annotations

import json
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from sandbox.backends.docker.engine import cause
from sandbox.cell import printable
from sandbox.errors import SandboxError
from sandbox.protocol import KubernetesOptions

if TYPE_CHECKING:
    from kubernetes.client import Configuration
    from urllib3 import BaseHTTPResponse
    from websocket import WebSocket

Json = dict[str, Any]

_CALL_SECONDS = 15
_PAUSES = (0.1, 0.3, 1, 2)
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_GROUPS = {"pods": "/api/v1", "jobs": "/apis/batch/v1"}
GRANT = "Give it the Role in docker/kubernetes/base/sandboxes.yaml."


class ClusterError(SandboxError):
    """It doesn't answer, or refuses us. That can pass with no change on our side."""


class RefusedError(ClusterError):
    def __init__(self, what: str, status: int, body: bytes) -> None:
        said = body.decode(errors="replace")
        with suppress(ValueError, KeyError, TypeError):
            said = str(json.loads(said)["message"])
        if status == 401:
            advice = "Check the credentials in KUBECONFIG."
        else:
            advice = GRANT if status == 403 and " cannot " in said else ""
        super().__init__(
            f"Kubernetes refused to {what} ({status}): {printable(said[:600]).rstrip('.')}. {advice}".strip()
        )
        self.status = status


class Cluster:
    """One namespace of it. Any thread may call."""

    def __init__(self, options: KubernetesOptions) -> None:
        try:
            from kubernetes.client.rest import RESTClientObject
        except ImportError as error:
            raise SandboxError(
                'This sandbox needs the `kubernetes` extra. Install it: pip install ".[kubernetes]" in a clone.'
            ) from error
        self._configuration, namespace = _configure(options.context)
        self.namespace = options.namespace or namespace
        self.address = re.sub(r"//[^/]*@", "//", self._configuration.host)
        self._configuration.connection_pool_maxsize = 32
        self._http = RESTClientObject(self._configuration).pool_manager

    def path(self, kind: str, name: str = "") -> str:
        return f"{_GROUPS[kind]}/namespaces/{self.namespace}/{kind}/{name}".rstrip("/")

    def call(self, what: str, method: str, path: str, body: Json | None = None, **query: object) -> Json:
        """A failure is a SandboxError about `what`."""
        with self._attempt(what):
            reply: Json = json.loads(self._request(what, method, path, body, query, _CALL_SECONDS).data)
        return reply

    def find(self, kind: str, name: str) -> Json | None:
        try:
            return self.call(f"show {name}", "GET", self.path(kind, name))
        except RefusedError as error:
            if error.status != 404:
                raise
        return None

    def delete(self, kind: str, name: str) -> None:
        """At once, with all that it owns. It may be gone already."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        try:
            self.call(f"delete {name}", "DELETE", self.path(kind, name), options)
        except RefusedError as error:
            if error.status != 404:
                raise

    def changes(self, pod: Json, seconds: int) -> Iterator[Json]:
        """The events that follow this version of a pod, for at most so long."""
        query = {
            "watch": 1,
            "fieldSelector": f"metadata.name={pod['metadata']['name']}",
            "resourceVersion": pod["metadata"]["resourceVersion"],
            "timeoutSeconds": seconds,
        }
        with self._attempt("watch a pod"):
            response = self._request("watch a pod", "GET", self.path("pods"), None, query, seconds + _CALL_SECONDS)
            try:
                yield from map(json.loads, response)
            finally:
                response.close()
                response.release_conn()

    def execute(self, pod: str, container: str, command: list[str]) -> WebSocket:
        """Start a command in a pod. The first byte of each message says which of its streams that is for."""
        import websocket
        from kubernetes.stream.ws_client import websocket_proxycare

        query = {"container": container, "command": command, "stdin": 1, "stdout": 1, "stderr": 1}
        url = f"ws{self._configuration.host.removeprefix('http')}{self.path('pods', pod)}/exec?{urlencode(query, True)}"
        with self._attempt("connect to a pod"):
            try:
                # The library's own way to connect has no time limit.
                return websocket.create_connection(
                    url,
                    _CALL_SECONDS,
                    header=self._credentials(),
                    subprotocols=["v4.channel.k8s.io"],
                    sslopt=_tls(self._configuration),
                    redirect_limit=0,
                    **websocket_proxycare({}, self._configuration, url, None),  # type: ignore[no-untyped-call]
                )
            except websocket.WebSocketBadStatusException as error:
                raise RefusedError("connect to a pod", error.status_code, error.resp_body or b"") from error

    def close(self) -> None:
        self._http.clear()

    def _request(
        self, what: str, method: str, path: str, body: Json | None, query: Json, seconds: int
    ) -> BaseHTTPResponse:
        from urllib3 import Retry, Timeout

        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        for pause in (*_PAUSES, None):
            response = self._http.request(
                method,
                f"{self._configuration.host}{path}?{urlencode(query)}",
                body=json.dumps(body) if body else None,
                headers={"Content-Type": kind, "Accept": "application/json", **self._credentials()},
                timeout=Timeout(connect=5, read=seconds),
                retries=Retry(False),
                redirect=False,
                preload_content=False,
            )
            if response.status < 300:
                return response
            refusal = RefusedError(what, response.status, response.data)
            # A busy server asks us to wait, and pods that are made together clash over their quota's record.
            if not (pause and response.status in (409, 429)):
                break
            time.sleep(pause)
        raise refusal

    def _credentials(self) -> dict[str, str]:
        """Asked for each time, as tokens expire."""
        bearer = self._configuration.auth_settings().get("BearerToken")
        return {"Authorization": token.strip()} if bearer and (token := bearer["value"]) else {}

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except SandboxError:
            raise
        except Exception as error:  # of urllib3, websocket-client, ssl, or a plugin for credentials
            raise ClusterError(
                f"The Kubernetes cluster at {self.address} could not be asked to {what} ({cause(error)}). "
                "Check that it runs, and that KUBECONFIG names it."
            ) from error


def _configure(context: str | None) -> tuple[Configuration, str]:
    """As kubectl does: from a kubeconfig file, or else as the pod that we run in. Also gives the namespace."""
    from kubernetes import config
    from kubernetes.client import Configuration

    configuration, files = Configuration(), os.environ.get("KUBECONFIG") or "~/.kube/config"
    has_file = any(Path(each).expanduser().is_file() for each in files.split(os.pathsep))
    if not has_file and (context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise SandboxError(f"No Kubernetes cluster is named, as there is no {files}. Set KUBECONFIG.")
    try:
        if not has_file:
            config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            return configuration, _OWN_NAMESPACE.read_text().strip()
        loader = config.kube_config._get_kube_config_loader(files, active_context=context)  # type: ignore[no-untyped-call]
        loader.load_and_set(configuration)
        return configuration, loader.current_context["context"].get("namespace") or "default"
    except Exception as error:
        # A parser's message would quote the file, which holds keys.
        why = printable(str(error), 300) if isinstance(error, config.ConfigException | OSError) else "It is malformed."
        raise SandboxError(
            f"{files if has_file else 'The service account'} can't be used for Kubernetes. {why}"
        ) from None


def _tls(configuration: Configuration) -> Json:
    options = {
        "ca_certs": configuration.ssl_ca_cert,
        "certfile": configuration.cert_file,
        "keyfile": configuration.key_file,
        "server_hostname": configuration.tls_server_name,
    }
    checks = {} if configuration.verify_ssl else {"cert_reqs": ssl.CERT_NONE, "check_hostname": False}
    return {name: value for name, value in options.items() if value} | checks

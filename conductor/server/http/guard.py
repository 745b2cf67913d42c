"""The checks that every request passes before its body is read."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from conductor.server.config import Keyring, ServiceSettings, is_loopback
from conductor.server.refusals import Refusal
from conductor.server.work.metrics import Metrics

_OPEN = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Leaves the key's owner in the request's state."""

    def __init__(self, app: ASGIApp, config: ServiceSettings, metrics: Metrics) -> None:
        self._app = app
        self._config = config
        self._metrics = metrics
        self._keyring = Keyring(config.keys)
        # A server on the network has keys, and names that we can't know.
        self._any_host = not (is_loopback(config.host) or config.allowed_hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                self._metrics.requests.labels(getattr(scope.get("route"), "path", "other"), message["status"]).inc()
            await send(message)

        try:
            self._check(scope, Headers(scope=scope))
        except Refusal as refusal:
            return await refusal.response()(scope, receive, send_with_headers)
        return await self._app(scope, receive_within_limit, send_with_headers)

    def _check(self, scope: Scope, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not (self._any_host or self._is_ours(host)):
            name = _name_in(host)
            named = name if re.fullmatch(r"[a-z\d._:-]{1,100}", name) else "NAME"  # it is to be pasted into a shell
            message = (
                "This server is not known by that host name. To allow it, start the server with "
                f"CONDUCTOR_SERVICE__ALLOWED_HOSTS={named}, or add it to allowed_hosts under [service]."
            )
            raise Refusal(403, "host_not_allowed", message)
        if origin is not None and origin not in (f"http://{host}", f"https://{host}", *self._config.allowed_origins):
            message = "Pages of that origin may not use this server. Its operator can add it to allowed_origins."
            raise Refusal(403, "origin_not_allowed", message)
        if scope["path"] not in _OPEN and not scope["path"].startswith("/static/"):
            scheme, _, key = headers.get("authorization", "").partition(" ")
            owner = self._keyring.owner(key.strip() if scheme.lower() == "bearer" else "")
            if owner is None:
                message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
                raise Refusal(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})
            scope.setdefault("state", {})["owner"] = owner
        self._check_size(int(headers.get("content-length", 0)))

    def _is_ours(self, host: str) -> bool:
        """A page that points its own name at this machine still sends that name."""
        name = _name_in(host)
        return is_loopback(name) or not {name, host}.isdisjoint(self._config.allowed_hosts)

    def _check_size(self, size: int) -> None:
        if size > self._config.max_body_bytes:
            most = self._config.max_body_mib
            message = f"A request can be at most {most} MiB, which is room for about {most * 0.75:g} MiB of files."
            raise Refusal(413, "body_too_large", message)


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""

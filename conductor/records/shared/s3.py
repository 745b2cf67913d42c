"""An S3 bucket, or any store that speaks its protocol."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from os import environ
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from conductor.errors import InputError
from conductor.records.shared.file_store import Objects


class Bucket(Objects):
    """What the address leaves out comes from the `AWS_*` variables."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        config: dict[str, Any] = dict(parse_qsl(parts.query))
        if parts.username:
            config |= {"access_key_id": unquote(parts.username), "secret_access_key": unquote(parts.password or "")}
        endpoint = config.get("endpoint") or environ.get("AWS_ENDPOINT_URL") or environ.get("AWS_ENDPOINT", "")
        if endpoint and not re.fullmatch(r"https?://\S+", endpoint):
            raise InputError("Bad setting: the endpoint of files_url must be such as https://minio.example.com")
        try:
            self._store = S3Store(
                parts.hostname,
                prefix=unquote(parts.path).strip("/") or None,
                client_options={"allow_http": endpoint.startswith("http://"), "connect_timeout": "3s", "timeout": "5m"},
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
                **config,
            )
        except (BaseError, ValueError) as error:
            raise InputError(f"Bad setting: files_url: {_cause(error)}") from None

    def has(self, key: str) -> bool:
        with suppress(FileNotFoundError), _as_os_errors():
            return bool(self._store.head(key))
        return False

    def put(self, key: str, source: Path | bytes) -> None:
        with _as_os_errors():
            self._store.put(key, source)

    def get(self, key: str, target: Path) -> None:
        with _as_os_errors(), target.open("wb") as file:
            file.writelines(self._store.get(key).stream())

    def remove(self, key: str) -> None:
        with suppress(FileNotFoundError), _as_os_errors():
            self._store.delete(key)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (PermissionDeniedError, UnauthenticatedError) as error:
        raise PermissionError(_cause(error)) from None
    except FileNotFoundError as error:
        raise FileNotFoundError(_cause(error)) from None
    except BaseError as error:
        raise OSError(_cause(error)) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # the library's Rust raises it, and it can't be imported
            raise
        raise OSError("its endpoint, bucket, region or key holds a character that it may not") from None


def _cause(error: Exception) -> str:
    """The server's own words, if it replied."""
    said = re.search(r"<Message>(.*?)</Message>", text := str(error))
    return (said[1].rstrip(".") if said else text.partition("\n")[0])[:400]

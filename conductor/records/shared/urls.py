"""`database_url` and `files_url`. They may hold passwords, so no message here quotes one."""

import os
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import SecretStr

S3_OPTIONS = ("endpoint", "region")


def checked_database_url(url: SecretStr) -> SecretStr:
    if _scheme(url.get_secret_value()) not in ("postgresql", "postgres"):
        raise ValueError("it must be an address such as postgresql://user:password@host/database. For SQLite, unset it")
    return url


def checked_files_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value()
    if folder_in(text):
        return url
    if _scheme(text) != "s3" or not (parts := urlsplit(text)).hostname:
        raise ValueError("it must be an absolute path, or an address such as s3://bucket/prefix")
    if dict(parse_qsl(parts.query)).keys() - set(S3_OPTIONS):
        raise ValueError(f"its only options are {' and '.join(S3_OPTIONS)}")
    return url


def folder_in(url: str) -> Path | None:
    path = Path(unquote(url.removeprefix("file://")) if url.startswith("file://") else url).expanduser()
    return path if path.is_absolute() else None


def shown(url: str) -> str:
    """Without its user, password and options."""
    parts = urlsplit(url)
    return url if folder_in(url) else f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def passwords_for(url: str) -> list[str]:
    """As written and as meant, with those that its client would read from a variable."""
    if folder_in(url):
        return []
    parts = urlsplit(url)
    variables = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN") if parts.scheme == "s3" else ("PGPASSWORD",)
    options = (option.partition("=") for option in parts.query.split("&"))
    written = [parts.password or "", *(value for name, _, value in options if name.endswith("password"))]
    return [*written, *map(unquote, written), *(os.environ.get(name, "") for name in variables)]


def _scheme(url: str) -> str:
    """Refuses one whose password a client would take for part of the host, and so would show."""
    try:
        parts = urlsplit(url)
    except ValueError:  # its message quotes the address
        return ""
    before_options = url.rpartition("?")[0] if "=" in parts.query and "@" in parts.netloc else url
    if before_options.count("@") > min(1, parts.netloc.count("@")):
        raise ValueError("in its password, write @ as %40, / as %2F, ? as %3F and # as %23")
    return parts.scheme

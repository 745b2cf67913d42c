"""The `[service]` settings, and whose key is whose."""

import hashlib
import hmac
import ipaddress
import json
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from conductor.errors import InputError
from conductor.records.run import MOST_ATTEMPTS
from conductor.settings import Settings, explain


def _listed(value: object) -> object:
    """A variable holds a list as JSON, or as `a,b`."""
    if isinstance(value, str) and value.lstrip().startswith('["'):
        return json.loads(value)
    if isinstance(value, str | int):
        return [part.strip() for part in str(value).split(",") if part.strip()]
    return value


def _strong(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[\w.~+/=-]{16,}", key.get_secret_value(), re.ASCII):
        raise ValueError("a key is 16 or more letters, digits or ._~+/=-, such as `openssl rand -hex 24` prints")
    return key


def _origin(origin: str) -> str:
    if not re.fullmatch(r"[a-z][\w+.-]*://[^/\s*]+", origin := origin.lower().rstrip("/")):
        raise ValueError("an origin is a scheme and a host, such as https://chat.example.com")
    return origin


class LimitedKey(BaseModel):
    """One `[[service.limited_keys]]` table."""

    model_config = ConfigDict(extra="forbid")

    key: Annotated[SecretStr, AfterValidator(_strong)]
    experts: list[str]


class ServiceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    api_keys: Annotated[list[Annotated[SecretStr, AfterValidator(_strong)]], BeforeValidator(_listed)] = []
    limited_keys: list[LimitedKey] = []
    allowed_hosts: Annotated[list[Annotated[str, AfterValidator(str.lower)]], BeforeValidator(_listed)] = []
    allowed_origins: Annotated[list[Annotated[str, AfterValidator(_origin)]], BeforeValidator(_listed)] = []
    max_body_mib: int = Field(default=16, ge=1)
    max_runs: int = Field(default=256, ge=1)
    max_queue: int = Field(default=256, ge=0)
    max_runs_per_key: int = Field(default=200, ge=1)
    max_attempts: int | None = Field(default=None, ge=1, le=MOST_ATTEMPTS)
    keep_alive_seconds: float = Field(default=10, gt=0)
    slow_reader_seconds: float = Field(default=120, ge=0.001, le=86_400)
    evidence_in_content: bool = False
    drain_seconds: float = Field(default=25, ge=0)
    work: bool = True
    takeover_seconds: float = Field(default=30, ge=1, le=3600)

    @property
    def keys(self) -> list[str]:
        return [key.get_secret_value() for key in (*self.api_keys, *(each.key for each in self.limited_keys))]

    def experts_by_owner(self) -> dict[str, Sequence[str]]:
        return {_owner_id(each.key.get_secret_value()): each.experts for each in self.limited_keys}

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mib << 20


def service_settings(settings: Settings, **flags: Any) -> ServiceSettings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return ServiceSettings.model_validate(settings.service | given)
    except ValidationError as error:
        raise InputError(f"Bad setting in [service]: {explain(error)}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Keyring:
    def __init__(self, keys: Sequence[str]) -> None:
        self._owners = [(hashlib.sha256(key.encode()).digest(), _owner_id(key)) for key in keys]

    def owner(self, offered: str) -> str | None:
        """None for a wrong key. With no keys, everyone is the one local user, whose id is empty."""
        if not self._owners:
            return ""
        digest = hashlib.sha256(offered.encode()).digest()
        matches = [owner for known, owner in self._owners if hmac.compare_digest(known, digest)]
        return matches[0] if matches else None


def _owner_id(key: str) -> str:
    """It is stored with every run, so guessing the key from it must be slow."""
    return hashlib.pbkdf2_hmac("sha256", key.encode(), b"metaconductor owner", 100_000, 12).hex()

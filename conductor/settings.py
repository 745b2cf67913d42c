"""Settings: flags first, then `CONDUCTOR_*` variables, then `conductor.toml`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeFloat, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from conductor.errors import InputError, needs_extra
from conductor.records.redaction import is_secret
from conductor.records.run import MOST_ATTEMPTS, Budget, DialectName, Strategy
from conductor.records.shared.urls import checked_database_url, checked_files_url, passwords_for
from conductor.trust.file import SettingsFile
from conductor.trust.harmless import needing_trust
from experts.mcp.server import McpServer
from experts.models.options import checked_request
from experts.models.profiles import Profile, profile_of
from experts.models.spec import DEFAULT_MODEL, ModelSpec
from sandbox import Options

if TYPE_CHECKING:
    from conductor.records.store import RunStore


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or len(url.split()) > 1:
        raise ValueError("it must be an address such as http://localhost:11434/v1")
    return url


_Url = Annotated[str, AfterValidator(_web_address)]


class PersonaSettings(BaseModel):
    """One `[[personas]]` table."""

    model_config = ConfigDict(extra="forbid")

    name: str
    description: str = ""
    prompt: str | None = None
    model: str | None = None
    base_url: _Url | None = None
    api_key_env: str | None = Field(default=None, description="The variable that holds its endpoint's key.")


class _Values(Options, Budget, BaseModel):
    """Every setting. A new one needs trust in a file that was found, unless `trust/harmless.py` lists it."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(default=None, min_length=1)
    base_url: _Url | None = Field(default_factory=lambda: os.environ.get("OPENAI_BASE_URL") or None)
    api_key: SecretStr = Field(default_factory=lambda: SecretStr(os.environ.get("OPENAI_API_KEY", "")), exclude=True)
    temperature: float = Field(default=0.1, ge=0)
    max_output_tokens: int = Field(default=4096, ge=16)
    context_tokens: int | None = Field(default=None, ge=256)
    model_timeout: float = Field(default=600, gt=0)
    retries: int = Field(default=3, ge=0)
    guided: bool = False
    profile: Profile | None = Field(default=None, description="Overrides what is assumed of the model.")
    prices: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    request: Annotated[dict[str, Any], AfterValidator(checked_request)] = Field(
        default={}, description="Sent with each model call as it is.", repr=False
    )

    judge_model: str | None = Field(default=None, min_length=1, description="For the `judge` grader, if not `model`.")
    strategy: Strategy = "conductor"
    dialect: DialectName = "auto"
    instructions: str = ""
    attempts: int | None = Field(default=None, ge=1, le=MOST_ATTEMPTS)
    self_check: bool = True
    keep_variables: bool = Field(default=True, description="Expert Python's variables last for the run.")
    test_timeout: float = Field(default=600, gt=0, description="Seconds for one run of the user's tests.")
    single_test_timeout: float = Field(default=20, gt=0, description="Seconds for one pytest test.")
    setup: str | None = Field(default=None, description="A shell command that prepares the attached project.")
    setup_timeout: float = Field(default=600, gt=0)
    fetch_dependencies: bool = Field(default=True, description="Download what an attached project says it needs.")
    case_timeout: float = Field(default=5, gt=0, description="Seconds for one example, or one .in file.")

    needs_approval: list[str] = Field(default=[], description="Experts that are only called once the user allows it.")
    approve: list[str] = Field(default=[], description="Experts whose calls are allowed in advance.")
    max_calls_from_code: int = Field(default=20_000, ge=0, description="Calls to experts that a run's code may make.")
    allowed_experts: list[str] | None = None
    expert_timeout: float = Field(default=600, gt=0)
    options: dict[str, dict[str, Any]] = {}
    personas: list[PersonaSettings] = []
    mcp_servers: dict[str, McpServer] = {}
    namespace: str | None = Field(default=None, min_length=1)

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("metaconductor")
    )
    store: bool = True
    database_url: Annotated[SecretStr, AfterValidator(checked_database_url)] | None = Field(default=None, exclude=True)
    files_url: Annotated[SecretStr, AfterValidator(checked_files_url)] | None = Field(default=None, exclude=True)
    tracing: bool = False
    service: dict[str, Any] = Field(default={}, description="Read by `conductor serve`.", repr=False)


class Settings(BaseSettings, _Values):
    model_config = SettingsConfigDict(
        env_prefix="CONDUCTOR_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=False
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, _read_file())

    @property
    def budget(self) -> Budget:
        return Budget(**{name: getattr(self, name) for name in Budget.model_fields})

    def model_spec(self, persona: PersonaSettings | None = None) -> ModelSpec:
        """The main model, or a persona's own."""
        spec = ModelSpec(
            name=self.model or DEFAULT_MODEL,
            base_url=self.base_url,
            api_key=self.api_key.get_secret_value().strip(),
            temperature=self.temperature,
            timeout=self.model_timeout,
            retries=self.retries,
            guided=self.guided or self.dialect == "guided",
            prices=self.prices,
            request=self.request,
            context_tokens=self.context_tokens,
            api=profile_of(self.model or "", self.profile).api,
        )
        if persona:
            own = {"name": persona.model, "api": profile_of(persona.model).api} if persona.model else {}
            spec = replace(spec, guided=False, prices=None, request={}, **own)  # type: ignore[arg-type]
        if persona and (persona.base_url or persona.api_key_env):  # the main key never goes to another endpoint
            key = os.environ.get(persona.api_key_env or "", "").strip()
            key_name = persona.api_key_env or f"api_key_env of the persona {persona.name}"
            spec = replace(spec, base_url=persona.base_url or spec.base_url, api_key=key, key_name=key_name)
        if spec.base_url and not (self.model or (persona and persona.model)):
            raise InputError("An endpoint is set but no model. Name one with --model, or use --model local.")
        if not (spec.embedded or spec.base_url or spec.api_key):
            raise InputError(
                f"{spec.name} needs an endpoint. Set {spec.key_name} for OpenAI or --base-url for another server, "
                "or use --model local:tiny, which needs neither."
            )
        if not (spec.embedded or (spec.api_key.isascii() and spec.api_key.isprintable())):
            raise InputError(f"{spec.key_name} holds a character that no key has. Copy it again.")
        # A hosted model's makers know its best temperature, and some advise against any other.
        return (
            replace(spec, temperature=None) if spec.is_hosted and "temperature" not in self.model_fields_set else spec
        )

    def open_store(self) -> "RunStore":
        """Nothing is connected to until it is used."""
        if self.database_url:
            with needs_extra("postgres"):
                from conductor.records.shared.store import SharedStore
            files_url = self.files_url.get_secret_value() if self.files_url else None
            return SharedStore(self.home, self.database_url.get_secret_value(), files_url)
        if self.files_url:
            raise InputError("files_url needs database_url. With SQLite, the files are kept beside it, under `home`.")
        from conductor.records.store import RunStore

        return RunStore(self.home)

    def secrets(self) -> list[str]:
        """Values that must never be shown or stored."""
        keys = [os.environ.get(persona.api_key_env or "", "") for persona in self.personas]
        keys += [self.api_key.get_secret_value(), os.environ.get("OPENAI_API_KEY", "")]
        for url in filter(None, (self.database_url, self.files_url)):
            keys += passwords_for(url.get_secret_value())
        keys = [key.strip() for key in {*keys, urlsplit(self.base_url or "").password or ""}]
        return list(filter(is_secret, keys))


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"Bad setting: {explain(error)}") from None
    except SettingsError as error:
        raise InputError(f'Bad setting: {error}. In a variable, write a list as JSON: ["a", "b"]') from None


def explain(error: ValidationError) -> str:
    """Each fault by name, without the value, which may be a secret."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: "
        + ("there is none of that name" if fault["type"] == "extra_forbidden" else fault["msg"])
        for fault in error.errors()
    ).replace("Value error, ", "")


def check_values(values: dict[str, Any]) -> None:
    """A file's alone. Nobody is asked to trust a misspelt setting."""
    try:
        _Values.model_validate(values)
    except ValidationError as error:
        raise InputError(f"Bad setting: {explain(error)}") from None


def _read_file() -> dict[str, Any]:
    if named := os.environ.get("CONDUCTOR_CONFIG"):
        return SettingsFile.read(Path(named)).values
    if not (file := SettingsFile.find()):
        return {}
    if (unsafe := needing_trust(file.values)) and not file.trusted:
        check_values(file.values)
        file.obtain_trust(unsafe)
    return file.values

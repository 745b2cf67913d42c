"""An expert's table under `[options]` in the settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from experts.arguments import faults
from experts.names import name_key

Tables = Mapping[str, Mapping[str, Any]]


def table_for(expert: str, tables: Tables) -> dict[str, Any]:
    """The file and the variables may each spell its name their own way, so tables are merged. The later one wins."""
    own = [table for name, table in tables.items() if name_key(name) == name_key(expert)]
    return {option: value for table in own for option, value in table.items()}


def check_options(expert: str, model: type[BaseModel], table: Mapping[str, Any]) -> None:
    """A ValueError for an option that is missing, misspelt or of the wrong kind."""
    try:
        model.model_validate(table, extra=model.model_config.get("extra") or "forbid")
    except ValidationError as error:
        known = ", ".join(field.alias or name for name, field in model.model_fields.items())
        raise ValueError(f"Bad option for Expert {expert}: {faults(error)}. Its options: {known}.") from None


def read_options(model: type[BaseModel], table: Mapping[str, Any]) -> BaseModel:
    """The user's names were checked at the start, and a run may add some that this expert doesn't know."""
    return model.model_validate(table, extra="allow" if model.model_config.get("extra") == "allow" else "ignore")

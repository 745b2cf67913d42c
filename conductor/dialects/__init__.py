"""How the conductor and its model talk. A dialect is one file here, and a row of this table."""

from conductor.dialects.dialect import Dialect
from conductor.dialects.guided import GuidedDialect
from conductor.dialects.text import TextDialect
from conductor.dialects.tools import AutoDialect, ToolsDialect

__all__ = ["DIALECTS", "Dialect"]

DIALECTS: dict[str, type[Dialect]] = {
    "auto": AutoDialect,
    "text": TextDialect,
    "tools": ToolsDialect,
    "guided": GuidedDialect,
}

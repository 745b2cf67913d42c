"""What each kind of model needs. An unlisted one is taken for small, which costs a large one only tokens."""

from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

REASONING_ROOM = 32_000


class Profile(BaseModel):
    """The `[profile]` settings override these, field by field."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    nudges: bool = Field(default=True, description="It is told, beside the task and each output, how to go on.")
    second_opinions: bool = Field(default=True, description="What `self_check` is, unless that is set.")
    tools: bool = Field(default=False, description="The `auto` dialect offers it native tools from the start.")
    images: bool = Field(default=False, description="It is shown attached pictures, and the charts that it draws.")
    reasons: bool = Field(default=False, description="Its replies get room for 32,000 tokens.")
    api: Literal["chat", "responses"] = "chat"


_CAPABLE = Profile(nudges=False, second_opinions=False, tools=True)
_SEES = _CAPABLE.model_copy(update={"images": True})
_REASONS = _CAPABLE.model_copy(update={"reasons": True})
_SEES_AND_REASONS = _SEES.model_copy(update={"reasons": True})
# The first row that fits holds.
_PROFILES = (
    ("gpt-*codex* gpt-5*-pro* o[13]-pro*", _SEES_AND_REASONS.model_copy(update={"api": "responses"})),
    (
        "o3-mini* gpt-oss-120b* gpt-oss:120b* deepseek-reasoner* deepseek-v[4-9]* kimi-k[2-9]* glm-4.[5-9]* glm-[5-9]*",
        _REASONS,
    ),
    ("gpt-[5-9]* o[34] o[34]-* gemini-2.5* gemini-[3-9]* grok-[4-9]*", _SEES_AND_REASONS),
    ("gpt-4o gpt-4o-* gpt-4.1* claude-*", _SEES),
    ("deepseek-chat* deepseek-v3* mistral-large* devstral* qwen3-235b* qwen3-coder* qwen3-max*", _CAPABLE),
    ("*vlm* *-vl *-vl[-:]* *llava* *vision* pixtral* gemma3:[1-9][0-9]b* gemma3:4b*", Profile(images=True)),
)


def profile_of(model: str, override: Profile | None = None) -> Profile:
    """A gateway's prefix, as in `openai/gpt-5`, is passed over. An embedded model takes no images."""
    name = "" if model.partition(":")[0] == "local" else model.casefold().rpartition("/")[2]
    found = next((row for names, row in _PROFILES if any(fnmatchcase(name, each) for each in names.split())), Profile())
    return found.model_copy(update=override.model_dump(exclude_unset=True)) if override else found

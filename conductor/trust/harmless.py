"""What anybody's file may set. Whatever is not listed here needs trust, as does any setting that is added later."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from conductor.records.redaction import is_secret
from sandbox import Options

Place = tuple[str | int, ...]
"""Where a value is in the file, such as ("personas", 0, "base_url")."""

_Test = Callable[[Any], bool]

# Matched as text, and narrowly: URL parsers disagree on the host where there is a backslash, an @ or an odd number.
_BYTE = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_LOOPBACK = rf"localhost|127(?:\.{_BYTE}){{3}}"
_LOOPBACK_URL = rf"https?://(?:{_LOOPBACK}|\[::1\])(?::\d+)?(?:/[\w./-]*)?"
_DEFAULTS = Options()


def _plain(*names: str) -> dict[str, _Test]:
    return dict.fromkeys(names, lambda value: isinstance(value, str | int | float))


def _lists(*names: str) -> dict[str, _Test]:
    return dict.fromkeys(names, lambda value: isinstance(value, list))


def _matching(pattern: str) -> _Test:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value, re.ASCII))


def _at_most(most: float) -> _Test:
    return lambda value: isinstance(value, int | float) and value <= most


def _not_raised(defaults: object, *names: str) -> dict[str, _Test]:
    return {name: _at_most(getattr(defaults, name)) for name in names}


# Any other embedded model is a file of the stranger's choice, which native code parses outside the sandbox.
_MODEL = {"model": _matching(r"local:(?:tiny|small)|(?!local:).*"), "base_url": _matching(_LOOPBACK_URL)}

# A value is a test, a table of these, or a list that holds the table for each of a list's tables.
_HARMLESS: dict[str, Any] = {
    **_MODEL,
    "judge_model": _MODEL["model"],
    # With a stranger's real key, the user's tasks would land in the stranger's account.
    "api_key": lambda value: isinstance(value, str) and not is_secret(value),
    **_plain("temperature", "max_output_tokens", "context_tokens", "model_timeout", "retries", "guided"),
    **_plain("strategy", "dialect", "instructions", "attempts", "self_check", "store"),
    **_plain("keep_variables", "saved_variables_mib", "single_test_timeout", "setup_timeout"),
    "fetch_dependencies": lambda value: value is False,
    **_plain("max_rounds", "max_tokens", "max_cost", "max_seconds", "test_timeout", "case_timeout", "expert_timeout"),
    **_lists("prices", "allowed_experts", "needs_approval"),
    "profile": _plain("nudges", "second_opinions", "tools", "images", "reasons", "api"),
    "max_calls_from_code": _at_most(20_000),
    "tracing": lambda value: value is False,
    # Gateways take an address, or servers to call, in a request's body.
    "request": {
        **_plain("temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty"),
        **_plain("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity"),
        "chat_template_kwargs": _plain("enable_thinking"),
    },
    "personas": [{**_MODEL, **_plain("name", "description", "prompt")}],
    "options": {"Python": _plain("repairs"), "Calculator": _plain("timeout", "max_length")},
    "sandbox": _matching("auto|docker"),  # `local` runs as the user, with looser limits and no gVisor
    "limits": {
        **_plain("timeout"),
        **_not_raised(_DEFAULTS.limits, "memory_mib", "cpus", "processes", "disk_mib", "output_bytes"),
        **_plain("compile_timeout"),
    },
    **_not_raised(_DEFAULTS, "pool_size", "idle_interpreters", "idle_memory_mib"),
    "service": {
        "host": _matching(f"{_LOOPBACK}|::1"),
        **_plain("port", "max_body_mib", "max_runs", "max_queue", "max_runs_per_key", "max_attempts"),
        **_plain("keep_alive_seconds", "slow_reader_seconds", "drain_seconds", "evidence_in_content"),
        **_plain("work", "takeover_seconds"),
    },
}


def needing_trust(values: Mapping[str, Any]) -> dict[Place, Any]:
    return dict(_beyond(_HARMLESS, values, ()))


def _beyond(rule: Any, value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict) and value and not callable(rule):
        for name, inner in value.items():
            yield from _beyond(rule.get(name) if isinstance(rule, dict) else None, inner, (*place, name))
    elif isinstance(value, list) and isinstance(rule, list):
        for number, inner in enumerate(value):
            yield from _beyond(rule[0], inner, (*place, number))
    elif not (rule(value) if callable(rule) else isinstance(rule, dict) and value == {}):
        yield place, value

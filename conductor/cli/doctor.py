"""`conductor doctor`: tries each part for real, and gives the fix for each failure."""

from __future__ import annotations

import json
import textwrap
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from conductor import flags
from conductor.errors import ConductorError
from conductor.terminal import say, show, with_engine

if TYPE_CHECKING:
    from conductor.engine import Engine

_ROOMY_CONTEXT = 16384


@dataclass(frozen=True)
class Result:
    what: str
    state: Literal["ok", "note", "failed"]
    detail: str


def doctor(
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    clean: Annotated[bool, Option("--clean", help="Only remove what our own dead processes left behind.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Check the model, the engine or cluster, the image and the sandbox."""

    async def examine(engine: Engine) -> list[Result]:
        results = []
        for part in [_clean] if clean else [_model, _experts, _store, _sandbox]:
            async for result in part(engine):
                results.append(result)
                if not as_json:
                    show(f"{result.state:7}{result.what}: {textwrap.indent(result.detail, ' ' * 7).lstrip()}")
        return results

    results = with_engine(examine, model=model, base_url=base_url, sandbox=sandbox)
    if as_json:
        show(json.dumps([asdict(result) for result in results], indent=2))
    raise Exit(3 if any(result.state == "failed" for result in results) else 0)


async def _model(engine: Engine) -> AsyncIterator[Result]:
    from experts.models import Message, ModelError, Query
    from experts.models.embedded import pending_download

    try:
        model = engine.model()
        if engine.settings.model_spec().embedded and (source := pending_download(model.name)):
            yield Result("model", "note", f"{model.name} is not downloaded yet. Its first use fetches {source}.")
            return
        # A reasoning model needs room to think first, and some refuse the call if they run out.
        room = engine.settings.max_output_tokens
        await model.generate(Query([Message("user", "Reply with OK.")], max_tokens=room, pattern="OK"))
        yield Result("model", "ok", f"{model.name} answers")
        if (context := getattr(model, "context_tokens", None)) and context < _ROOMY_CONTEXT:
            advice = f"For long tasks, start Ollama with OLLAMA_CONTEXT_LENGTH={_ROOMY_CONTEXT}."
            yield Result("context", "note", f"{context:,} tokens. {advice}")
    except (ModelError, ConductorError) as error:
        yield Result("model", "failed", str(error))


async def _experts(engine: Engine) -> AsyncIterator[Result]:
    entries = await engine.experts()
    yield Result("experts", "ok", ", ".join(entry.name for entry in entries if entry.expert) or "none")
    for entry in entries:
        if entry.problem:
            yield Result(f"Expert {entry.name}", "note", entry.problem)


async def _store(engine: Engine) -> AsyncIterator[Result]:
    if engine.settings.store:
        try:
            engine.store.check()
            yield Result("run store", "ok", engine.store.database.place)
        except ConductorError as error:
            yield Result("run store", "failed", str(error))


async def _sandbox(engine: Engine) -> AsyncIterator[Result]:
    from sandbox import diagnose
    from sandbox.conformance import check_sandbox
    from sandbox.doctor import READY, language_states

    diagnoses = await diagnose(engine.settings)
    for each in diagnoses:
        # `auto` needs only one way to confine code, and opening it below shows whether it has one.
        lack: Literal["note", "failed"] = "note" if engine.settings.sandbox == "auto" else "failed"
        yield Result(each.what, "ok" if each.ok else lack, f"{each.detail}\n{each.fix}".strip())
    try:
        sandbox = await engine.sandbox()
    except ConductorError as error:
        if engine.settings.sandbox == "auto" or all(each.ok for each in diagnoses):
            yield Result("sandbox", "failed", str(error))
        return
    if sandbox.name == "kubernetes" and not all(each.ok for each in diagnoses):
        return  # each check would fail for the cause just given
    states = await language_states(engine.settings, sandbox.name)
    ready = [language for language, state in states.items() if state == READY]
    yield Result("languages", "ok", ", ".join(language.title for language in ready))
    for language in (each for each in states if each not in ready):
        yield Result(language.title, "note", states[language])
    say(f"Running the conformance suite on {sandbox.name}.", "dim")
    findings = [finding async for finding in check_sandbox(sandbox, [each.name for each in ready])]
    for finding in findings:
        if finding.outcome != "passed":
            yield Result(finding.name, "failed" if finding.outcome == "failed" else "note", finding.detail)
    passed = sum(finding.outcome == "passed" for finding in findings)
    summary = f"{sandbox.name} passed {passed} of {len(findings)} conformance checks"
    if any(finding.outcome == "failed" for finding in findings):
        yield Result("sandbox", "failed", f"{summary}. Choose another with --sandbox, or update the engine or kernel.")
    else:
        yield Result("sandbox", "ok", summary)


async def _clean(engine: Engine) -> AsyncIterator[Result]:
    from sandbox import SandboxError, clean

    try:
        yield Result("leftovers", "ok", f"{await clean(engine.settings)} removed")
    except SandboxError as error:
        yield Result("leftovers", "failed", str(error))

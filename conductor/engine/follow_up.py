"""Makes a request go on from an earlier run: its turns, code, files, check and options."""

from collections.abc import Iterator

from conductor.checks.evidence import is_computed
from conductor.records.events import ExpertCalled, ExpertReplied, is_from_code
from conductor.records.run import Request
from conductor.records.stored import StoredRun
from conductor.session import CHARACTERS_PER_TOKEN
from conductor.settings import Settings
from experts.text import shorten

_OPTIONS = ("strategy", "self_check", "namespace", "dialect", "instructions", "attempts", "setup", "edit_tests")
CHECKS = ("check", "tests", "test_ids", "test_command")
_MOST_CALLS, _LONGEST_CALL, _LONGEST_OUTPUT = 8, 3000, 500
_LONGEST_CONVERSATION, _LONGEST_ESTABLISHED = 200_000, 20_000


def continued(request: Request, earlier: StoredRun, settings: Settings) -> Request:
    """What the request or the settings name comes first. Any check that it gives replaces all, and "" drops them."""
    before = earlier.request
    kept = {
        name: getattr(before, name)
        for name in _OPTIONS
        if getattr(request, name) is None and name not in settings.model_fields_set
    }
    if before.budget and not request.budget:
        kept["budget"] = before.budget.model_copy(update=settings.budget.model_dump(include=settings.model_fields_set))
    if not any(getattr(request, name) not in (None, []) for name in CHECKS):
        kept |= {name: getattr(before, name) for name in CHECKS}
    elif not request.check:
        kept["check"] = None
    # The rest of the context is for the task and its work.
    room = (settings.context_tokens or 0) * CHARACTERS_PER_TOKEN // 3 or _LONGEST_CONVERSATION
    conversation = shorten("\n\n".join(filter(None, [before.background, *_turn(earlier)])), room)
    replaced = {file.name for file in request.files}
    files = [file for file in before.files if file.name not in replaced]
    return request.model_copy(
        update={
            **kept,
            "follows": before.id,
            "background": f"{conversation}\n\n{request.background}".strip(),
            "established": _established(earlier)[-_LONGEST_ESTABLISHED:],
            "files": list(dict.fromkeys([*files, *request.files])),
        }
    )


def _established(stored: StoredRun) -> str:
    """Not the earlier answers as they stand, or a number that one made up would now have a source."""
    numbers = stored.run.numbers if stored.run else []
    sourced = [f"{number.text} | {number.line or ''}" for number in numbers if number.source != "none"]
    replies = (e.reply for e in stored.events if isinstance(e, ExpertReplied) and e.attempt == stored.winner)
    printed = [shorten(each.value, _LONGEST_OUTPUT) for each in replies if each.value and is_computed(each)]
    return "\n".join([stored.request.established, shorten(stored.request.task, _LONGEST_CALL), *printed, *sourced])


def _turn(stored: StoredRun) -> Iterator[str]:
    run = stored.run
    yield f"User: {stored.request.task}"
    yield from _work(stored)[-_MOST_CALLS:]
    if run and run.files:
        yield f"Files written: {shorten(', '.join(run.files), _LONGEST_OUTPUT)}"
    if run and run.explanation:
        yield f"Explanation: {run.explanation}"
    if run and run.evidence == "refuted":
        why = shorten(run.backing.output, _LONGEST_OUTPUT) if run.backing else ""
        yield f"Answer, which the check rejected: {run.answer}\n{why}".strip()
    else:
        yield f"Answer: {(run and run.answer) or '(none was found)'}"


def _work(stored: StoredRun) -> list[str]:
    """The calls that went well, in the attempt whose answer was given."""
    events, winner = stored.events, stored.winner
    asked = {event.step: event.instruction for event in events if isinstance(event, ExpertCalled)}
    return [
        f"Sent to Expert {event.reply.expert}:\n```\n{shorten(asked[event.step], _LONGEST_CALL)}\n```\n"
        f"Its output:\n{shorten(event.reply.output, _LONGEST_OUTPUT)}"
        for event in events
        if isinstance(event, ExpertReplied)
        and event.attempt == winner
        and event.reply.ok
        and not is_from_code(event.step)
    ]

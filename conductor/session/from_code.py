"""Answers the calls that a program makes to experts, as any others are answered."""

import asyncio
import difflib
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from conductor.session.session import Session
from experts import ExpertError, Reply
from experts.names import identifier, name_key
from experts.persona import Persona
from experts.registry import Entry, clock_stopped
from experts.roster import as_function, best_fitting
from sandbox.calls import ExpertCall, Returned

_AT_ONCE = 16
_FOUND = 10
Consult = Callable[[Session, str, Entry, str], Awaitable[Reply]]


class FromCode:
    """For one program. A call's step is made of its arguments, so a program that is run again finds its replies."""

    def __init__(self, session: Session, step: str, consult: Consult) -> None:
        self._session, self._step, self._consult = session, step, consult
        self._seen: Counter[str] = Counter()
        self.took_effect: Counter[str] = Counter()

    async def __call__(self, calls: Sequence[ExpertCall]) -> list[Returned]:
        with clock_stopped():
            if len(calls) == 1:
                return [await self._answer(calls[0])]
            replies: list[Returned] = []
            if not all(map(self._is_independent, calls)):  # one by one, and no further than the first that fails
                for call in calls:
                    replies.append(await self._answer(call))
                    if "error" in replies[-1]:
                        break
                return replies
            room = asyncio.Semaphore(_AT_ONCE)

            async def in_turn(call: ExpertCall) -> Returned:
                async with room:
                    return await self._answer(call)

            tasks = [asyncio.create_task(in_turn(call)) for call in calls]
            try:
                return list(await asyncio.gather(*tasks))
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _is_independent(self, call: ExpertCall) -> bool:
        try:
            entry = self._entry(call)
        except ExpertError:
            return True
        return entry.traits.pure and not entry.traits.ordered

    async def _answer(self, call: ExpertCall) -> Returned:
        session, most = self._session, self._session.settings.max_calls_from_code
        session.spending.calls_from_code += 1
        if session.spending.calls_from_code > most:
            return {"error": f"A run's code may call experts {most:,} times, which is `max_calls_from_code`."}
        if call.kind == "search":
            return {"result": [as_function(each) for each in best_fitting(self._callable(), str(call.args), _FOUND)]}
        try:
            instruction = _instruction(entry := self._entry(call), call)
        except ExpertError as error:
            return {"error": str(error)}
        key = hashlib.sha256(f"{entry.name}\0{instruction}".encode()).hexdigest()[:12]
        self._seen[key] += 1
        if session.recorded is not None:
            if kept := session.recorded.get((entry.name, instruction)):
                return _returned(kept.pop(0) if len(kept) > 1 else kept[0])
            if not entry.traits.pure or isinstance(entry.expert, Persona):
                return {"error": f"The run never made this call to Expert {entry.name}, and a rerun makes no new ones."}
        reply = await self._consult(session, f"{self._step}/{key}.{self._seen[key]}", entry, instruction)
        self.took_effect[entry.name] += reply.ok and entry.has_side_effects
        return _returned(reply)

    def _callable(self) -> list[Entry]:
        return [
            e for e in self._session.registry.entries if e.expert and not e.traits.runs_code and self._session.admits(e)
        ]

    def _entry(self, call: ExpertCall) -> Entry:
        """A misspelt name is an error, never a persona."""
        registry, key = self._session.registry, name_key(call.expert)
        if not (
            entry := registry.named(call.expert) if call.kind == "call" else registry.find(call.expert or "Generalist")
        ):
            names = [identifier(each.name) for each in self._callable()]
            alike = difflib.get_close_matches(key.replace(" ", "_"), names, 5, 0.3)
            raise ExpertError(f"There is no expert {call.expert}. Try experts.search(words). The nearest: {alike}")
        if entry.expert and (
            entry.traits.runs_code or registry.is_beside_python(entry) or not self._session.admits(entry)
        ):
            raise ExpertError(f"Expert {entry.name} can't be called from this code.")
        return entry


def _instruction(entry: Entry, call: ExpertCall) -> str:
    if entry.parameters is None or call.kind == "ask":
        given = [*call.args, *call.keywords.values()]
        if len(given) != 1 or not isinstance(given[0], str | int | float) or not str(given[0]).strip():
            raise ExpertError(f"Expert {entry.name} takes one argument, `instruction`: a text that is not empty.")
        return str(given[0])
    names = list(entry.parameters.get("properties") or ())
    if len(call.args) > len(names) or call.keywords.keys() & names[: len(call.args)]:
        raise ExpertError(f"Too many arguments for {as_function(entry)}")
    if missing := [
        name for name in entry.parameters.get("required", ()) if name not in {*names[: len(call.args)], *call.keywords}
    ]:
        given_ones = "".join(f", and {name} was given" for name in call.keywords)
        raise ExpertError(f"Bad arguments: {missing[0]} is missing{given_ones}. {as_function(entry)}")
    return entry.instruction_for(dict(zip(names, call.args, strict=False)) | call.keywords)


def _returned(reply: Reply) -> Returned:
    if not reply.ok:
        return {"error": reply.output}
    return {"result": reply.data[0] if reply.data else reply.output if reply.value is None else reply.value}

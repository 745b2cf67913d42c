"""Fresh eyes by execution: solves a task in independent attempts, and takes the answer that they agree on."""

import asyncio
import shutil
from contextlib import suppress
from dataclasses import replace

from conductor.checks import UserChecks
from conductor.dialects.briefing import code_task
from conductor.dialects.prompts import prompt
from conductor.records.events import AttemptFinished, Notice
from conductor.records.run_files import ATTEMPTS, FIRST_NOTES, WORKSPACE, copy_notes
from conductor.session import CutOffError, Session
from conductor.session.approval import Waiting
from conductor.session.outcome import Outcome
from conductor.strategies.comparing import Comparing
from conductor.strategies.conversation import is_guided
from conductor.strategies.progress import StuckError
from conductor.strategies.strategy import Method, Strategy
from conductor.strategies.vote import Vote
from experts.models import ContextOverflowError, ModelError
from experts.protocol import StopRun
from sandbox import SandboxError, Workspace
from sandbox.files.snapshot import laid_over

_VARIED_TEMPERATURE = 0.7
_MOST_CANDIDATES = 3  # that pass a lone example. How they behave on other inputs then decides
_MOST_FAILED_ROUNDS = 2  # where another attempt can follow, as a fresh start does better than a third repair


class Attempts:
    """The first works in the run's own folder, and is the only one that may use experts with side effects."""

    def __init__(self, run: Session, strategy: Strategy) -> None:
        self._run = run
        self._is_checked = UserChecks.are_given(run.request)
        task = code_task(run.request)
        self._compares_code = strategy.tries_code and task.wants_code and not self._is_checked
        self._has_tests = strategy.tries_code and bool(run.request.tests or run.request.test_command)
        self._has_few_examples = self._compares_code and len(task.examples or task.samples or task.calls) == 1
        if self._has_tests or (self._compares_code and task.has_examples):
            has_several = run.request.attempts > 1 if run.request.attempts else run.request.self_check
            methods = strategy.repair_methods if run.is_repair else strategy.code_methods
            gives_way = bool(has_several) and run.profile.nudges and not is_guided(run)
            strategy = replace(strategy, methods=methods, most_attempts=len(methods), gives_way=gives_way)
        self._strategy = strategy
        keeps = strategy.keeps_variables and run.settings.keep_variables
        self._sessions = {1: replace(run, repairs=strategy.repairs, keeps_variables=keeps)}
        comparing = Comparing(run, self._sessions, strategy.tries_code and bool(task.language) and not self._is_checked)
        self._vote = Vote(comparing, run.comparer, "" if run.workspace.base else run.request.task)
        self._is_over = False
        self._failed: list[int] = []
        # What can't run code can't read the files, nor mend what a check rejects.
        needs_code = self._is_checked or self._compares_code or bool(run.workspace.files())
        self._methods = [each for each in strategy.methods if each.executes or not needs_code] or strategy.methods

    async def solve(self) -> Outcome:
        """If it is cut short, the run's `best` holds what there is."""
        try:
            while count := self._next_count():
                await self._make(count)
        finally:
            chosen, self._run.best = self._leader() or (1, self._nearest_miss())
            if agreement := self._run.best.agreement:
                self._run.best = replace(
                    self._run.best, agreement=agreement.model_copy(update={"failed": self._failed})
                )
            await self._run.interpreters.aclose(self._sessions[chosen].workspace)
        return self._run.best

    async def keep_winners_files(self) -> None:
        """They become the run's, and the others' go. A run that can still be resumed needs them all."""
        run, winner = self._run, self._leader()
        if winner and winner[0] > 1:
            theirs = self._sessions[winner[0]].workspace
            if lost := sorted(run.workspace.made().keys() - theirs.made().keys()):
                run.journal.warn(f"The first attempt was outvoted, so its files are not kept: {', '.join(lost[:20])}.")
            await run.store_variables(theirs)
            shutil.rmtree(run.workspace.variables.parts.folder, ignore_errors=True)
            run.workspace.take_over(theirs)
        if winner and len(self._sessions) > 1:
            shutil.rmtree(run.folder / ATTEMPTS, ignore_errors=True)

    def _leader(self) -> tuple[int, Outcome] | None:
        """If time ran out before the first attempt was counted, a later one may still have an answer."""
        answered = ((number, each.best) for number, each in self._sessions.items() if each.best.status == "answered")
        return self._vote.winner() or next(answered, None)

    def _nearest_miss(self) -> Outcome:
        """The code that passed the most examples or tests. Among equals, the earliest."""
        scored = [n for n, each in self._sessions.items() if each.best.score is not None and self._strategy.tries_code]
        number = max(scored, key=lambda number: self._sessions[number].best.score or 0, default=1)
        best, theirs = self._sessions[number].best, self._sessions[number].workspace
        if number > 1 and (tested := theirs.state.tested.get(best.tested or "")) is not None:
            best = replace(best, tested=f"{number}:{best.tested}")
            self._run.workspace.note_tested(best.tested or "", laid_over(theirs.base, tested))
        return best

    def _next_count(self) -> int:
        """How many attempts to make now, together."""
        made, asked = self._vote.attempts, self._run.request.attempts
        if made and (self._is_over or self._cannot_help()):
            return 0
        if asked:
            return min(1, asked - made) if self._is_checked else self._vote.needed(asked - made)
        has_room = made < self._strategy.most_attempts
        return int(not made or (self._wants_second_opinions() and has_room and not self._vote.is_settled))

    def _wants_second_opinions(self) -> bool:
        is_possible = (
            self._strategy.most_attempts > 1 and (self._has_tests or not self._is_checked) and not is_guided(self._run)
        )
        return bool(self._run.request.self_check) and is_possible

    def _cannot_help(self) -> bool:
        first, outcome = self._sessions[1], self._sessions[1].best
        if first.has_side_effects:
            return True
        if self._is_checked and any(each.best.status == "answered" for each in self._sessions.values()):
            return True
        is_code = self._compares_code or (outcome.answer and outcome.answer.kind == "code" and not self._is_checked)
        if is_code and self._strategy.tries_code and self._run.request.attempts:
            return False  # a few examples pass much code that is wrong, so it is put to the vote all the same
        passing = sum(each.best.evidence == "checked" for each in self._sessions.values())
        if self._has_few_examples and 0 < passing < _MOST_CANDIDATES:
            return False
        if any(each.best.evidence == "checked" or _only_ran(each.best) for each in self._sessions.values()):
            return True
        if outcome.status != "answered" or outcome.answer is None:
            return False
        if first.workspace.made() and not self._run.request.attempts:
            return True  # its files are part of its answer, and another's would replace them
        if outcome.backing and outcome.answer.is_comparable:
            return outcome.evidence == "computed" and self._is_the_task_itself(
                outcome.backing.source, outcome.backing.code
            )
        return outcome.answer.is_argument or not outcome.answer.is_comparable

    def _is_the_task_itself(self, expert: str, code: str) -> bool:
        """An exact expert was given the task's sum as it is written, with none of its numbers left out."""
        task = self._run.request.task
        digits = ["".join(filter(str.isdecimal, text)) for text in (code, task)]
        as_written = "".join(code.split()) in "".join(task.split()) and digits[0] == digits[1]
        return as_written and self._run.registry.find(expert).traits.exact

    async def _make(self, count: int) -> None:
        numbers = range(self._vote.attempts + 1, self._vote.attempts + count + 1)
        if self._vote.attempts == 1:
            self._announce(1)
        tasks = {number: asyncio.create_task(self._attempt(number)) for number in numbers}
        try:
            for number, task in tasks.items():  # in order, so that a resumed run counts them as it did
                if (outcome := await task) is None:
                    continue
                await self._vote.add(number, outcome)
                if number == 1 and self._cannot_help():
                    return
                if numbers[-1] > 1:
                    self._announce(number)
                if not self._next_count():
                    return  # those that are still running can't change it
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _attempt(self, number: int) -> Outcome | None:
        """None for a later one that a budget or an outage ended, which says nothing of the answer."""
        session, strategy = self._sessions[1], self._strategy
        try:
            if number > 1:
                session = self._sessions[number] = await self._later_session(number)
                strategy = replace(strategy, admits=lambda entry: entry.traits.pure and self._strategy.admits(entry))
            session.admits = strategy.admits
            has_files = bool(self._run.workspace.base)  # whose contents a failure or two may only be finding out
            if not self._is_checked and (number > 1 or (self._wants_second_opinions() and not has_files)):
                strategy = replace(strategy, most_failed_rounds=_MOST_FAILED_ROUNDS + has_files)
            session.best = await self._method(number).solve(session, strategy)
            with suppress(SandboxError):  # the answer stands, and the next step will say why
                await session.finish_files()
        except Waiting:
            raise
        except (StuckError, CutOffError) as error:
            session.best = replace(session.best, reason=str(error))
        except (StopRun, ContextOverflowError, ModelError, SandboxError, OSError) as error:
            has_answer = session.best.status == "answered"  # it was sent back for its numbers
            if number == 1 and not (has_answer or isinstance(error, StopRun | ContextOverflowError)):
                raise
            self._is_over = True
            if number > 1:  # failing to get a second opinion never costs the answer
                message = self._run.journal.redact(f"Attempt {number} failed. {error}")
                self._run.journal.for_attempt(number).emit(Notice(level="warning", message=message))
                self._failed.append(number)
                return None
            session.best = replace(session.best, reason=str(error))
        return session.best

    def _method(self, number: int) -> Method:
        return self._methods[(number - 1) % len(self._methods)]

    async def _later_session(self, number: int) -> Session:
        run = self._run
        folder = run.folder / ATTEMPTS / str(number)
        is_new, workspace = not folder.exists(), Workspace(folder / WORKSPACE, contents=run.workspace.contents)
        if is_new and (run.request.follows or run.workspace.state.aside or run.workspace.state.base):
            await asyncio.to_thread(copy_notes, run.folder / FIRST_NOTES, folder)
            await asyncio.to_thread(workspace.take_over, run.workspace, at_base=True)
        # A way that was tried before is sampled differently. A new one differs as it is.
        is_repeat = (
            self._compares_code or self._has_tests or self._method(number) in map(self._method, range(1, number))
        )
        request = run.request
        if is_repeat and "temperature" in run.settings.request:
            # Its sampling is out of our hands, and the same request would get the same reply.
            instructions = f"{request.instructions or ''}\n{prompt('afresh', number=number)}".strip()
            request = request.model_copy(update={"instructions": instructions})
        return replace(
            run,
            request=request,
            journal=run.journal.for_attempt(number),
            workspace=workspace,
            folder=folder,
            repairs=self._strategy.repairs,
            keeps_variables=self._sessions[1].keeps_variables,
            temperature=max(run.settings.temperature, _VARIED_TEMPERATURE) if is_repeat else None,
            seed=number if is_repeat else None,
            best=Outcome("exhausted"),
        )

    def _announce(self, number: int) -> None:
        outcome = self._sessions[number].best
        is_rambling = outcome.status != "answered" and outcome.evidence == "claimed"
        answer, evidence = (None, None) if is_rambling else (outcome.text, outcome.evidence)
        event = AttemptFinished(method=self._method(number).description, answer=answer, evidence=evidence)
        self._run.journal.for_attempt(number).emit(event)


def _only_ran(outcome: Outcome) -> bool:
    """Code with no examples to try it on."""
    return outcome.status == "answered" and outcome.backing is not None and outcome.backing.source == "trial"

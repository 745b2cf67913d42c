"""A conversation in the terminal. Each turn is a stored run that follows the one before."""

import asyncio
import glob
import os
import re
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from conductor.changes.diff import whole_diff
from conductor.checks.named import with_named_tests
from conductor.cli.delivery import Delivery
from conductor.cli.display import watch
from conductor.cli.keyboard import Keyboard
from conductor.engine import Engine
from conductor.engine.follow_up import CHECKS, continued
from conductor.errors import ConductorError, InputError
from conductor.inputs import read_text, require_writable
from conductor.records.journal import Listener, TextListener
from conductor.records.run import Request, Run
from conductor.records.stored import StoredRun
from conductor.terminal import approver_on, say, show
from experts.text import shorten
from sandbox.files.attachments import scanned
from sandbox.files.snapshot import Snapshot

_HELP = """\
/file PATH…   attach files or folders, from the next turn on
/check FILE   check each answer with that file's check(answer); /check off drops the check and any tests
/tests PATH…  judge each answer by these tests; /tests !CMD by a command; /tests off by none; /tests shows which
/diff         show the changes that are not applied yet
/apply        make those changes to your files
/undo         take back the last turn, and put your files back if it was applied
/new          start afresh
/exit         leave, as Ctrl-D does
Ctrl-C stops a turn, which is then left out of the conversation."""
_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.S)


class Chat:
    def __init__(
        self,
        engine: Engine,
        keyboard: Keyboard,
        follows: str | None,
        files: list[Path],
        out: Path | None,
        options: dict[str, Any],
    ) -> None:
        self._engine = engine
        self._keyboard = keyboard
        self._follows = follows
        self._files = files
        self._out = out
        self._options = options
        """For the next turn. Later ones inherit them."""
        self._applied: dict[str, Snapshot] = {}
        """The user's files before a run was applied, by its id."""
        self._turn: asyncio.Task[None] | None = None

    async def converse(self) -> None:
        self._begin()
        while (line := await self._keyboard.read("\n> ")) not in (None, "/exit", "/quit"):
            try:
                if command := _COMMAND.fullmatch(line):
                    await self._obey(command[1], command[2] or "")
                elif line:
                    await self._take_turn(line)
            except ConductorError as error:
                say(f"Error: {error}", "red")
        if self._follows:
            say(f"To go on from here: conductor chat {self._follows}", "dim")

    def _begin(self) -> None:
        engine = self._engine
        if not engine.settings.store:
            raise InputError("A chat keeps its turns as runs, but `store` is off. Set CONDUCTOR_STORE=true for it.")
        engine.model()
        engine.keeps_interpreters = True
        self._require_attachable(self._files)
        if self._follows:
            earlier = engine.store.summary(self._follows)
            self._follows = earlier.id
            say(f"> {earlier.task}\n{earlier.answer or '(no answer)'}\n", "dim")
        self._keyboard.open(engine.settings.home / "chat_history", engine.redact)
        self._keyboard.on_interrupt = self._interrupt
        if sys.stdin.isatty():
            engine.approver = approver_on(self._keyboard.read)
            loop = asyncio.get_running_loop()
            with suppress(NotImplementedError):  # Windows
                loop.remove_signal_handler(signal.SIGINT)
            signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(self._interrupt))
        say("Ask anything. /help lists the commands, and Ctrl-D leaves.", "dim")

    def _interrupt(self) -> None:
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def _take_turn(self, task: str) -> None:
        request = Request(task=task, follows=self._follows, files=self._files, out=self._out, **self._options)

        async def solve(on_event: Listener, on_text: TextListener | None) -> Run:
            run = await self._engine.solve(request, on_event, on_text)
            if run.stored:
                self._follows, self._files, self._options = run.id, [], {}
            return run

        self._turn = asyncio.create_task(watch(solve, as_json=False, quiet=False))
        try:
            with suppress(typer.Exit):  # no accepted answer, which has been shown
                await self._turn
        except asyncio.CancelledError:
            if (chat := asyncio.current_task()) and chat.cancelling():
                raise
            say("Stopped.", "yellow")
        finally:
            self._turn = None

    async def _obey(self, command: str, rest: str) -> None:
        match command:
            case "file" if rest:
                files = [*self._files, *_paths(rest)]
                self._require_attachable(files)
                self._files = files
                say(f"Attached: {shorten(', '.join(map(str, files)), 500)}", "dim")
            case "check" | "tests" if rest == "off":
                self._judge_by(check="" if self._follows else None)
            case "check" if rest:
                self._options["check"] = read_text(_paths(rest)[0], "The check")
            case "tests":
                self._name_tests(rest)
            case "diff" | "apply" | "undo" if not self._follows:
                say("There is no turn yet.", "yellow")
            case "diff":
                await self._show_diff()
            case "apply":
                await self._apply()
            case "undo":
                await self._undo()
            case "new":
                self._follows, self._files, self._options = None, [], {}
                say("This is a new conversation.", "dim")
            case _:
                say(_HELP)

    def _judge_by(self, **checks: Any) -> None:
        self._options = {name: value for name, value in self._options.items() if name not in CHECKS} | checks

    def _name_tests(self, text: str) -> None:
        if text.startswith("!"):
            self._judge_by(test_command=with_named_tests(Request(task="", test_command=text[1:])).test_command)
        elif text:
            named = [str(path) for path in _paths(text)]
            with_named_tests(Request(task="", test_ids=named))
            self._judge_by(test_ids=named)
        request = Request(task="", **self._options)
        request = continued(request, self._latest(), self._engine.settings) if self._follows else request
        names = [*map(str, request.test_ids or filter(None, [request.tests])), *filter(None, [request.test_command])]
        say(f"Tests: {', '.join(names) or 'none'}", "dim")

    def _latest(self) -> StoredRun:
        return self._engine.store.load(self._follows or "")

    async def _show_diff(self) -> None:
        async with await self._engine.reopen(self._latest()) as accepted:
            workspace = accepted.workspace
            diff = self._engine.redact(await whole_diff(workspace, workspace.originals, workspace.result))
        show(diff.rstrip("\n")) if diff else say("Nothing is waiting to be applied.", "dim")

    async def _apply(self) -> None:
        if (run := (stored := self._latest()).run) is None:
            raise InputError("Nothing was applied, as the last turn never ended.")
        async with await self._engine.reopen(stored) as accepted:
            before = accepted.workspace.originals
            await Delivery(self._engine, None, applies=True)(accepted, run)
            if accepted.workspace.originals != before:
                self._applied[run.id] = before

    async def _undo(self) -> None:
        stored = self._latest()
        if before := self._applied.get(stored.request.id):
            async with await self._engine.reopen(stored) as accepted:
                restored = await self._engine.revert(accepted, before)
            del self._applied[stored.request.id]
            say(f"Put back: {shorten(', '.join(map(os.path.relpath, restored)), 2000)}.", "green")
        # What that turn was given is given to the next.
        request, self._follows = stored.request, stored.request.follows
        known = self._latest().request.files if self._follows else []
        self._files = [*(file for file in request.files if file not in known), *self._files]
        given = request.model_dump(include={*CHECKS, "edit_tests", "setup"}) | {"check": request.check or ""}
        is_replaced = self._options.keys() & set(CHECKS)
        self._options = {
            name: each for name, each in given.items() if not (is_replaced and name in CHECKS)
        } | self._options
        if not self._follows and not self._options.get("check"):
            self._options.pop("check", None)
        say(f"Took back: {shorten(request.task, 200)}", "dim")

    def _require_attachable(self, files: list[Path]) -> None:
        require_writable(self._out)
        try:
            scanned(files, [self._engine.settings.home])
        except ValueError as error:
            raise InputError(str(error)) from None


def _paths(text: str) -> list[Path]:
    """One name with spaces, or several as a shell would read them, which is how a dropped file arrives."""
    try:
        words = [text] if Path(text).expanduser().exists() else shlex.split(text)
        named = [Path(word).expanduser() for word in words]
    except (ValueError, OSError, RuntimeError) as error:
        raise InputError(f"Those are not names of files: {error}.") from None
    matches = {path: [] if path.exists() else sorted(glob.glob(str(path))) for path in named}  # noqa: PTH207
    return [Path(found) for path in named for found in matches[path] or [str(path)]]

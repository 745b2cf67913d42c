"""A conversation in the terminal. Each turn is a stored run that follows the one before."""

import asyncio
import glob
import re
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path

import typer

from conductor.cli.display import watch
from conductor.cli.keyboard import Keyboard
from conductor.engine import Engine
from conductor.errors import ConductorError, InputError
from conductor.inputs import read_text, require_writable
from conductor.records.journal import Listener, TextListener
from conductor.records.run import Request, Run
from conductor.terminal import say
from experts.text import shorten
from sandbox.files.attachments import scanned

_HELP = """\
/file PATH…   attach files or folders, from the next turn on
/check FILE   check each answer with that file's check(answer); /check off drops the check and any tests
/new          start afresh
/exit         leave, as Ctrl-D does
Ctrl-C stops a turn, which is then left out of the conversation."""
_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.S)


class Chat:
    def __init__(
        self, engine: Engine, keyboard: Keyboard, follows: str | None, files: list[Path], out: Path | None
    ) -> None:
        self._engine = engine
        self._keyboard = keyboard
        self._follows = follows
        self._files = files
        self._out = out
        self._check: str | None = None
        self._turn: asyncio.Task[None] | None = None

    async def converse(self) -> None:
        self._begin()
        while (line := await self._keyboard.read("\n> ")) not in (None, "/exit", "/quit"):
            try:
                if command := _COMMAND.fullmatch(line):
                    self._obey(command[1], command[2] or "")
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
            loop = asyncio.get_running_loop()
            with suppress(NotImplementedError):  # Windows
                loop.remove_signal_handler(signal.SIGINT)
            signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(self._interrupt))
        say("Ask anything. /help lists the commands, and Ctrl-D leaves.", "dim")

    def _interrupt(self) -> None:
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def _take_turn(self, task: str) -> None:
        request = Request(task=task, follows=self._follows, files=self._files, check=self._check, out=self._out)

        async def solve(on_event: Listener, on_text: TextListener | None) -> Run:
            run = await self._engine.solve(request, on_event, on_text)
            if run.stored:
                self._follows, self._files, self._check = run.id, [], None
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

    def _obey(self, command: str, rest: str) -> None:
        match command:
            case "file" if rest:
                files = [*self._files, *_paths(rest)]
                self._require_attachable(files)
                self._files = files
                say(f"Attached: {shorten(', '.join(map(str, files)), 500)}", "dim")
            case "check" if rest == "off":
                self._check = "" if self._follows else None
            case "check" if rest:
                self._check = read_text(_paths(rest)[0], "The check")
            case "new":
                self._follows, self._files, self._check = None, [], None
                say("This is a new conversation.", "dim")
            case _:
                say(_HELP)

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

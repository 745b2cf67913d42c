"""What the user types in a chat: each turn, and the answer to any question of the model's."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer, NestedCompleter, PathCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.output import create_output

from conductor.terminal import end_line, progress_console
from experts import Context, ExpertError
from experts.threads import in_daemon_thread

_PLAIN = ("/diff", "/apply", "/undo", "/new", "/help")
_A_DAY = 24 * 3600


class Keyboard:
    """With line editing at a terminal. Piped input is read a line at a time."""

    def __init__(self) -> None:
        self.on_interrupt: Callable[[], object] = lambda: None
        self._editor: PromptSession[str] | None = None
        # A thread that is left waiting on sys.stdin itself would crash Python's exit.
        self._piped = os.fdopen(os.dup(0), encoding="utf-8-sig", errors="surrogateescape")

    def open(self, history: Path, redact: Callable[[str], str]) -> None:
        if sys.stdin.isatty():
            history.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            history.touch(mode=0o600)
            paths: Completer = PathCompleter(expanduser=True)
            self._editor = PromptSession(
                history=_History(history, redact),
                completer=NestedCompleter(dict.fromkeys(("/file", "/check", "/tests"), paths) | dict.fromkeys(_PLAIN)),
                complete_while_typing=False,
                output=create_output(sys.stderr),
                interrupt_exception=_InterruptedError,
            )

    async def read(self, prompt: str) -> str | None:
        """None at the end of input, and nothing after Ctrl-C."""
        end_line()
        if not self._editor:
            line = await in_daemon_thread(self._piped.readline)
            return line.strip() if line else None
        progress_console().show_cursor()
        try:
            return (await self._editor.prompt_async(prompt, handle_sigint=False)).strip()
        except EOFError:
            return None
        except _InterruptedError:
            self.on_interrupt()
            return ""


class User:
    """Lets the model ask a question in the middle of its work."""

    name = "User"
    description = "The person who gave the task. Ask a short question if something that you need is missing or unclear."
    ordered = True
    timeout = _A_DAY

    def __init__(self, keyboard: Keyboard) -> None:
        self._keyboard = keyboard

    async def consult(self, instruction: str, context: Context) -> str:
        if not (reply := await self._keyboard.read("Your reply: ")):
            raise ExpertError("The user gave no reply. Go on with your best assumption, and say what it is.")
        return reply


class _InterruptedError(Exception):
    """KeyboardInterrupt would end the event loop."""


class _History(FileHistory):
    def __init__(self, path: Path, redact: Callable[[str], str]) -> None:
        super().__init__(path)
        self._redact = redact

    def store_string(self, string: str) -> None:
        super().store_string(self._redact(string))

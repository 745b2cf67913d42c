"""Carries out memory commands. It calls no model."""

from experts.memory.commands import Command, read_commands
from experts.memory.notes import MOST_QUERY_CHARACTERS, Note, Notebook, Notes
from experts.memory.store import FileNotebook
from experts.protocol import Context, Output
from experts.text import shorten
from experts.threads import in_daemon_thread

_MOST_LISTED = 50


class Memory:
    name = "Memory"
    description = (
        "Keeps notes. One command a line: `store KEY = VALUE`, `recall KEY`, `search WORDS`, `list` or `forget KEY`."
    )
    ordered = built_in = True

    async def consult(self, instruction: str, context: Context) -> Output:
        if context.namespace:  # where several machines share the notes, the context knows the way to them
            notebook = getattr(context, "shared_notebook", None) or FileNotebook(context.home)
        else:
            notebook = FileNotebook(context.run_folder)
        return await in_daemon_thread(_consult, instruction, notebook, context.namespace or "")


def _consult(instruction: str, notebook: Notebook, namespace: str) -> Output:
    commands = read_commands(instruction)
    writes = any(command.action in {"store", "forget"} for command in commands)
    outputs = notebook.use(namespace, lambda notes: [_carry_out(command, notes) for command in commands], writes)
    if len(outputs) == 1:
        return outputs[0]
    return Output("\n".join(output.text for output in outputs), ok=all(output.ok for output in outputs))


def _carry_out(command: Command, notes: Notes) -> Output:
    subject = command.subject
    match command.action:
        case "store":
            key = subject or notes.unused_key()
            verb = "Replaced" if notes.store(key, command.value) else "Stored"
            lines = command.value.count("\n") + 1
            return Output(f'{verb} "{key}" ({lines} lines).' if lines > 1 else f'{verb} "{key}".')
        case "recall":
            note = notes.recall(subject) or notes.recall(subject.removeprefix("the "))
            return Output(f"{note.key} = {note.value}", value=note.value) if note else _missing(subject, notes)
        case "forget":
            return Output(f'Forgot "{subject}".') if notes.forget(subject) else _missing(subject, notes)
        case "search":
            return Output(_listing(notes.search(subject), 600) or f'No note matches "{subject}".')
        case "list":
            listing = _listing(notes.newest(_MOST_LISTED)[::-1], 100) or "There are no notes."
            older = len(notes) - _MOST_LISTED
            return Output(f"{listing}\n[{older:,} older notes left out: search finds them]" if older > 0 else listing)


def _missing(key: str, notes: Notes) -> Output:
    closest = _listing(notes.search(key[:MOST_QUERY_CHARACTERS], 3), 600)
    return Output(f'No note has the key "{key[:200]}".' + (f" The closest:\n{closest}" if closest else ""), ok=False)


def _listing(notes: list[Note], width: int) -> str:
    return "\n".join(f"- {note.key} = {shorten(note.value, width)}".replace("\n", "\n  ") for note in notes)

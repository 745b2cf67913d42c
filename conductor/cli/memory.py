"""`conductor memory`: the notes in lasting namespaces."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from conductor import flags

if TYPE_CHECKING:
    from experts.memory.notes import Note, Notebook, Notes

app = typer.Typer(help="List, export and delete the notes in lasting namespaces.")

_Namespace = Annotated[str | None, typer.Argument(help="A namespace; all of them if left out.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_notes()


@app.command("list")
def list_notes(namespace: _Namespace = None, as_json: flags.Json = False) -> None:
    """List the namespaces, or the notes in one."""
    with _notebook(namespace) as (notebook, names):
        if namespace is not None and as_json:
            print(json.dumps([note._asdict() for note in notebook.use(namespace, _all, write=False)]))
        elif namespace is not None:
            for note in notebook.use(namespace, _all, write=False):
                print(f"{note.stored_at}  {_one_line(note.key, 200)} = {_one_line(note.value, 80)}")
        elif as_json:
            print(json.dumps([{"namespace": name, "notes": notebook.use(name, len, write=False)} for name in names]))
        elif names:
            for name in names:
                print(f"{_one_line(name, 200)}  {_count(notebook.use(name, len, write=False))}")
        else:
            typer.echo("There are no lasting notes. A run keeps them when it is given --namespace NAME.", err=True)


@app.command()
def export(namespace: _Namespace = None) -> None:
    """Print whole notes as JSON Lines, the oldest first."""
    with _notebook(namespace) as (notebook, names):
        for name in names:
            for note in notebook.use(name, _all, write=False):
                print(json.dumps({"namespace": name, **note._asdict()}))


@app.command()
def delete(
    namespace: Annotated[str, typer.Argument(help="The namespace.")],
    key: Annotated[str | None, typer.Argument(help="The note's key.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete every note in the namespace.")] = False,
) -> None:
    """Delete one note, or a whole namespace."""
    from conductor.errors import InputError

    if everything == (key is not None):
        raise InputError("Name one note's key, or pass --all to delete the whole namespace.")
    with _notebook(namespace) as (notebook, _):
        count = notebook.use(namespace, lambda notes: notes.forget_all() if key is None else notes.forget(key), True)
    if not count:
        raise InputError(f"The namespace {namespace!r} has no note with the key {key!r}.")
    typer.echo(f"Deleted {_count(count)}.", err=True)


@contextmanager
def _notebook(only: str | None) -> Iterator[tuple[Notebook, list[str]]]:
    """With its namespaces, or `only` that one."""
    from conductor.errors import ConductorError, InputError
    from conductor.settings import load_settings
    from experts import ExpertError
    from experts.memory.store import FileNotebook

    settings = load_settings()
    try:
        with ExitStack() as stack:
            shared = stack.enter_context(closing(settings.open_store())).notebook("") if settings.database_url else None
            names = (notebook := shared or FileNotebook(settings.home)).namespaces()
            if only is not None and only not in names:
                known = ", ".join(map(repr, names)) or "none"
                raise InputError(f"There is no namespace {only!r}. Those with notes: {known}.")
            yield notebook, names if only is None else [only]
    except ExpertError as error:
        raise ConductorError(str(error)) from error


def _all(notes: Notes) -> list[Note]:
    return list(notes)


def _one_line(text: str, width: int) -> str:
    """Models wrote this text, so it gets no say over the terminal."""
    shown = "".join(character if character.isprintable() else repr(character)[1:-1] for character in text[:width])
    return shown + "…" if len(text) > width else shown


def _count(notes: int) -> str:
    return "1 note" if notes == 1 else f"{notes:,} notes"

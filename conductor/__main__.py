"""The `conductor` command: gathers each front end's commands, and turns failures into exit statuses."""

import logging
import sys
from contextlib import suppress

import typer

from conductor.clashes import refuse_clashes
from conductor.errors import ConductorError
from conductor.terminal import say
from conductor.trust.question import asker


def build_app() -> typer.Typer:
    from conductor.cli import chat, doctor, experts, image, memory, runs, solve, trust
    from conductor.evals import commands as evals
    from conductor.server import commands as server

    app = typer.Typer(
        help="Have a language model solve code and maths tasks by really executing things.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # importing rich would double the time that --help takes
    )
    app.callback()(_global_options)
    free_text = {"ignore_unknown_options": True}  # "-1 + 2" is no flag
    app.command("solve", context_settings=free_text)(solve.solve)
    app.command("chat")(chat.chat)
    app.command("expert", context_settings=free_text)(experts.consult)
    app.command("exec")(experts.execute)
    app.command("batch")(evals.batch)
    app.command("grade")(evals.grade)
    app.command("report")(evals.report)
    app.command("experts")(experts.list_experts)
    app.command("serve")(server.serve)
    app.command("worker")(server.worker)
    app.command("mcp")(server.mcp)
    app.command("doctor")(doctor.doctor)
    app.command("image")(image.image)
    app.command("trust")(trust.trust)
    app.add_typer(runs.app, name="runs")
    app.add_typer(memory.app, name="memory")
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    try:
        refuse_clashes()
        build_app()(prog_name="conductor")
    except ConductorError as error:
        say(f"Error: {error}", "red")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {error}", "red")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"metaconductor {version('metaconductor')}")
        raise typer.Exit


def _global_options(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    from conductor.cli.trust import ask_at_the_terminal

    if context.invoked_subcommand not in ("serve", "worker", "mcp"):  # a server may have a terminal that nobody watches
        before = asker.set(ask_at_the_terminal)
        context.call_on_close(lambda: asker.reset(before))


if __name__ == "__main__":
    main()

"""`conductor expert`, `exec` and `experts`: the parts, used with no conductor."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from conductor import flags
from conductor.cli.arguments import More, attached, text_argument
from conductor.terminal import say, show, with_engine


def consult(
    name: Annotated[str, Argument(help="A registered expert, or any other name for a persona.")],
    text: Annotated[
        str, Argument(help="The instruction or the arguments as JSON, or - to read it from standard input.")
    ],
    more: More = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    files: flags.Files = None,
    out: flags.Out = None,
    namespace: flags.Namespace = None,
    approve: flags.Approve = None,
    as_json: flags.Json = False,
) -> None:
    """Consult one expert, and print its tmid block."""
    instruction, paths = text_argument(text, "The instruction"), attached(files, more)
    reply = with_engine(
        lambda engine: engine.consult(name, instruction, files=paths, out=out),
        model=model,
        base_url=base_url,
        sandbox=sandbox,
        namespace=namespace,
        approve=approve,
    )
    show(reply.model_dump_json(indent=2) if as_json else reply.tmid)
    if reply.files and not as_json:
        say(f"{f'Written to {out}' if out else 'Not kept, without --out'}: {', '.join(reply.files)}", "dim")
    raise Exit(0 if reply.ok else 1)


def execute(
    program: Annotated[str, Argument(metavar="FILE", help="A source file, or - to read it from standard input.")],
    more: More = None,
    sandbox: flags.Sandbox = None,
    language: Annotated[str | None, Option(metavar="NAME", help="Such as cpp. By default the suffix says.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="The time limit; 30 unless set.")] = None,
    memory: Annotated[int | None, Option(metavar="MIB", help="The memory limit; 1024 unless set.")] = None,
    stdin: Annotated[Path | None, Option(metavar="FILE", help="The program's standard input, or - for ours.")] = None,
    files: flags.Files = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Run a program in the sandbox."""
    from conductor.engine.programs import language_of, read_input
    from conductor.inputs import read_text

    given = read_input(stdin, program) if stdin else b""
    code, paths = read_text(program if program == "-" else Path(program), "The code"), attached(files, more)
    limits = {name: value for name, value in (("timeout", timeout), ("memory_mib", memory)) if value is not None}
    execution = with_engine(
        lambda engine: engine.execute(
            code, files=paths, out=out, stdin=given, language=language or language_of(program)
        ),
        sandbox=sandbox,
        limits=limits,
    )
    if as_json:
        show(execution.model_dump_json(indent=2))
    else:
        show(execution.stdout, end="")
        if execution.stderr:
            say(execution.stderr.rstrip("\n"))
        if execution.status in ("timeout", "memory"):
            say(f"The program was stopped at its limit. Raise it with --{execution.status}.", "yellow")
        if execution.saved:
            say(f"Written: {', '.join(execution.saved.values())}", "dim")
        elif execution.files:
            say(f"Not kept, without --out: {', '.join(execution.files)}", "dim")
    raise Exit(0 if execution.status == "ok" else 1)


def list_experts(as_json: flags.Json = False) -> None:
    """List the registered experts."""
    entries = with_engine(lambda engine: engine.experts())
    if as_json:
        rows = [
            {
                "name": each.name,
                "description": each.description,
                "available": not each.problem,
                "problem": each.problem,
                "parameters": each.parameters,
            }
            for each in entries
        ]
        show(json.dumps(rows, indent=2))
        return
    for entry in entries:
        show(f"{entry.name}\n    {f'Unavailable: {entry.problem}' if entry.problem else entry.description}")
    say("Any other name is a persona, played by the model.", "dim")

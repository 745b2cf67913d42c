"""`conductor solve`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conductor import flags
from conductor.cli.arguments import More, attached, text_argument
from conductor.terminal import with_engine


def solve(
    task: Annotated[str, Argument(help="The task, or - to read it from standard input.")],
    more: More = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    strategy: flags.Strategy = None,
    sandbox: flags.Sandbox = None,
    files: flags.Files = None,
    out: flags.Out = None,
    check: Annotated[Path | None, Option(help="A Python file whose check(answer) must return True.")] = None,
    tests: flags.Tests = None,
    test_command: flags.TestCommand = None,
    edit_tests: flags.EditTests = None,
    setup: flags.SetUp = None,
    diff: Annotated[Path | None, Option(metavar="FILE", help="Write the changes to the attached files here.")] = None,
    apply: Annotated[bool, Option("--apply", help="If the run succeeds, make its changes to your files.")] = False,
    no_check: Annotated[bool, Option("--no-check", help="With --follow-up, drop the earlier check and tests.")] = False,
    self_check: flags.SelfCheck = None,
    attempts: flags.Attempts = None,
    dialect: flags.Dialect = None,
    instructions: flags.Instructions = None,
    follow_up: Annotated[str | None, Option(metavar="RUN", help="Ask about an earlier run.")] = None,
    namespace: flags.Namespace = None,
    approve: flags.Approve = None,
    max_rounds: flags.MaxRounds = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    max_seconds: flags.MaxSeconds = None,
    store: flags.Store = None,
    quiet: Annotated[bool, Option("--quiet", help="Don't show the rounds.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Solve a task."""
    from conductor.cli.delivery import Delivery
    from conductor.cli.display import watch
    from conductor.engine import Engine
    from conductor.inputs import read_text
    from conductor.records.run import Request

    request = Request(
        task=text_argument(task, "The task"),
        files=attached(files, more),
        out=out,
        check=read_text(check, "The check") if check else "" if no_check and follow_up else None,
        test_ids=tests or [],
        test_command=test_command,
        edit_tests=edit_tests,
        setup=setup,
        follows=follow_up,
    )

    async def work(engine: Engine) -> None:
        deliver = Delivery(engine, diff, apply)
        async with await engine.accept(request) as accepted:
            await watch(partial(engine.run, accepted), as_json, quiet, partial(deliver, accepted))

    with_engine(
        work,
        model=model,
        base_url=base_url,
        strategy=strategy,
        sandbox=sandbox,
        self_check=self_check,
        attempts=attempts,
        dialect=dialect,
        instructions=instructions,
        namespace=namespace,
        approve=approve,
        max_rounds=max_rounds,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        store=store,
    )

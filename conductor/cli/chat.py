"""`conductor chat`."""

from typing import Annotated

from typer import Argument

from conductor import flags
from conductor.terminal import with_engine


def chat(
    run_id: Annotated[str | None, Argument(metavar="[RUN]", help="Pick up a stored run, such as `last`.")] = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    strategy: flags.Strategy = None,
    sandbox: flags.Sandbox = None,
    files: flags.Files = None,
    out: flags.Out = None,
    tests: flags.Tests = None,
    test_command: flags.TestCommand = None,
    edit_tests: flags.EditTests = None,
    setup: flags.SetUp = None,
    self_check: flags.SelfCheck = None,
    attempts: flags.Attempts = None,
    dialect: flags.Dialect = None,
    instructions: flags.Instructions = None,
    namespace: flags.Namespace = None,
    approve: flags.Approve = None,
    max_rounds: flags.MaxRounds = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    max_seconds: flags.MaxSeconds = None,
) -> None:
    """Hold a conversation, in which each turn builds on the earlier ones."""
    from conductor.cli.chat_session import Chat
    from conductor.cli.keyboard import Keyboard, User

    keyboard = Keyboard()
    options = {"test_ids": tests or [], "test_command": test_command, "edit_tests": edit_tests, "setup": setup}
    with_engine(
        lambda engine: Chat(engine, keyboard, run_id, files or [], out, options).converse(),
        experts=[User(keyboard)],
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
    )

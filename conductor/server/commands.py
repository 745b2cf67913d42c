"""`conductor serve`, `conductor worker` and `conductor mcp`."""

from typing import Annotated

from typer import Option

from conductor import flags


def serve(
    host: Annotated[str | None, Option(help="127.0.0.1 unless set. An address on the network needs API keys.")] = None,
    port: Annotated[int | None, Option(help="8000 unless set; 0 takes a free one.")] = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    strategy: flags.Strategy = None,
    self_check: flags.SelfCheck = None,
    attempts: flags.Attempts = None,
    dialect: flags.Dialect = None,
    instructions: flags.Instructions = None,
    max_rounds: flags.MaxRounds = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    max_seconds: flags.MaxSeconds = None,
    store: flags.Store = None,
    work: Annotated[
        bool | None, Option("--work/--no-work", help="With PostgreSQL, also take runs from the queue.")
    ] = None,
) -> None:
    """Serve chat clients, the API, the web page and MCP."""
    from conductor.errors import needs_extra
    from conductor.server.config import service_settings
    from conductor.settings import load_settings
    from conductor.terminal import run_async

    settings = load_settings(
        model=model,
        base_url=base_url,
        sandbox=sandbox,
        strategy=strategy,
        self_check=self_check,
        attempts=attempts,
        dialect=dialect,
        instructions=instructions,
        max_rounds=max_rounds,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        store=store,
    )
    config = service_settings(settings, host=host, port=port, work=work)
    with needs_extra("serve"):
        from conductor.server.serving import serve_http
    run_async(serve_http(settings, config))


def worker(
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    max_runs: Annotated[int | None, Option(help="How many it works on at once; 256 unless set.")] = None,
) -> None:
    """Carry out the runs that servers have queued in PostgreSQL."""
    from conductor.errors import needs_extra
    from conductor.server.config import service_settings
    from conductor.settings import load_settings
    from conductor.terminal import run_async

    settings = load_settings(model=model, base_url=base_url, sandbox=sandbox)
    config = service_settings(settings, max_runs=max_runs, work=True)
    with needs_extra("serve"):
        from conductor.server.serving import work
    run_async(work(settings, config))


def mcp(
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    strategy: flags.Strategy = None,
    attempts: flags.Attempts = None,
    dialect: flags.Dialect = None,
    instructions: flags.Instructions = None,
    max_rounds: flags.MaxRounds = None,
    namespace: flags.Namespace = None,
) -> None:
    """Give an agent `solve` and each expert, as MCP tools over stdio."""
    from conductor.errors import needs_extra
    from conductor.server.config import service_settings
    from conductor.settings import load_settings
    from conductor.terminal import run_async

    settings = load_settings(
        model=model,
        base_url=base_url,
        sandbox=sandbox,
        strategy=strategy,
        attempts=attempts,
        dialect=dialect,
        instructions=instructions,
        max_rounds=max_rounds,
        namespace=namespace,
    )
    with needs_extra("serve"):
        from conductor.server.serving import serve_stdio
    run_async(serve_stdio(settings, service_settings(settings)))

"""Turns the arguments of `conductor batch` into a running batch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from conductor.engine import Engine
from conductor.errors import InputError, needs_extra
from conductor.evals.batch import Batch, Plan
from conductor.evals.columns import TASK_ROLES, Columns
from conductor.evals.graders import AUTO
from conductor.evals.ledger import open_ledger
from conductor.evals.marking import Marker
from conductor.evals.outputs import require_apart
from conductor.evals.preflight import check_gradable
from conductor.evals.results import variant_of
from conductor.evals.sampling import sampling_of
from conductor.evals.solver import Solver, Solves
from conductor.evals.suites import load_suite, with_rules
from conductor.evals.tasks import open_tasks, suite_tasks, without_secrets
from conductor.inputs import read_text
from conductor.records.run import Strategy
from conductor.terminal import say
from experts.models.spec import DEFAULT_MODEL

_STRATEGIES: dict[str, list[Strategy]] = {name: [name] for name in get_args(Strategy)} | {"all": [*get_args(Strategy)]}


@dataclass(frozen=True)
class Order:
    source: str
    out: Path | None
    strategies: list[Strategy]
    grader: str | None
    concurrency: int
    limit: int | None
    scheduler: str | None
    columns: list[str]
    check: Path | None
    wait: float
    repeats: int = 1


def split_arguments(words: Sequence[str], flagged: Sequence[str]) -> tuple[str, list[Strategy]]:
    """The file and the strategies, which may follow one flag: `--strategy a b` or `--strategy a,b`."""
    source = next((word for word in words if word not in _STRATEGIES), words[0])
    others = list(words)
    others.remove(source)
    if others and not flagged:
        raise InputError(f"{others[0]!r} is one argument too many. A batch takes one file.")
    names = [name for word in (*flagged, *others) for name in word.replace(",", " ").split()]
    for name in names:
        if name not in _STRATEGIES:
            raise InputError(f"There is no strategy named {name!r}. Choose from: {', '.join(_STRATEGIES)}.")
    return source, list(dict.fromkeys(strategy for name in names for strategy in _STRATEGIES[name]))


def models_in_turn(named: Sequence[str], source: str) -> Iterator[str | None]:
    """Each has a batch of its own, so only one is loaded at a time. None is the model of the settings."""
    models = list(dict.fromkeys(named))
    if len(models) > 1 and (source == "-" or Path(source).is_fifo()):
        raise InputError("Each --model reads the tasks anew, and a pipe can be read only once. Save them to a file.")
    for number, model in enumerate(models or [None], 1):
        if len(models) > 1:
            say(f"Model {number} of {len(models)}: {model}")
        yield model


async def run_batch(order: Order, engine: Engine) -> Counter[str]:
    settings = engine.settings
    out = order.out or _default_out(order.source)
    require_apart(out, [order.source, *filter(None, [order.check])])
    async with AsyncExitStack() as stack:
        marker = await stack.enter_async_context(aclosing(Marker(engine.sandbox, engine.judge)))
        suite = load_suite(order.source, settings.home / "cache")
        grader = order.grader or (suite.grader if suite else AUTO)
        marker.require(grader)
        if suite and order.columns:
            raise InputError(f"--column is for a file, and {order.source} is a suite.")
        if suite:
            tasks = suite_tasks(suite.rows, suite.folder)
        else:
            tasks = stack.enter_context(open_tasks(order.source, Columns(TASK_ROLES, order.columns), say))
        plan = Plan(
            without_secrets(tasks, engine.secrets),
            prompt=suite.task if suite else partial(with_rules, grader),
            strategies=order.strategies or [settings.strategy],
            model=settings.model or DEFAULT_MODEL,
            grader=grader,
            check=read_text(order.check, "The check") if order.check else None,
            limit=order.limit,
            variant=variant_of(settings),
            sampling=sampling_of(settings),
            repeats=order.repeats,
        )
        await check_gradable(plan, None if order.scheduler else engine.sandbox)
        solver: Solves = Solver(engine, marker, order.wait, say)
        if order.scheduler:
            with needs_extra("cluster"):
                from conductor.evals.cluster import Cluster
            cluster = Cluster(order.scheduler, settings, order.concurrency, order.wait)
            solver = await stack.enter_async_context(aclosing(cluster))
        with open_ledger(out) as ledger:
            return await Batch(plan, ledger, solver, marker).run(order.concurrency)


def _default_out(source: str) -> Path:
    name = Path(source.removesuffix(".gz")).stem if source != "-" else "tasks"
    return Path(name.replace(":", "-") + ".results.jsonl")

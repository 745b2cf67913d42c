"""Real accuracy of a model with the default strategy and with the baselines, on the same rows.

Replies are kept in FOLDER by request, so the same command resumes. A request that two contenders share is made once,
and each is charged for it. Use one folder for one model on one server.
"""

import argparse
import asyncio
import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.accuracy_rows import PARTS, rows
from benchmarks.reply_cache import CachedModel
from conductor.engine import Engine
from conductor.evals.graders import Grader
from conductor.evals.report.intervals import mcnemar, paired_difference, proportion
from conductor.records.run import Request
from conductor.settings import load_settings

_BASELINES = ("cot", "python", "standard")


async def measure(arguments):
    """A contender is a strategy, or STRATEGY:ATTEMPTS. Each row's result and events go to a file of the contender's."""
    request = {"max_tokens": arguments.reply_tokens} if arguments.reply_tokens else {}
    flags = {"model": arguments.model, "base_url": arguments.base_url, "dialect": arguments.dialect}
    settings = load_settings(**flags, request=request, store=False, model_timeout=7200)
    model = CachedModel(settings.model_spec().open(print), arguments.folder / "replies")
    chosen = {
        row: part
        for part in arguments.part
        for source in arguments.only
        for row in [row for row in rows(part) if row.id.startswith(source)][: arguments.limit]
    }
    room = asyncio.Semaphore(arguments.concurrency)
    async with Engine(settings, model=model) as engine:
        graders = {name: Grader(name, engine.sandbox) for name in {row.grader for row in chosen}}

        async def solve(contender, row):
            strategy, _, attempts = contender.partition(":")
            events = []
            async with room:
                given = {"files": row.files, "test_ids": row.tests, "attempts": attempts or None}
                run = await engine.solve(Request(task=row.task, strategy=strategy, **given), events.append)
            if row.tests:
                verdict = "correct" if run.evidence == "checked" else "wrong"
            else:
                verdict = (
                    await graders[row.grader].grade(input=row.task, target=row.target, output=run.answer or "")
                ).verdict
            result = {"id": row.id, "group": row.group, "target": row.target, "verdict": verdict}
            result |= {"run": run.model_dump(mode="json"), "events": [each.model_dump(mode="json") for each in events]}
            path = arguments.folder / chosen[row] / contender / f"{row.id.replace('/', '-')}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(result))

        jobs = [solve(contender, row) for contender in arguments.contenders for row in chosen]
        for failure in filter(None, await asyncio.gather(*jobs, return_exceptions=True)):
            print(f"A row failed, and is left out until it is run again: {failure!r}", file=sys.stderr)
        for part in (*graders.values(), model):
            await part.aclose()


def summarise(folder):
    contenders = {
        each.name: {path.stem: json.loads(path.read_text()) for path in each.iterdir()}
        for each in sorted(folder.iterdir())
    }
    for name, results in contenders.items():
        print(f"\n{name}")
        for group in ("All", *sorted({result["group"] for result in results.values()})):
            part = {key: result for key, result in results.items() if group in ("All", result["group"])}
            print(f"  {group:12} {_share(part.values())}, {_written(part.values()):.0f} tokens written a task")
            for baseline in (other for other in contenders if other != name and other.startswith(_BASELINES)):
                if pairs := [(part[key], other) for key, other in contenders[baseline].items() if key in part]:
                    print(f"  {'':12}   against {baseline}: {_gain(pairs)}")
        runs = [result["run"] for result in results.values()]
        print("  status  ", dict(Counter(run["status"] for run in runs)))
        print(
            "  right, but not given as an answer",
            sum(each["verdict"] == "correct" and not _is_right(each) for each in results.values()),
        )
        print("  cut off ", sum(any(event.get("cut_off") for event in each["events"]) for each in results.values()))
        for kind in (_evidence, _agreement):
            for value in sorted(set(map(kind, results.values()))):
                print(f"  {value:12} {_share([result for result in results.values() if kind(result) == value])}")


def _is_right(result):
    return result["verdict"] == "correct" and result["run"]["ok"]


def _evidence(result):
    return result["run"]["evidence"] or "no answer"


def _agreement(result):
    agreement = result["run"]["agreement"] or {"agreeing": 1, "attempts": 1}
    return f"{agreement['agreeing']} of {agreement['attempts']}"


def _written(results):
    return sum(result["run"]["usage"]["completion_tokens"] for result in results) / len(results)


def _share(results):
    right = sum(map(_is_right, results))
    value, low, high = proportion(right, len(results))
    return f"{right} of {len(results)} right, {value:.1%} ({low:.0%} to {high:.0%})"


def _gain(pairs):
    gained = sum(_is_right(ours) and not _is_right(theirs) for ours, theirs in pairs)
    lost = sum(_is_right(theirs) and not _is_right(ours) for ours, theirs in pairs)
    value, low, high = (100 * end for end in paired_difference(gained, lost, len(pairs)))
    ours, theirs = zip(*pairs, strict=True)
    return (
        f"{value:+.1f} points ({low:+.0f} to {high:+.0f}) on {len(pairs)} rows, {gained} gained and {lost} lost, "
        f"p = {mcnemar(gained, lost):.3f}, {_written(ours) / _written(theirs):.2f} times the tokens"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("contenders", nargs="*", help="such as cot, conductor and conductor:5. With none, only report")
    parser.add_argument("--part", choices=PARTS, nargs="+", default=["report"])
    parser.add_argument("--only", nargs="+", default=[""], help="sources, such as gsm8k and math500")
    parser.add_argument("--limit", type=int, help="rows of each of those sources")
    parser.add_argument("--model", default="local:small")
    parser.add_argument("--base-url")
    parser.add_argument("--dialect")
    parser.add_argument("--reply-tokens", type=int, help="cut every reply off here, with no second try")
    parser.add_argument("--concurrency", type=int, default=4)
    arguments = parser.parse_args()
    if arguments.contenders:
        asyncio.run(measure(arguments))
    for part in arguments.part:
        summarise(arguments.folder / part)

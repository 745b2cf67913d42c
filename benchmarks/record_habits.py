"""Records a real model's conversations on the tasks in tests/conductor/dialects/habits.json, which the tests replay.

Only the replies are written. Read them, and set each task's `expected` to what the product should make of them.
"""

import argparse
import asyncio
import json
from dataclasses import asdict
from pathlib import Path

from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import load_settings

FILE = Path(__file__).parents[1] / "tests/conductor/dialects/habits.json"


async def record(engine, habits, case):
    events = []
    run = await engine.solve(Request(task=case["task"], **case.get("options", {})), events.append)
    case["replies"] = [
        {"text": event.text, "tool_calls": list(map(asdict, event.tool_calls)), "looped": event.looped}
        for event in events
        if event.type == "model_called"
    ]
    FILE.write_text(json.dumps(habits, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    print(f"{case['task']}\n  {run.status}, {run.evidence}, {run.agreement}: {run.answer!r}", flush=True)


async def main(arguments):
    habits = json.loads(FILE.read_text(encoding="utf-8"))
    settings = load_settings(model=arguments.model, base_url=arguments.base_url, store=False, model_timeout=3600)
    async with Engine(settings) as engine:
        await asyncio.gather(*(record(engine, habits, case) for case in habits["cases"] if "replies" not in case))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local:small")
    parser.add_argument("--base-url")
    asyncio.run(main(parser.parse_args()))

"""Puts the paper's published Game of 24 and checkmate answers through the real gate, with the checks in examples/.

A scripted conductor gives each recorded answer as its own. The graders say which are right.
"""

import argparse
import asyncio
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks import paper
from conductor.dialects.prompts import LAST_ROUND_NOTICE
from conductor.engine import Engine
from conductor.evals.graders import Grader, extract_answer
from conductor.evals.suites import with_rules
from conductor.records.run import Budget, Request
from conductor.settings import load_settings
from experts.testing import ScriptedModel
from tests.endpoint import final

CHECKS = {"GameOf24": "game24", "CheckmateInOne": "checkmate"}


async def evidence_for(engine, waiting, check, task, answers):
    """Each answer's evidence. They are offered in turn, in as few runs as it takes."""
    found = {}
    while left := [answer for answer in answers if answer not in found]:
        waiting[task] = iter(left)
        events = []
        run = await engine.solve(Request(task=task, check=check, budget=Budget(max_rounds=len(left))), events.append)
        for event in events:
            if event.type == "round_started":
                offered = left[event.round - 1]
                found[offered] = "not taken as an answer"
            elif event.type == "answer_checked":
                found[offered] = run.evidence if event.passed else "refuted"
    return found


async def main(sandbox, every):
    waiting, rows = {}, paper.rows("answers.jsonl.gz")
    model = ScriptedModel(
        lambda messages: final(next(waiting[messages[1].content.removesuffix(f"\n\n{LAST_ROUND_NOTICE}")]))
    )
    async with Engine(load_settings(sandbox=sandbox, store=False), model=model) as engine:
        for name, grader_name in CHECKS.items():
            check = (Path(__file__).parents[1] / f"examples/checks/{grader_name}.py").read_text()
            grader, by_input, tally = Grader(grader_name, engine.sandbox), defaultdict(list), Counter()
            for row in rows:
                if row["task"] == name:
                    by_input[row["input"]].append(row)
            for bare, group in list(by_input.items())[::every]:
                answers = [extract_answer(row["output"]) for row in group]
                evidence = await evidence_for(
                    engine, waiting, check, with_rules(grader_name, bare), list(dict.fromkeys(answers))
                )
                for row, answer in zip(group, answers, strict=True):
                    grade = await grader.grade(input=bare, target=row["target"], output=row["output"])
                    tally[grade.verdict, evidence[answer]] += 1
                    if (grade.verdict == "correct") != (evidence[answer] == "checked"):
                        print("Disagreement:", bare, repr(answer), grade.verdict, evidence[answer])
            await grader.aclose()
            for (verdict, evidence), count in sorted(tally.items()):
                print(f"{name}: {count:5} {verdict}, {evidence}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="local", help="it needs the chess package")
    parser.add_argument("--every", type=int, default=1, help="take every Nth puzzle")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.sandbox, arguments.every))

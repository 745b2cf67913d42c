"""Every reference solution of HumanEval and MBPP must be `correct`, and a stub of each `wrong`."""

import argparse
import ast
import asyncio
import sys
from collections import Counter

from benchmarks.accuracy_rows import DATASETS
from conductor.engine import Engine
from conductor.evals.columns import TASK_ROLES, Columns
from conductor.evals.graders import Grader
from conductor.evals.tasks import open_tasks
from conductor.settings import load_settings


def answers(row):
    """The reference as it is published, which for HumanEval is only a body, and a stub that returns None."""
    if "canonical_solution" in row:
        return {"correct": row["canonical_solution"], "wrong": row["prompt"] + "    pass\n"}
    stub = ast.parse(row["code"])
    for node in stub.body:
        if isinstance(node, ast.FunctionDef):
            node.body = [ast.Pass()]
    return {"correct": row["code"], "wrong": ast.unparse(stub)}


async def main(arguments):
    exceptions = 0
    async with Engine(load_settings(sandbox=arguments.sandbox, store=False)) as engine:
        grader = Grader("code", engine.sandbox)
        for name in ("humaneval", "mbpp"):
            counts = Counter()
            with open_tasks(str(DATASETS / f"{name}.jsonl"), Columns(TASK_ROLES), print) as tasks:
                for task in list(tasks)[: arguments.limit]:
                    counts["rows"] += 1
                    for expected, output in answers(task.fields).items():
                        grade = await grader.grade(input=task.text("input"), target=task.text("target"), output=output)
                        counts[expected] += grade.verdict == expected
                        if grade.verdict != expected:
                            exceptions += 1
                            print(f"  {name} {task.id}: {grade.verdict}, not {expected}: {grade.detail}")
            print(name + ", {rows} rows: {correct} references correct, {wrong} stubs wrong".format_map(counts))
        await grader.aclose()
    return exceptions


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--limit", type=int)
    sys.exit(1 if asyncio.run(main(parser.parse_args())) else 0)

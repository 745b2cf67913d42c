"""Every reference solution of HumanEval, MBPP and HumanEval-X must be `correct`, and a stub of each `wrong`."""

import argparse
import ast
import asyncio
import sys
from collections import Counter

from benchmarks.accuracy_rows import DATASETS, humaneval_x
from conductor.engine import Engine
from conductor.evals.columns import TASK_ROLES, Columns
from conductor.evals.graders import Grader
from conductor.evals.tasks import open_tasks
from conductor.settings import load_settings


def answers(row):
    """The reference as it is published, which for HumanEval is only a body, and a stub that returns None."""
    if "declaration" in row:
        return {"correct": row["canonical_solution"], "wrong": "}"}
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
        for name in arguments.sets:
            path = DATASETS / f"{name}.jsonl" if name in ("humaneval", "mbpp") else humaneval_x(name)
            with open_tasks(str(path), Columns(TASK_ROLES), print) as tasks:
                rows = list(tasks)[: arguments.limit]
            jobs = [(task, expected, output) for task in rows for expected, output in answers(task.fields).items()]
            grades = (grader.grade(input=t.text("input"), target=t.text("target"), output=out) for t, _, out in jobs)
            counts = Counter(rows=len(rows))
            for (task, expected, _), grade in zip(jobs, await asyncio.gather(*grades), strict=True):
                counts[expected] += grade.verdict == expected
                if grade.verdict != expected:
                    exceptions += 1
                    print(f"  {name} {task.id}: {grade.verdict}, not {expected}: {grade.detail}")
            print(name + ", {rows} rows: {correct} references correct, {wrong} stubs wrong".format_map(counts))
        await grader.aclose()
    return exceptions


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["humaneval", "mbpp", "js", "cpp", "java", "go", "rust"])
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--limit", type=int)
    sys.exit(1 if asyncio.run(main(parser.parse_args())) else 0)

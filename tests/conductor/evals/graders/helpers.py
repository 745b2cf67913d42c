import asyncio

from conductor.evals.graders import Grader


async def no_sandbox():
    raise AssertionError("only puzzles need a sandbox")


def grade(name, output, target=None, input=""):
    async def once():
        grader = Grader(name, no_sandbox)
        try:
            return await grader.grade(input=input, target=target, output=output)
        finally:
            await grader.aclose()

    return asyncio.run(once())


def verdict(name, output, target=None, input=""):
    return grade(name, output, target, input).verdict

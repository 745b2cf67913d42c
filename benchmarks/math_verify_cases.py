"""The `math` grader against the verdicts in Math-Verify's own tests (Hugging Face, Apache-2.0).

FILE is JSON Lines with `gold`, `pred`, and `expected` or `result`.
"""

import argparse
import asyncio
import json
from contextlib import aclosing
from pathlib import Path

from conductor.evals.graders import Grader
from sandbox import Options, open_sandbox


async def differences(cases):
    """Each case where our verdict is not the expected one, with its line and our grade."""
    found = []
    async with aclosing(Grader("math", lambda: open_sandbox(Options()))) as grader:
        for line, case in enumerate(cases, 1):
            grade = await grader.grade(input="", target=case["gold"], output=case["pred"])
            if (grade.verdict == "correct") != bool(case.get("expected", case.get("result"))):
                found.append((line, case, grade))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    cases = [json.loads(line) for line in parser.parse_args().file.read_text(encoding="utf-8").splitlines()]
    found = asyncio.run(differences(cases))
    for line, case, grade in found:
        print(f"line {line}: {grade.verdict}: {(grade.answer or '')[-100:]!r} against {case['gold'][-100:]!r}")
    print(f"Agreed on {len(cases) - len(found)} of {len(cases)}: {1 - len(found) / len(cases):.1%}")


if __name__ == "__main__":
    main()

"""The calculator's accuracy on the paper's arithmetic, its latency, and how its parse time grows. No model is used."""

import argparse
import asyncio
import statistics
import subprocess
import sys
import time
from types import SimpleNamespace

from benchmarks import paper
from experts.calculator import Calculator
from experts.calculator._engine.parsing import parse

CONTEXT = SimpleNamespace(options={}, has_model=False)
SAMPLE = "((-1 + 2 + 9 * 5) - (-2 + -4 + -4 * -7)) ="
SHAPES = {
    "arithmetic": "(12 - 3.5) * 4 + ",
    "LaTeX": r"\frac{1}{2} \cdot \sqrt{x^{2} + 1} + ",
    "statements": "a = max(1,000, b); ",
    "brackets 50 deep": "(1 + " * 50 + "1" + ")" * 50 + " + ",
}


async def timed(calculator, source):
    start = time.perf_counter()
    output = await calculator.consult(source, CONTEXT)
    if not output.ok:
        raise SystemExit(f"{source}: {output.text}")
    return output.value, (time.perf_counter() - start) * 1000


async def first_call(source):
    calculator = Calculator()
    _, elapsed = await timed(calculator, source)
    await calculator.aclose()
    return elapsed


def bare_sympy():
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import sympy"], check=True)
    return (time.perf_counter() - start) * 1000


async def latency(repeats):
    calculator = Calculator()
    await timed(calculator, SAMPLE)
    if paper.FOLDER.exists():
        rows = paper.rows("tasks/multistep_arithmetic_two.jsonl")
        right = sum([(await timed(calculator, row["input"]))[0] == row["target"] for row in rows])
        print(f"multistep_arithmetic_two: {right} of {len(rows)} right")
        sources = [row["input"] for row in rows]
    else:
        print(paper.ABSENT)
        sources = [SAMPLE] * 250
    times = [(await timed(calculator, source))[1] for source in sources * repeats]
    await calculator.aclose()
    median, tail = statistics.median(times), statistics.quantiles(times, n=100)[98]
    print(f"warm arithmetic, {len(times)} calls: median {median:.2f} ms, 99th percentile {tail:.2f} ms")

    starts = [(await first_call(SAMPLE), await first_call("x^2 = 4"), bare_sympy()) for _ in range(repeats)]
    plain, algebra, floor = map(statistics.median, zip(*starts, strict=True))
    print(f"a new process that only imports sympy: {floor:.0f} ms")
    print(f"first call, arithmetic: {plain:.0f} ms ({plain / floor:.2f} times that)")
    print(f"first call, algebra: {algebra:.0f} ms ({algebra / floor:.2f} times that)")


def parse_time(unit, size, repeats):
    """CPU milliseconds for `size` characters."""
    source = unit * max(size // len(unit), 1) + "1"
    times = []
    for _ in range(repeats):
        start = time.process_time()
        parse(source)
        times.append(time.process_time() - start)
    return min(times) * 1000 * size / len(source)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000, help="characters to parse; also run at ten times this")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    asyncio.run(latency(arguments.repeats))
    for name, unit in SHAPES.items():
        usual, tenfold = (parse_time(unit, arguments.size * scale, arguments.repeats) for scale in (1, 10))
        print(
            f"parsing {name}: {usual:.0f} ms for {arguments.size:,} characters, "
            f"{tenfold:.0f} ms for ten times as many ({tenfold / usual:.1f} times as long)"
        )


if __name__ == "__main__":
    main()

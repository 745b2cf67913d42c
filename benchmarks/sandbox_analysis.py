"""A ten-step analysis of a CSV by a scripted model, here and in a checkout whose interpreter forgets.

python -m benchmarks.sandbox_analysis OLD_CHECKOUT [--megabytes N] [--rounds N] [--sandbox B]

The steps are the same, except that in the old checkout each must begin by loading the file.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

LOAD = "import pandas as pd\ndf = pd.read_csv('sales.csv')\n"
STEPS = [
    "print(df.shape, list(df.columns))",
    "print(df.isna().sum().to_dict())",
    "print(df[['units', 'price']].describe().round(2))",
    "print(df['region'].value_counts().sort_index().to_dict())",
    "print(df.groupby('region')['units'].sum().to_dict())",
    "print(df.groupby('product')['price'].mean().round(2).nlargest(3).to_dict())",
    "print(round(df['units'].corr(df['price']), 4))",
    "print(df.groupby('day')['units'].sum().idxmax())",
    "print(df.pivot_table(index='region', columns='product', values='units', aggfunc='sum').max().max())",
    "print(round((df['units'] * df['price']).sum()))",
]

# It runs in either checkout, so it uses only what both have.
SOLVE = """
import json, sys, time
from conductor import Conductor
from experts.testing import ScriptedModel
programs, file, backend = json.loads(sys.argv[1]), sys.argv[2], sys.argv[3]
def block(heading, text):
    return "\\n".join([heading, '"' * 3, text, '"' * 3])
replies = [*(block("Expert Python:", code) for code in programs), block(">> FINAL ANSWER:", "Done.")]
with Conductor(ScriptedModel(*replies), sandbox=backend, self_check=False, store=False) as conductor:
    conductor.execute("pass")
    time.sleep(3)
    began = time.perf_counter()
    events = list(conductor.stream("Analyse the sales.", files=[file]))
    seconds = time.perf_counter() - began
print(json.dumps([seconds, [event.execution.stdout for event in events if event.type == "code_executed"]]))
"""


def write_sales(path, megabytes):
    generator = random.Random(0)
    with path.open("w") as file:
        written = file.write("order,day,region,product,units,price\n")
        while written < megabytes * 1e6:
            day = f"2026-{generator.randint(1, 12):02}-{generator.randint(1, 28):02}"
            what = f"{generator.choice(['north', 'south', 'east', 'west'])},product {generator.randrange(50)}"
            written += file.write(f"{written},{day},{what},{generator.randint(1, 20)},{generator.uniform(1, 99):.2f}\n")


def solve(checkout, programs, file, backend):
    command = [sys.executable, "-c", SOLVE, json.dumps(programs), str(file), backend]
    seconds, outputs = json.loads(subprocess.check_output(command, cwd=checkout))
    assert len(outputs) == len(STEPS) and all(outputs), outputs
    return seconds, outputs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sandbox", default="docker")
    arguments = parser.parse_args()
    pairs = []
    with tempfile.TemporaryDirectory() as folder:
        write_sales(file := Path(folder, "sales.csv"), arguments.megabytes)
        for _ in range(arguments.rounds):
            old, expected = solve(arguments.old, [LOAD + step for step in STEPS], file, arguments.sandbox)
            new, outputs = solve(Path(__file__).parents[1], [LOAD + STEPS[0], *STEPS[1:]], file, arguments.sandbox)
            assert outputs == expected, (outputs, expected)
            pairs.append((old, new))
    old, new = map(median, zip(*pairs, strict=True))
    print(
        f"{arguments.megabytes:g} MB, median of {arguments.rounds}: {old:.1f} s then, {new:.1f} s now: {old / new:.1f}x"
    )


if __name__ == "__main__":
    main()

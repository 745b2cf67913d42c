"""What a call from the sandbox to an expert costs, and a look-up of 200 rows. The model is scripted."""

import argparse
import json

from conductor import Conductor
from experts import expert
from experts.testing import ScriptedModel

TIMED = """import json, statistics, time
times = []
for n in range({count}):
    began = time.perf_counter()
    experts.price(n)
    times.append(time.perf_counter() - began)
print(json.dumps([statistics.median(times), sum(times)]))"""


@expert(pure=True)
def price(item: int) -> int:
    """Gives an item's price in cents."""
    return item


def solve(code, sandbox):
    model = ScriptedModel(f'Expert Python:\n"""\n```python\n{code}\n```\n"""', '>> FINAL ANSWER:\n"""\nDone.\n"""')
    with Conductor(model, experts=[price], sandbox=sandbox, self_check=False) as conductor:
        events = list(conductor.stream("Add up the prices of the items."))
    (output,) = (event.reply.output for event in events if event.type == "expert_replied" and event.step == "1.1")
    return output, model.requests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    sandbox, totals = parser.parse_args().sandbox, []
    for count in (1000, 10_000):
        output, _ = solve(TIMED.format(count=count), sandbox)
        median, total = json.loads(output[output.index("[") : output.index("]") + 1])
        totals.append(total)
        print(f"{count:,} calls: {median * 1000:.2f} ms at the median, {total:.2f} s in all")
    print(f"Ten times the calls take {totals[1] / totals[0]:.1f} times as long")
    _, requests = solve("print(sum(experts.price(n) for n in range(200)))", sandbox)
    characters = sum(len(message.content) for request in requests for message in request)
    print(f"200 rows: {len(requests)} model calls, which read {characters:,} characters")


if __name__ == "__main__":
    main()

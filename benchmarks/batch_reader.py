"""The task reader's time at the usual size and at ten times that. Linear time gives a ratio near 10.

python -m benchmarks.batch_reader [--tasks N]
"""

import argparse
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from conductor.errors import InputError
from conductor.evals.columns import TASK_ROLES, Columns
from conductor.evals.tasks import open_tasks


def rows(count):
    return [
        {"id": n, "question": f"Größe {n}: what is $\\frac{{{n}}}{{7}}$, roughly?", "answer": n / 7}
        for n in range(count)
    ]


def table(count):
    return "id;question;answer\r\n" + "".join('{id};"{question}";{answer}\r\n'.format(**row) for row in rows(count))


FILES = {
    "rows.jsonl": lambda count: "".join(json.dumps(row) + "\n" for row in rows(count)).encode(),
    "indented.json": lambda count: json.dumps(rows(count), indent=2).encode(),
    "one-line.json": lambda count: json.dumps({"examples": rows(count)}).encode(),
    "utf-8.csv": lambda count: table(count).encode(),
    "utf-16.csv": lambda count: table(count).encode("utf-16"),
    "windows-1252.csv": lambda count: table(count).encode("cp1252"),
    "lines.txt": lambda count: "\n".join(row["question"] for row in rows(count)).encode(),
    "open-quote.csv": lambda count: b'id,input\n1,"' + b"a,b\n" * 20 * count,
    "one-long-line.txt": lambda count: b'a, "b"; ' * 10 * count,
    "wide.csv": lambda count: b"input," + b",".join(b"c%d" % n for n in range(count)) + b"\nx" + b",y" * count,
    "noise.csv": lambda count: b"id,input\n1," + b"\xff\x81" * 10 * count,
}


def seconds(path):
    began = time.process_time()
    with suppress(InputError), open_tasks(str(path), Columns(TASK_ROLES), lambda message: None) as tasks:
        sum(1 for _ in tasks)
    return time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=3000)
    count = parser.parse_args().tasks
    with tempfile.TemporaryDirectory() as folder:
        for name, content in FILES.items():
            path, times = Path(folder, name), []
            for size in (count, 10 * count):
                path.write_bytes(content(size))
                times.append(min(seconds(path) for _ in range(2)))
            print(f"{name:18} {times[0]:6.3f} s, and {times[1]:6.3f} s at ten times: {times[1] / times[0]:4.1f} times")

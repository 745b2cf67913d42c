"""What an interpreter's later step costs, beside a Jupyter kernel on the host (pip install ipykernel).

python -m benchmarks.sandbox_steps [--sandbox B] [--steps N] [--pause SECONDS]
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, contextmanager
from statistics import median, quantiles

from jupyter_client.manager import start_new_kernel

from conductor import Conductor

FIRST = "import pandas\ntable = pandas.DataFrame({'a': range(1000)})\nn = 0"
LATER = "n += 1\nprint(n)"


@contextmanager
def ours(backend):
    with Conductor(sandbox=backend, pool_size=0) as conductor, conductor.interpreter() as interpreter:
        yield lambda code: interpreter.execute(code).stdout


@contextmanager
def jupyter():
    with tempfile.TemporaryDirectory() as folder:
        manager, client = start_new_kernel(cwd=folder)

        def execute(code):
            printed = []
            client.execute_interactive(code, output_hook=lambda message: printed.append(message["content"].get("text")))
            return "".join(filter(None, printed))

        try:
            yield execute
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--pause", type=float, default=0.05, help="before each step, so that the sandbox is at rest")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        contenders = {arguments.sandbox: stack.enter_context(ours(arguments.sandbox))}
        contenders["Jupyter"] = stack.enter_context(jupyter())
        times = {name: [] for name in contenders}
        for execute in contenders.values():
            execute(FIRST)
        for number in range(1, arguments.steps + 1):
            for name, execute in contenders.items():
                time.sleep(arguments.pause)
                began = time.perf_counter()
                printed = execute(LATER)
                times[name].append((time.perf_counter() - began) * 1000)
                assert printed == f"{number}\n", printed
    print(f"A later step, from submitting to the result, of {arguments.steps}:")
    for name, each in times.items():
        print(f"{name:10} median {median(each):.2f} ms, 90th percentile {quantiles(each, n=10)[-1]:.2f} ms")
    print(f"Ours takes {median(times[arguments.sandbox]) / median(times['Jupyter']):.2f} of Jupyter's time.")


if __name__ == "__main__":
    main()

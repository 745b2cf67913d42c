"""A warm job in each language, against the bare toolchain in the same image, and against llm-sandbox.

The bare time is taken inside a running container. llm-sandbox is not a dependency: pip install "llm-sandbox[docker]".
"""

import argparse
import asyncio
import statistics
import time
from contextlib import ExitStack, closing

import docker

from benchmarks.sandbox_peers import OFFLINE, options
from sandbox import open_sandbox
from sandbox.languages import by_name
from sandbox.needs import toolchains_of

# The program, its file, and how one would build and run it by hand.
JOBS = {
    "javascript": ("console.log(6 * 7)", "a.js", "node a.js"),
    "typescript": ("const n: number = 6\nconsole.log(n * 7)", "a.ts", "tsc --skipLibCheck a.ts && node a.js"),
    "c": ('#include <stdio.h>\nint main() { printf("%d\\n", 6 * 7); }', "a.c", "gcc -O2 a.c && ./a.out"),
    "cpp": ("#include <iostream>\nint main() { std::cout << 6 * 7 << '\\n'; }", "a.cpp", "g++ -O2 a.cpp && ./a.out"),
    "java": (
        "class Main { public static void main(String[] a) { System.out.println(6 * 7); } }",
        "Main.java",
        "javac Main.java && java Main",
    ),
    "go": ('package main\nimport "fmt"\nfunc main() { fmt.Println(6 * 7) }', "a.go", "go build a.go && ./a"),
    "rust": ('fn main() { println!("{}", 6 * 7); }', "a.rs", "rustc -O a.rs && ./a"),
    "bash": ("echo $((6 * 7))", "a.sh", "bash a.sh"),
}
_TIMED = """import os, subprocess, sys, tempfile, time
os.chdir(tempfile.mkdtemp())
open(sys.argv[2], "w").write(sys.argv[1])
began = time.perf_counter()
assert subprocess.check_output(sys.argv[3], shell=True) == b"42\\n"
print(time.perf_counter() - began)"""
_THEIRS = ("javascript", "cpp", "java", "go")


def peer(language, image, stack):
    """Its fastest way: one open session, whose container is reused. None where it lacks the language."""
    if language not in _THEIRS:
        return None
    from llm_sandbox import SandboxSession

    settings = {"image": image, "keep_template": True, "skip_environment_setup": True, "runtime_configs": {**OFFLINE}}
    return stack.enter_context(SandboxSession(lang=language, **settings))


async def measure(language, rounds, client):
    (code, file, command), times = JOBS[language], {"ours": [], "bare": [], "peer": []}
    sandbox = await open_sandbox(options("docker", pool_size=1), print)
    with ExitStack() as stack:
        try:
            await sandbox.run(code, language=language)
            sandbox.warm()
            image = sandbox._cells._images.get(toolchains_of([by_name(language)]), sandbox._cells._image)
            bare = client.containers.run(image, ["sleep", "3600"], detach=True, nano_cpus=10**9, **OFFLINE)
            stack.callback(bare.remove, force=True)
            theirs = peer(language, image, stack)
            for number in range(rounds + 1):
                fresh = f"{code}\n{'#' if language == 'bash' else '//'} {number}\n"  # or Go would find it built
                await asyncio.sleep(1.5 if number == 0 else 0.1)
                times["bare"].append(float(bare.exec_run(["python3", "-c", _TIMED, fresh, file, command]).output))
                if theirs:
                    began = time.perf_counter()
                    assert theirs.run(fresh).stdout.strip() == "42"
                    times["peer"].append(time.perf_counter() - began)
                began = time.perf_counter()
                assert (await sandbox.run(fresh, language=language)).stdout == "42\n"
                times["ours"].append(time.perf_counter() - began)
                await asyncio.sleep(0.6)  # the pool refills
        finally:
            await sandbox.aclose()
    ours, alone, other = (1000 * statistics.median(each[1:] or [0]) for each in times.values())
    against = f"llm-sandbox {other:.0f} ms, {other / ours:.1f} times ours" if other else "llm-sandbox lacks it"
    print(f"{language:11}{ours:6.0f} ms; bare {alone:.0f} ms, ratio {ours / alone:.2f}; {against}", flush=True)
    return ours <= 1.5 * alone + 30 and (not other or ours < other)


async def main(arguments):
    with closing(docker.from_env()) as client:
        return all([await measure(language, arguments.rounds, client) for language in arguments.languages])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=5)
    raise SystemExit(0 if asyncio.run(main(parser.parse_args())) else 1)

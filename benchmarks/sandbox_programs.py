"""Of the programs in the paper's runs that give their recorded output under plain Python, how many do in each sandbox?

python -m benchmarks.sandbox_programs [--limit N]

Plain Python is `python3 script.py` under `docker run`, with none of our code. It runs twice, with different hash seeds,
so that a program whose output depends on the order of a set is unlikely to count by luck.
"""

import argparse
import asyncio
import subprocess
import sys
from contextlib import aclosing

from benchmarks import paper
from benchmarks.sandbox_peers import options
from sandbox import Limits, open_sandbox
from sandbox.backends.docker.image import image_name

SECONDS = 60
PLAIN = f"cd /tmp; cat > script.py; for seed in 1 2; do PYTHONHASHSEED=$seed timeout {SECONDS} python3 script.py; done"


async def each(check, programs):
    slots = asyncio.Semaphore(2)

    async def one(program):
        async with slots:
            return await check(*program)

    return await asyncio.gather(*map(one, programs))


async def reproduces_plainly(code, output):
    command = ["docker", "run", "--rm", "-i", "--network=none", "--memory=1g", "--user=65534", "--cap-drop=ALL"]
    command += [image_name(options("docker")), "sh", "-c", PLAIN]
    done = await asyncio.to_thread(subprocess.run, command, input=code, capture_output=True, text=True)
    first, second = done.stdout[: len(done.stdout) // 2], done.stdout[len(done.stdout) // 2 :]
    return done.returncode == 0 and first == second and first.strip() == output.strip()


async def report(backend, programs):
    async def reproduces(code, output):
        execution = await sandbox.run(code, limits=Limits(timeout=SECONDS, output_bytes=1 << 22))
        if execution.status == "ok" and execution.stdout.strip() == output.strip():
            return True
        print(f"  {backend} differs on ...{code[-150:]!r}\n    wanted {output!r:.150}\n    got {execution!r:.400}")
        return False

    async with aclosing(await open_sandbox(options(backend))) as sandbox:
        print(f"{backend}: {sum(await each(reproduces, programs))} of {len(programs)}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int)
    if not paper.FOLDER.is_dir():
        sys.exit(paper.ABSENT)
    replies = [
        reply for run in paper.rows("transcripts.jsonl.gz") for turn in run["turns"] for reply in turn["replies"]
    ]
    recorded = [(reply["code"], reply["output"]) for reply in replies if reply.get("code")][: parser.parse_args().limit]
    await (await open_sandbox(options("docker"), print)).aclose()
    plain = await each(reproduces_plainly, recorded)
    programs = [program for program, reproduces in zip(recorded, plain, strict=True) if reproduces]
    print(f"plain Python: {len(programs)} of {len(recorded)} recorded programs reproduce")
    for backend in ("docker", "local", "restricted"):
        await report(backend, programs)


if __name__ == "__main__":
    asyncio.run(main())

"""The embedded runtime beside a llama-server of your own, on the same GGUF file, taking turns in one run.

Both get the same threads, slots and context. Each is paused while the other is timed.
"""

import argparse
import asyncio
import os
import random
import secrets
import socket
import statistics
import subprocess
import time
import urllib.request
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

import psutil

from experts.models import Message, Query
from experts.models.embedded.cache import converted
from experts.models.embedded.gguf_header import read_header
from experts.models.embedded.llama_server import CONTEXT, SLOTS, threads
from experts.models.embedded.sources import fetch, source_of
from experts.models.spec import ModelSpec

REQUEST = {"ignore_eos": True, "chat_template_kwargs": {"enable_thinking": False}}
WORDS = ["river", "stone", "market", "winter", "paper", "garden", "engine", "letter", "bridge", "window", "music"]
HELLO = Query([Message("user", "Hello.")], 1)


async def start_embedded(file, closing):
    model = await closing.enter_async_context(aclosing(ModelSpec(f"local:{file}", request=REQUEST).open(len)))
    await model.generate(HELLO)
    return model


async def start_server(file, closing, program, preload):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key = secrets.token_hex()
    flags = {"-m": file, "--host": "127.0.0.1", "--port": port, "-t": threads(), "-tb": threads(), "-np": SLOTS}
    flags |= {"-c": min(CONTEXT, read_header(file).context), "--device": "none"}
    server = subprocess.Popen(
        [program, "--jinja", "--kv-unified", "--no-warmup", *(str(word) for pair in flags.items() for word in pair)],
        env={**os.environ, "LLAMA_API_KEY": key, **({"LD_PRELOAD": preload} if preload else {})},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    closing.callback(server.wait)
    closing.callback(server.kill)
    while not is_healthy(port):
        if server.poll() is not None:
            raise SystemExit(f"{program} stopped with status {server.returncode}.")
        await asyncio.sleep(0.05)
    spec = ModelSpec("m", f"http://127.0.0.1:{port}/v1", key, request=REQUEST, prices=(0, 0))
    model = await closing.enter_async_context(aclosing(spec.open(len)))
    await model.generate(HELLO)
    return model


def is_healthy(port):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health").close()
    except OSError:
        return False
    return True


async def reading(model, words, seed):
    text = " ".join(random.Random(seed).choices(WORDS, k=words))
    began = time.perf_counter()
    reply = await model.generate(Query([Message("user", text)], 1))
    return (reply.prompt_tokens - reply.cached_tokens) / (time.perf_counter() - began)


async def writing(model, tokens, streams):
    """Tokens a second in all, over the time when every stream is being written."""
    times = [[] for _ in range(streams)]
    query = Query([Message("user", "Tell a long story.")], tokens, temperature=0)
    await asyncio.gather(*(model.generate(query, lambda _, own=own: own.append(time.perf_counter())) for own in times))
    first, last = max(own[0] for own in times), min(own[-1] for own in times)
    if last <= first:
        raise SystemExit("The streams were not written together. Raise --tokens.")
    # Pieces of one step arrive a moment apart, so each stream is timed between pieces of its own.
    together = [[at for at in own if first <= at <= last] for own in times]
    return sum((len(own) - 1) / (own[-1] - own[0]) for own in together)


def peak_gib(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():
        return process.memory_info().rss / 2**30
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**20


async def main(arguments):
    import experts.models.endpoint  # noqa: F401 - so that neither start pays for the client's import

    source = source_of(arguments.model)
    path = fetch(source, print)
    file = converted(source, path, print) if path.is_dir() else path
    if file is None:
        raise SystemExit(f"{source} is not a model that llama.cpp runs here.")
    with file.open("rb") as weights:  # into the page cache, for both alike
        while weights.read(2**24):
            pass
    figures, sides = defaultdict(lambda: defaultdict(list)), {}
    async with AsyncExitStack() as closing:
        starts = {
            "embedded": lambda: start_embedded(file, closing),
            "llama-server": lambda: start_server(file, closing, arguments.server, arguments.preload),
        }
        for name, start in starts.items():
            before, began = set(psutil.Process().children()), time.perf_counter()
            model = await start()
            figures["start to a first token, s"][name].append(time.perf_counter() - began)
            (process,) = set(psutil.Process().children()) - before
            process.suspend()
            sides[name] = model, process
        for turn in range(arguments.rounds):
            for name in sorted(sides, reverse=bool(turn % 2)):
                model, process = sides[name]
                process.resume()
                figures["reads, tokens/s"][name].append(await reading(model, arguments.words, turn))
                figures["writes, tokens/s"][name].append(await writing(model, arguments.tokens, 1))
                figures[f"writes {SLOTS} streams, tokens/s"][name].append(await writing(model, arguments.tokens, SLOTS))
                process.suspend()
        for name, (_, process) in sides.items():
            figures["peak memory, GiB"][name].append(peak_gib(process))
    print(f"{file.name}, {threads()} threads, median of {arguments.rounds}\n")
    print("| | embedded | llama-server | ratio |\n|---|---|---|---|")
    for what, samples in figures.items():
        ours, theirs = (statistics.median(samples[name]) for name in sides)
        print(f"| {what} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="the llama-server program")
    parser.add_argument("--preload", help="LD_PRELOAD for that server alone, such as a native libggml-cpu")
    parser.add_argument("--model", default="local:small")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--words", type=int, default=160, help="the length of a prompt to read")
    parser.add_argument("--tokens", type=int, default=24, help="the length of a reply to write")
    asyncio.run(main(parser.parse_args()))

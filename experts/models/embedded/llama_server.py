"""llama.cpp's own server, inside this process."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from experts.models.embedded.gguf_header import read_header

SLOTS = 4
CONTEXT = 16_384
PROMPT_CACHE_MIB = 384  # llama.cpp would let it grow to 8 GiB


def serve(file: Path, key: str, context: int | None) -> tuple[Any, str]:
    """The server, which runs for as long as it is held, and its address."""
    # By default a thread spins a hundred times as long for the others, which on a busy machine keeps them waiting.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    wanted = context or CONTEXT
    options = xllamacpp.CommonParams()
    options.model.path = str(file)
    # The weights are rearranged for the CPU as they load, so a mapped file would be resident beside its copy.
    options.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    options.n_ctx = min(wanted, read_header(file).context or wanted)
    options.n_parallel = SLOTS
    options.kv_unified = True  # so that one call can use the whole context
    options.cache_ram_mib = PROMPT_CACHE_MIB
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = threads()
    # A repair mostly copies its prompt, so what followed the same words there is a good guess.
    options.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    options.fit_params = options.warmup = False
    options.hostnames, options.port, options.api_keys = ["127.0.0.1"], 0, [key]
    options.ui = options.endpoint_slots = False
    options.verbosity = 1  # errors only
    server = xllamacpp.Server(options)
    return server, server.listening_address


def threads() -> int:
    """One for each core that we may use. With more, they all wait for whichever is not running."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # a container's share, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(max(1, int(quota) // int(period)))
    return min(limits)

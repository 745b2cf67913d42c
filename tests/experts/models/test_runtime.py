"""The embedded runtime, on a random model that is small enough to need no download."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import aclosing
from dataclasses import replace

import psutil
import pytest

pytest.importorskip("xllamacpp", reason="needs the `local` extra")

from experts.models import ContextOverflowError, Message, ModelError, Query
from experts.models.embedded.cache import converted
from experts.models.spec import ModelSpec
from tests.endpoint import Endpoint
from tests.experts.models.checkpoints import write_checkpoint
from tests.experts.models.hub import hub

pytestmark = [pytest.mark.anyio, pytest.mark.embedded, pytest.mark.usefixtures("own_cache")]
SHORT = Query([Message("user", "Hi")], 10, pattern="[a-z]{8}", temperature=0)
LONG = Query([Message("user", "Go on")], 300, pattern="[a-z]{1000}", temperature=2)


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "model")


def opened(source, notices=None, **spec):
    return aclosing(ModelSpec(f"local:{source}", **spec).open(print if notices is None else notices.append))


def workers(parent=None):
    children = [child for child in psutil.Process(parent).children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if "embedded.worker" in " ".join(child.cmdline())]


async def test_calls_share_one_process_and_its_prefix_cache_and_cancelling_keeps_it(folder):
    notices = []
    async with opened(folder, notices) as model:
        first = await model.generate(SHORT)
        cancelled = asyncio.create_task(model.generate(LONG, lambda piece: cancelled.cancel()))
        with pytest.raises(asyncio.CancelledError):
            await cancelled
        replies = await asyncio.gather(*(model.generate(SHORT) for _ in range(6)))
        assert {reply.text for reply in replies} == {first.text}
        assert max(reply.cached_tokens for reply in replies) == first.prompt_tokens - 1
        assert (len(workers()), first.cost) == (1, 0)
    assert (sum(notice.startswith("Loading") for notice in notices), workers()) == (1, [])


async def test_calls_that_fill_the_context_between_them_all_finish_and_one_too_long_is_told_so(folder):
    async with opened(folder) as model:
        queries = [replace(LONG, messages=[Message("user", str(seed) * 100)], seed=seed) for seed in range(4)]
        replies = await asyncio.gather(*map(model.generate, queries))
        assert [reply.completion_tokens for reply in replies] == [300] * 4
        with pytest.raises(ContextOverflowError, match="512 tokens"):
            await model.generate(Query([Message("user", "x" * 600)], max_tokens=5))


async def test_a_pattern_that_cannot_be_obeyed_is_an_error_and_the_next_is_obeyed(folder):
    async with opened(folder) as model:
        with pytest.raises(ModelError, match="grammar"):
            await model.generate(replace(SHORT, pattern="(a"))
        whole = await model.generate(replace(LONG, pattern="yes|no"))
        assert whole.text in ("yes", "no")
        stuck = await model.generate(replace(LONG, pattern="(?:again ){100}"))
    assert (stuck.text, stuck.looped, stuck.prompt_tokens) == ("again ", True, whole.prompt_tokens)


async def test_it_thinks_only_when_asked(folder):
    sizes = []
    for request in ({}, {"chat_template_kwargs": {"enable_thinking": True}}, {"reasoning_effort": "high"}):
        async with opened(folder, request=request) as model:
            sizes.append((await model.generate(SHORT)).prompt_tokens)
    assert [size - sizes[0] for size in sizes] == [0, len("Think first."), len("Think first.")]


async def test_a_process_that_dies_is_reported_and_then_replaced(folder):
    async with opened(folder) as model:
        before = await model.generate(SHORT)
        (worker,) = workers()
        worker.suspend()
        call = asyncio.create_task(model.generate(SHORT))
        await asyncio.sleep(0.1)
        worker.kill()
        with pytest.raises(ModelError, match="stopped with status -9"):
            await call
        assert (await model.generate(SHORT)).text == before.text


async def test_its_server_is_private(folder, monkeypatch):
    with Endpoint() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        async with opened(folder) as model:
            assert len((await model.generate(SHORT)).text) == 8
            (address,) = [each.laddr for each in workers()[0].net_connections() if each.status == psutil.CONN_LISTEN]
            assert address.ip == "127.0.0.1"
            monkeypatch.undo()
            async with aclosing(ModelSpec("m", f"http://127.0.0.1:{address.port}/v1").open(print)) as keyless:
                with pytest.raises(ModelError, match="refused a request with no key"):
                    await keyless.generate(SHORT)


def test_the_process_ends_with_its_parent(folder):
    program = (
        "import asyncio, sys; from experts.models.embedded.process import ModelProcess\n"
        "async def main():\n"
        "    process = ModelProcess(sys.argv[1]); print(await process.start(None, len), flush=True); input()\n"
        "asyncio.run(main())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, folder], **pipes) as parent:
        assert parent.stdout.readline().startswith(b"http")
        (worker,) = workers(parent.pid)
        parent.kill()
    left = psutil.wait_procs([worker], timeout=5)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)  # where nothing adopts orphans


async def test_a_checkpoint_or_gguf_file_comes_from_the_hub_once(folder, tmp_path, monkeypatch):
    shutil.copy(converted("m", folder, print), folder / "random-1M.gguf")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setattr(
        "experts.models.embedded.model.parameters", lambda source: 1
    )  # our hub client is set up already
    texts = set()
    with hub(folder) as (address, downloaded):
        monkeypatch.setenv("HF_ENDPOINT", address)
        for source in ["some/model/random-1M.gguf", "some/model"] * 2:
            async with opened(source) as model:
                texts.add((await model.generate(SHORT)).text)
    assert (len(texts), sorted(downloaded)) == (1, sorted(path.name for path in folder.iterdir()))


async def test_an_architecture_that_cannot_load_is_refused_before_its_weights_download(folder, tmp_path, monkeypatch):
    write_checkpoint(folder, "Granite")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    with hub(folder) as (address, downloaded):
        monkeypatch.setenv("HF_ENDPOINT", address)
        async with opened("some/model") as model:
            with pytest.raises(ModelError, match=r"GraniteForCausalLM.*GGUF") as caught:
                await model.generate(SHORT)
    assert (downloaded, caught.value.permanent) == (["config.json"], True)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"<html>", "not a GGUF file"),
        (lambda data: data[:-5000], "corrupted or incomplete"),
        (lambda data: data.replace(b"llama", b"lemur"), "unknown model architecture"),
    ],
)
async def test_a_bad_gguf_file_names_its_fault(folder, tmp_path, damage, cause):
    (tmp_path / "bad.gguf").write_bytes(damage(converted("m", folder, print).read_bytes()))
    async with opened(tmp_path / "bad.gguf") as model:
        with pytest.raises(ModelError, match=cause):
            await model.generate(SHORT)


def test_only_a_small_model_is_guided_unless_that_is_asked_for(folder):
    def guided(name, **spec):
        return ModelSpec(name, **spec).open(print).guided

    assert [guided(name) for name in ("local", "local:small", "local:tiny")] == [False, False, True]
    assert [guided(f"local:some/model/m-{size}-Q4_0.gguf") for size in ("0.5b", "8B")] == [True, False]
    assert guided("local:small", guided=True) and guided(f"local:{converted('m', folder, print)}")
    assert guided(f"local:{folder}")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "hidden_size": 4096, "num_hidden_layers": 32}))
    assert not guided(f"local:{folder}")

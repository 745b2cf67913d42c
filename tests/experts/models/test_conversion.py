import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import pytest

gguf = pytest.importorskip("gguf", reason="needs the `local` extra")

from experts.models import Message, ModelError, Query  # noqa: E402
from experts.models.embedded import conversion  # noqa: E402
from experts.models.embedded.cache import cache_folder, converted  # noqa: E402
from experts.models.embedded.checkpoint import read_tensors  # noqa: E402
from experts.models.embedded.gguf_header import read_header  # noqa: E402
from experts.models.spec import ModelSpec  # noqa: E402
from tests.experts.models import checkpoints  # noqa: E402
from tests.experts.models.checkpoints import TOKENS, write_checkpoint  # noqa: E402

pytestmark = pytest.mark.usefixtures("own_cache")
LLAMA_3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}


@pytest.mark.anyio
@pytest.mark.embedded
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("Llama", {"rope_scaling": {"rope_type": "llama3", **LLAMA_3}}),
        ("SmolLM3", {"no_rope_layers": [1, 1, 1, 0], "no_rope_layer_interval": 4}),
        ("Qwen2", {}),
        ("Qwen3", {"head_dim": 12, "tie_word_embeddings": True}),
    ],
)
async def test_a_converted_model_loads_and_writes(tmp_path, family, settings):
    query = Query([Message("user", "Name the 12 tallest trees.")], 20, pattern="[a-z]{30}", temperature=0)
    folder = write_checkpoint(tmp_path / "m", family, vocab_size=TOKENS, **settings)
    model, pieces = ModelSpec(f"local:{folder}").open(print), []
    try:
        reply = await model.generate(query, pieces.append)
        warm = await model.generate(Query(query.messages, 20, pattern=query.pattern, temperature=2))
    finally:
        await model.aclose()
    assert len(pieces) > 10 and warm.text != reply.text
    assert len(set(reply.text)) > 4  # so the letters depend on what came before


def test_a_large_model_gets_four_bits_but_not_in_its_embeddings(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "WIDTH", 96)
    monkeypatch.setattr(conversion, "_EIGHT_BITS_FROM", 1000)
    monkeypatch.setattr(conversion, "_FOUR_BITS_FROM", 1000)
    monkeypatch.setattr("experts.models.embedded.checkpoint._VALUES_AT_ONCE", 1000)
    file = converted("m", write_checkpoint(tmp_path / "m"), print)
    written = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    names = ["token_embd", "output", "blk.0.ffn_up", "blk.0.ffn_down", "output_norm"]
    assert [written[f"{name}.weight"].tensor_type.name for name in names] == ["Q8_0", "Q8_0", "Q4_0", "F16", "F32"]
    source = next(tensor for tensor in read_tensors(tmp_path / "m") if tensor.name == "lm_head.weight")
    restored = gguf.dequantize(written["output.weight"].data, gguf.GGMLQuantizationType.Q8_0)
    assert restored.ravel() == pytest.approx([value for rows in source.rows() for value in rows.ravel()], abs=0.005)
    assert read_header(file).parameters == sum(tensor.n_elements for tensor in written.values())


def test_a_model_is_converted_once_however_many_ask_and_again_when_it_changes(tmp_path):
    folder, notices, together = write_checkpoint(tmp_path / "m"), [], threading.Barrier(3)

    def convert(_):
        together.wait()
        return converted(str(folder), folder, notices.append)

    with ThreadPoolExecutor(3) as pool:
        (first,) = set(pool.map(convert, range(3)))
    assert sum(notice.startswith("Converting") for notice in notices) == 1
    second = converted(str(folder), write_checkpoint(folder, max_position_embeddings=1024), print)
    assert (read_header(second).context, first.exists()) == (1024, False)


def test_a_conversion_that_fails_leaves_nothing(tmp_path):
    def interrupt(notice):
        raise OSError("No space left on device")

    folder = write_checkpoint(tmp_path / "m")
    with pytest.raises(OSError, match="No space"):
        converted("m", folder, interrupt)
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-10])
    with pytest.raises(ValueError, match="cut short"):
        converted("m", folder, print)
    assert {path.suffix for path in cache_folder().iterdir()} <= {".lock"}


@pytest.mark.parametrize(
    "settings",
    [{"rope_scaling": {"type": "yarn"}}, {"quantization_config": {"bits": 4}}, {"use_sliding_window": True}],
)
def test_what_a_conversion_would_lose_is_left_to_the_other_runtime(tmp_path, settings):
    assert converted("m", write_checkpoint(tmp_path / "m", "Qwen2", **settings), print) is None


@pytest.mark.anyio
@pytest.mark.embedded
async def test_a_tokenizer_that_cannot_be_converted_is_refused(tmp_path):
    folder = write_checkpoint(tmp_path / "m", odd_tokenizer=True, vocab_size=TOKENS)
    async with aclosing(ModelSpec(f"local:{folder}").open(print)) as model:
        with pytest.raises(ModelError, match="GGUF"):
            await model.generate(Query([Message("user", "Hello.")], 5))

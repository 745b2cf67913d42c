"""Writing safetensors weights as one quantised GGUF file, a tensor at a time."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

from experts.models.embedded.architectures import gguf_architecture, head_size, key_value_heads, rope
from experts.models.embedded.checkpoint import Tensor, read_json, read_tensors
from experts.models.embedded.vocabulary import Vocabulary

# Parameters. A smaller model has less precision to spare and fits anyway, and 16 bits read prompts faster than 8.
_EIGHT_BITS_FROM = 3e8
_FOUR_BITS_FROM = 2e9
_EMBEDDINGS = ("token_embd.weight", "output.weight")


def convert(folder: Path, target: Path, progress: Callable[[float], None]) -> bool:
    """False, with nothing written, for a model that can't be converted faithfully."""
    config, vocabulary = read_json(folder / "config.json"), Vocabulary(folder)
    architecture = gguf_architecture(config)
    if not (architecture and vocabulary.convertible):
        return False
    tensors = _named_tensors(folder, config, architecture)
    if tensors is None:
        return False
    total = sum(math.prod(tensor.shape) for tensor in tensors.values())
    types = {name: _type(name, tensor, total) for name, tensor in tensors.items()}
    writer = gguf.GGUFWriter(target, architecture)
    try:
        _describe(writer, config)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{types['blk.0.ffn_up.weight'].name}"])
        vocabulary.write(writer, tensors["token_embd.weight"].shape[0])
        for name, tensor in tensors.items():
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, types[name]))
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, types[name])
        if (stretch := _rope_stretch(config)) is not None:
            writer.add_tensor_info("rope_freqs.weight", stretch.shape, stretch.dtype, stretch.nbytes)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done = 0
        for name, tensor in tensors.items():
            data = _quantised(tensor, types[name])
            if architecture in ("llama", "smollm3") and name.endswith(("attn_q.weight", "attn_k.weight")):
                # For these, llama.cpp rotates neighbouring rows of a head together, and transformers its two halves.
                data = data.reshape(-1, 2, head_size(config) // 2, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
            writer.write_tensor_data(data)
            done += math.prod(tensor.shape)
            progress(done / total)
        if stretch is not None:
            writer.write_tensor_data(stretch)
    finally:
        writer.close()
    return True


def _named_tensors(folder: Path, config: dict[str, Any], architecture: str) -> dict[str, Tensor] | None:
    family = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(family, config["num_hidden_layers"])
    tensors = {}
    for tensor in read_tensors(folder):
        tied = tensor.name == "lm_head.weight" and config.get("tie_word_embeddings")
        if not (tied or tensor.name.endswith(".inv_freq")):
            if (name := names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))) is None:
                return None
            tensors[name] = tensor
    return tensors if "token_embd.weight" in tensors else None


def _type(name: str, tensor: Tensor, parameters: int) -> Type:
    if len(tensor.shape) == 1:
        return Type.F32
    if parameters < _EIGHT_BITS_FROM or tensor.shape[-1] % 32:  # a row must be whole blocks
        return Type.F16
    return Type.Q4_0 if parameters >= _FOUR_BITS_FROM and name not in _EMBEDDINGS else Type.Q8_0


def _quantised(tensor: Tensor, kind: Type) -> NDArray[np.uint8]:
    shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
    data, row = np.empty((math.prod(shape[:-1]), shape[-1]), np.uint8), 0
    for rows in tensor.rows():
        data[row : row + len(rows)] = gguf.quantize(rows, kind).view(np.uint8)
        row += len(rows)
    return data


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(key_value_heads(config))
    writer.add_key_length(head_size(config))
    writer.add_value_length(head_size(config))
    writer.add_rope_dimension_count(head_size(config))
    writer.add_rope_freq_base(float(rope(config)["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _rope_stretch(config: dict[str, Any]) -> NDArray[np.float32] | None:
    """Llama 3.1 slows its long rotations by `factor`, leaves the short ones, and blends those between."""
    settings, size = rope(config), head_size(config)
    if settings["rope_type"] != "llama3":
        return None
    wavelengths = 2 * np.pi * float(settings["rope_theta"]) ** (np.arange(0, size, 2) / size)
    low, high = settings["low_freq_factor"], settings["high_freq_factor"]
    kept = np.clip((settings["original_max_position_embeddings"] / wavelengths - low) / (high - low), 0, 1)
    return np.asarray(1 / (kept + (1 - kept) / settings["factor"]), np.float32)

"""What a model's config.json says: whether it can be loaded, and how large it is."""

from typing import Any

# Each with llama.cpp's name for it.
_CONVERTED = {
    "LlamaForCausalLM": "llama",
    "SmolLM3ForCausalLM": "smollm3",
    "Qwen2ForCausalLM": "qwen2",
    "Qwen3ForCausalLM": "qwen3",
}
USE_GGUF = "A GGUF file of it may load: --model local:OWNER/NAME/FILE.gguf"
_NOT_CONVERTED = ("quantization_config", "attention_bias", "mlp_bias", "use_sliding_window")


def require_loadable(config: dict[str, Any]) -> None:
    if not gguf_architecture(config):
        name = _name(config) or "which config.json does not name"
        raise ValueError(f"its architecture, {name}, can't be loaded from safetensors. {USE_GGUF}")


def gguf_architecture(config: dict[str, Any]) -> str | None:
    """None for a model that uses anything that the conversion would lose."""
    name, layers = _CONVERTED.get(_name(config)), config.get("num_hidden_layers", 0)
    if any(config.get(key) for key in _NOT_CONVERTED) or config.get("hidden_act", "silu") != "silu":
        return None
    if rope(config)["rope_type"] not in (("default", "llama3") if name == "llama" else ("default",)):
        return None
    every_fourth = [int(layer % 4 != 3) for layer in range(layers)]  # llama.cpp's SmolLM3 knows no other
    return None if name == "smollm3" and config.get("no_rope_layers", every_fourth) != every_fourth else name


def rope(config: dict[str, Any]) -> dict[str, Any]:
    """The rotary settings, from wherever that version of transformers put them."""
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000), "rope_type": given.get("type", "default"), **given}


def head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def key_value_heads(config: dict[str, Any]) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def count_parameters(config: dict[str, Any]) -> int:
    """Close for a plain transformer, and rough for any other."""
    width = config["hidden_size"]
    experts = config.get("num_local_experts") or config.get("num_experts") or config.get("n_routed_experts") or 1
    inner = config.get("moe_intermediate_size") or config.get("intermediate_size") or 4 * width
    attention = 2 * head_size(config) * (config["num_attention_heads"] + key_value_heads(config))
    embeddings = config["vocab_size"] * (1 if config.get("tie_word_embeddings", True) else 2)
    return int(width * (embeddings + config["num_hidden_layers"] * (attention + 3 * inner * experts)))


def _name(config: dict[str, Any]) -> str:
    return str((config.get("architectures") or [""])[0])

"""Tiny checkpoints with random weights, laid out as transformers saves them."""

import json

import numpy as np

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if enable_thinking %}Think first.{% endif %}<|im_start|>assistant\n"
)
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
WIDTH, INNER, LAYERS, HEADS, KEY_HEADS, TOKENS = 48, 80, 4, 6, 2, 260


def write_checkpoint(folder, family="Llama", *, odd_tokenizer=False, **settings):
    """An `odd_tokenizer` splits text just the same, but in a way that the conversion doesn't know."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "architectures": [f"{family}ForCausalLM"],
        "model_type": family.lower(),
        "hidden_act": "silu",
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "vocab_size": TOKENS + 4,  # padded, as Qwen's is
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1000.0,
        "tie_word_embeddings": False,
        "use_sliding_window": False,
        "max_window_layers": LAYERS,
        **settings,
    }
    files = {
        "config": config,
        "tokenizer": _tokenizer(odd_tokenizer),
        "tokenizer_config": {"eos_token": "<|im_end|>", "chat_template": TEMPLATE},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    _write_bfloat16(folder / "model.safetensors", _shapes(family, config))
    return folder


def _tokenizer(odd):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, printable), *map(chr, range(256, 512 - len(printable))), "Ġt"]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    split = {"type": "Split", "pattern": {"Regex": WORDS}, "behavior": "Isolated", "invert": False}
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    return {
        "version": "1.0",
        "added_tokens": [{"id": len(tokens) + index, "content": text, **flags} for index, text in enumerate(SPECIAL)],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*[split] * (1 + odd), to_bytes]},
        "decoder": to_bytes,
        "model": {"type": "BPE", "vocab": {text: index for index, text in enumerate(tokens)}, "merges": ["Ġ t"]},
    }


def _shapes(family, config):
    head = config.get("head_dim", WIDTH // HEADS)
    rows = {"q": HEADS * head, "k": KEY_HEADS * head, "v": KEY_HEADS * head}
    layer = {f"self_attn.{name}_proj.weight": (count, WIDTH) for name, count in rows.items()}
    layer |= {"self_attn.o_proj.weight": (WIDTH, HEADS * head), "mlp.down_proj.weight": (WIDTH, INNER)}
    layer |= {f"mlp.{name}_proj.weight": (INNER, WIDTH) for name in ("gate", "up")}
    layer |= {f"{name}_layernorm.weight": (WIDTH,) for name in ("input", "post_attention")}
    if family == "Qwen2":
        layer |= {f"self_attn.{name}_proj.bias": (count,) for name, count in rows.items()}
    if family == "Qwen3":
        layer |= {f"self_attn.{name}_norm.weight": (head,) for name in "qk"}
    shapes = {f"model.layers.{index}.{name}": shape for index in range(LAYERS) for name, shape in layer.items()}
    shapes |= {"model.embed_tokens.weight": (config["vocab_size"], WIDTH), "model.norm.weight": (WIDTH,)}
    return shapes if config["tie_word_embeddings"] else shapes | {"lm_head.weight": (config["vocab_size"], WIDTH)}


def _write_bfloat16(path, shapes):
    random, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = random.normal(1 if "norm" in name else 0, 0.2, shape).astype(np.float32)
        block = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [len(data), len(data) + len(block)]}
        data += block
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)

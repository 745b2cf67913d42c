"""A model's tokenizer and chat template, as a GGUF file holds them."""

import re
from pathlib import Path
from typing import Any

import gguf

from experts.models.embedded.checkpoint import read_json

_SPLIT = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
# llama.cpp has each way of splitting text built in, under a name.
_SPLITTERS = {
    ("digits", "bytes and words"): "smollm",
    (_SPLIT % r"\p{N}{1,3}", "bytes"): "llama-bpe",
    (_SPLIT % r"\p{N}", "bytes"): "qwen2",
}
_TRAINING_MARK = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")  # an addition to Jinja by transformers


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = read_json(folder / "tokenizer.json", optional=True)
        self._settings = read_json(folder / "tokenizer_config.json", optional=True)
        self._generation = read_json(folder / "generation_config.json", optional=True)
        file = folder / "chat_template.jinja"
        self._template = file.read_text(encoding="utf-8") if file.is_file() else self._settings.get("chat_template")
        steps = (self._tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
        self._splitter = _SPLITTERS.get(tuple(map(_describe, steps)))  # type: ignore[arg-type]

    @property
    def convertible(self) -> bool:
        return bool(self._splitter and isinstance(self._template, str) and self._tokenizer["model"].get("merges"))

    def write(self, writer: gguf.GGUFWriter, size: int) -> None:
        """`size` is the number of embeddings, which are often padded past the last token."""
        model = self._tokenizer["model"]
        added = self._tokenizer.get("added_tokens", [])
        ids = model["vocab"] | {token["content"]: token["id"] for token in added}
        tokens, types = [f"[PAD{number}]" for number in range(size)], [gguf.TokenType.UNUSED] * size
        kinds = {t["id"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED for t in added}
        for text, number in ids.items():
            if number < size:
                tokens[number], types[number] = text, kinds.get(number, gguf.TokenType.NORMAL)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(str(self._splitter))
        writer.add_token_list(tokens)
        writer.add_token_types(types)
        writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]])
        writer.add_add_bos_token(False)  # a template that wants one writes it
        writer.add_chat_template(
            _TRAINING_MARK.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], str(self._template))
        )

        more = self._generation.get("eos_token_id")
        ends = [ids.get(self._token("eos_token")), *(more if isinstance(more, list) else [more])]
        ends = [end for end in dict.fromkeys(ends) if end is not None]
        if not ends:
            raise ValueError("its tokenizer_config.json names no eos_token")
        for add, end in zip((writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id), ends):  # noqa: B905
            add(end)
        writer.add_bos_token_id(ids.get(self._token("bos_token"), self._generation.get("bos_token_id") or ends[0]))

    def _token(self, role: str) -> str | None:
        token = self._settings.get(role)
        return token.get("content") if isinstance(token, dict) else token


def _describe(step: dict[str, Any]) -> str:
    if step["type"] == "Split" and step.get("behavior") == "Isolated" and not step.get("invert"):
        return str(step["pattern"].get("Regex"))
    if step["type"] == "ByteLevel" and not step.get("add_prefix_space"):
        return "bytes and words" if step.get("use_regex", True) else "bytes"
    return "digits" if step["type"] == "Digits" and step.get("individual_digits") else "unknown"

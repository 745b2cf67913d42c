"""The embedded model's process: fetches and loads it, then answers one JSON line with another."""

import json
import os
import re
import sys
import threading
import time
from pathlib import Path
from typing import Any, TextIO

_FILES = ["*.json", "*.safetensors", "*.jinja", "tokenizer.model"]
_QUANTISE_ABOVE_BYTES = 1.5e9  # below it float32 fits any laptop, and reads prompts four times as fast
_SHORTEST_LOOP = 90  # characters: a ruled line or a row of zeros is no loop
_OVERFLOW = re.compile(r"(maximum|max)[\w ]*(length|context)|too long|sequence length", re.I)


class _Worker:
    def __init__(self, replies: TextIO) -> None:
        self._replies = replies

    def say(self, **fields: Any) -> None:
        print(json.dumps(fields), file=self._replies, flush=True)

    def serve(self, source: str) -> None:
        try:
            runner = self._load(source, self._fetch(source))
        except Exception as error:
            self.say(fatal=f"Can't get the model {source}: {_root_cause(error)}.")
            return
        for line in sys.stdin:
            try:
                self.say(**_complete(runner, **json.loads(line)))
            except Exception as error:
                self.say(**{"overflow" if _OVERFLOW.search(str(error)) else "error": str(error)})

    def _fetch(self, source: str) -> Path:
        if folder := on_disk(source):
            return folder
        if not is_hub_name(source):
            raise ValueError("it is neither a folder nor a hub name such as OWNER/MODEL")
        import huggingface_hub as hub

        files: Any = hub.snapshot_download(source, allow_patterns=_FILES, ignore_patterns=["*/*"], dry_run=True)
        total = sum(file.file_size for file in files if file.will_download)
        self.say(progress=f"Downloading {source}, {total / 1e6:,.0f} MB, once.")
        progress = self._progress_bar(total)
        for file in sorted(files, key=lambda file: file.filename == "config.json"):  # last: it marks the end
            path = hub.hf_hub_download(source, file.filename, tqdm_class=progress)
        return Path(path).parent

    def _progress_bar(self, total: int) -> Any:
        from tqdm import tqdm

        say, done = self.say, 0

        class Progress(tqdm):  # type: ignore[misc]
            def update(self, n: float | None = 1) -> None:
                nonlocal done
                before, done = done, min(total, done + int(n or 0))
                if total and done * 10 // total > before * 10 // total:
                    say(progress=f"Downloaded {done / 1e6:,.0f} of {total / 1e6:,.0f} MB.")

        return Progress

    def _load(self, source: str, folder: Path) -> Any:
        from mistralrs import ModelDType, Runner, Which

        size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
        if not size:
            raise ValueError("it has no .safetensors weights")
        self.say(progress=f"Loading {source}.")
        weights: Any = Which.Plain(model_id=str(folder), dtype=ModelDType.F32)
        return Runner(
            which=weights,
            in_situ_quant="Q4K" if size > _QUANTISE_ABOVE_BYTES else None,
            token_source="none",
        )


def is_hub_name(source: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", source))


def on_disk(source: str) -> Path | None:
    """A folder of the user's, or a finished download. Neither needs the network."""
    if source and (folder := Path(source).expanduser()).is_dir():
        return folder
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(source, "config.json") if is_hub_name(source) else None
    return Path(config).parent if isinstance(config, str) and _is_whole(Path(config).parent) else None


def _complete(runner: Any, messages: list[dict[str, str]], max_tokens: int, pattern: str | None) -> dict[str, Any]:
    from mistralrs import ChatCompletionRequest

    def send(**options: Any) -> Any:
        request = ChatCompletionRequest(
            model="default", messages=messages, temperature=0, enable_thinking=False, **options
        )
        return runner.send_chat_completion_request(request)

    guide = {"grammar": pattern, "grammar_type": "regex"} if pattern else {}
    stream, text, written = send(max_tokens=max_tokens, stream=True, **guide), "", 0
    for chunk in stream:
        text, written = text + (chunk.choices[0].delta.content or ""), written + 1
        if chunk.usage:
            counts = {"prompt_tokens": chunk.usage.prompt_tokens, "completion_tokens": chunk.usage.completion_tokens}
            return {"text": text, "cut_off": chunk.choices[0].finish_reason == "length", **counts}
        if (once := without_loop(text)) is not None:
            del stream  # which ends the generation, before its usage is reported
            return {"text": once, "prompt_tokens": send(max_tokens=1).usage.prompt_tokens, "completion_tokens": written}
    raise RuntimeError("its reply ended early")


def without_loop(text: str) -> str | None:
    """Small models get stuck repeating themselves. If `text` ends so, it is given with the repeats left out."""
    for period in range(1, len(text) // 3 + 1):
        span = max(3 * period, _SHORTEST_LOOP)
        if len(text) >= span and text[-1] == text[-1 - period] and text[-span:-period] == text[period - span :]:
            while len(text) > period and text[-1] == text[-1 - period]:
                text = text[:-1]
            return text
    return None


def _is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {"model.safetensors"}
    return all((folder / name).exists() for name in [*weights, "tokenizer.json", "tokenizer_config.json"])


def _root_cause(error: BaseException) -> str:
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    without_backtrace = re.split(r"\n\s*0: ", str(error))[0]
    return " ".join(without_backtrace.split())[:300].rstrip(".")


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the runtime logs to stdout
    _Worker(replies).serve(sys.argv[1])

"""What a `local` name stands for, and getting it from the hub."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from experts.models.embedded.architectures import count_parameters, require_loadable
from experts.models.embedded.checkpoint import read_json, weight_files
from experts.models.embedded.gguf_header import read_header

_SHORT_NAMES = {
    "local": "HuggingFaceTB/SmolLM3-3B",
    "local:small": "HuggingFaceTB/SmolLM3-3B",
    "local:tiny": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(?:/(?P<file>(?:\w[\w.-]*/)*\w[\w.+-]*\.gguf))?")
_SIZE_IN_NAME = re.compile(r"(?<![^-_./])(\d+(?:\.\d+)?)([MB])(?![^-_.])", re.I)
_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_FILES = (".json", ".safetensors", ".jinja", "tokenizer.model")


def source_of(name: str) -> str:
    return _SHORT_NAMES.get(name) or name.removeprefix("local:")


def is_hub_name(source: str) -> bool:
    match = _HUB_NAME.fullmatch(source)
    return bool(match and not match["repo"].endswith(".gguf"))


def on_disk(source: str) -> Path | None:
    """A folder or file of the user's, or a finished download. Neither needs the network."""
    if source and (path := Path(source).expanduser()).exists():
        return path
    if not is_hub_name(source):
        return None
    from huggingface_hub import try_to_load_from_cache

    repo, parts = _split(source)
    found = [try_to_load_from_cache(repo, name) for name in parts or ["config.json"]]
    if not all(isinstance(each, str) for each in found):
        return None
    path = Path(str(found[0]))
    return path if parts else path.parent if _is_whole(path.parent) else None


def parameters(source: str) -> float | None:
    """The model's size, from at most one small download. None if it can't be had, which loading will explain."""
    try:
        if source not in _SHORT_NAMES.values():  # whose names are known to give their sizes
            if path := on_disk(source):
                return read_header(path).parameters if path.is_file() else count_parameters(_config(path))
            if is_hub_name(source) and not source.endswith(".gguf"):
                return count_parameters(_hub_config(source))
    except Exception:  # the hub's client raises errors of many families
        return None
    sizes = [float(number) * (1e6 if unit in "mM" else 1e9) for number, unit in _SIZE_IN_NAME.findall(source)]
    return max(sizes, default=None)


def fetch(source: str, notify: Callable[[str], None]) -> Path:
    """A GGUF file, or a folder with a checkpoint that can be converted to one."""
    path = on_disk(source) or _download(source, notify)
    if path.is_dir():
        if not weight_files(path):
            raise ValueError("it has no .safetensors weights. For a GGUF file, name the file itself")
        require_loadable(_config(path))
    return path


def _download(source: str, notify: Callable[[str], None]) -> Path:
    if not is_hub_name(source):
        raise ValueError("it is neither a folder, a GGUF file, nor a hub name such as OWNER/MODEL")
    import huggingface_hub as hub

    repo, parts = _split(source)
    if not parts:
        require_loadable(_hub_config(repo))
    listed = hub.list_repo_tree(repo, recursive=bool(parts))
    sizes = {file.path: file.size for file in listed if isinstance(file, hub.RepoFile)}
    names = [name for name in sizes if (name in parts if parts else name.endswith(_FILES))]
    if not any(name.endswith((".safetensors", ".gguf")) for name in names):
        raise ValueError(f"{repo} has no {parts[0] if parts else '.safetensors weights'}")
    total = sum(sizes[name] for name in names if not isinstance(hub.try_to_load_from_cache(repo, name), str))
    notify(f"Downloading {source}, {total / 1e6:,.0f} MB, once.")
    progress, paths = _progress_bar(total, notify), {}
    for name in sorted(names, key=lambda name: name.endswith(".safetensors")):  # last: they mark the end
        paths[name] = Path(hub.hf_hub_download(repo, name, tqdm_class=progress))
    return paths[parts[0]] if parts else paths["config.json"].parent


def _split(source: str) -> tuple[str, list[str]]:
    """The repository, and each part of the GGUF file if one is named."""
    owner, name, *file = source.split("/", 2)
    if file and (part := _PART.search(file[0])):
        stem = file[0][: part.start()]
        file = [f"{stem}-{number + 1:05}-of-{part[1]}.gguf" for number in range(int(part[1]))]
    return f"{owner}/{name}", file


def _config(folder: Path) -> dict[str, Any]:
    return read_json(folder / "config.json")


def _hub_config(repo: str) -> dict[str, Any]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return read_json(Path(hf_hub_download(repo, "config.json", tqdm_class=_progress_bar(0, print))))
    except RemoteEntryNotFoundError:
        raise ValueError(f"it has no config.json. If it holds GGUF files, name one: local:{repo}/FILE.gguf") from None


def _is_whole(folder: Path) -> bool:
    needed = [*weight_files(folder), folder / "tokenizer.json", folder / "tokenizer_config.json"]
    return len(needed) > 2 and all(path.exists() for path in needed)


def _progress_bar(total: int, notify: Callable[[str], None]) -> Any:
    from tqdm import tqdm

    done = 0

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            nonlocal done
            before, done = done, min(total, done + int(n or 0))
            if total and done * 10 // total > before * 10 // total:
                notify(f"Downloaded {done / 1e6:,.0f} of {total / 1e6:,.0f} MB.")

    return Progress

"""Reading a Hugging Face model folder: its JSON files, and its safetensors weights a few rows at a time."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_TYPES = {"F32": ("<f4", 4), "F16": ("<f2", 2), "BF16": ("<u2", 2)}
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: str
    file: Path
    offset: int

    def rows(self) -> Iterator["NDArray[np.float32]"]:
        """Blocks of whole rows. The safetensors library can't give bfloat16 to numpy, nor part of a tensor's bytes."""
        import numpy as np

        if self.type not in _TYPES:
            raise ValueError(f"its tensor {self.name} is of type {self.type}, not one of {', '.join(_TYPES)}")
        width, left = self.shape[-1], math.prod(self.shape)
        with self.file.open("rb") as file:
            file.seek(self.offset)
            while count := min(left, max(_VALUES_AT_ONCE // width, 1) * width):
                values = np.frombuffer(file.read(count * _TYPES[self.type][1]), _TYPES[self.type][0])
                if self.type == "BF16":  # the upper half of a float32
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                yield values.astype(np.float32, copy=False).reshape(-1, width)
                left -= count


def read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    if not path.is_file():
        if optional:
            return {}
        raise ValueError(f"it has no {path.name}")
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise ValueError(f"its {path.name} is not a JSON object") from None


def weight_files(folder: Path) -> list[Path]:
    """The files that the weights should be in. A folder may hold a second copy under other names."""
    if index := read_json(folder / "model.safetensors.index.json", optional=True):
        return [folder / name for name in sorted(set(index["weight_map"].values()))]
    return sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("*.safetensors"))


def read_tensors(folder: Path) -> list[Tensor]:
    tensors = []
    for path in weight_files(folder):
        size = path.stat().st_size
        with path.open("rb") as file:
            start = 8 + int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(start - 8)) if start <= size else {}
        header.pop("__metadata__", None)
        if not header or any(start + entry["data_offsets"][1] > size for entry in header.values()):
            raise ValueError(f"its {path.name} is cut short or is not a safetensors file")
        tensors += [
            Tensor(name, tuple(entry["shape"]), entry["dtype"], path, start + entry["data_offsets"][0])
            for name, entry in header.items()
        ]
    return tensors

"""Images, as an endpoint takes them."""

import base64
from pathlib import Path

from experts.models.protocol import ImagesRefusedError

_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_MOST_MIB = 20


def is_image(name: str) -> bool:
    return Path(name).suffix.lower() in _TYPES


def data_url(path: Path) -> str:
    if not is_image(path.name) or path.stat().st_size > _MOST_MIB * 2**20:
        raise ImagesRefusedError(f"{path.name} can't be shown: use PNG, JPEG, GIF or WebP of up to {_MOST_MIB} MiB.")
    return f"data:image/{_TYPES[path.suffix.lower()]};base64,{base64.b64encode(path.read_bytes()).decode()}"

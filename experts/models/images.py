"""Images, as an endpoint takes them."""

import base64
import io
from functools import lru_cache
from pathlib import Path

from experts.models.protocol import ImagesRefusedError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_MOST_MIB = 50
_MOST_SENT_BYTES = 3_700_000  # as base64, under the 5 MB that Anthropic takes
_LONGEST_SIDE, _SCALED_SIDE = 8000, 2000


def is_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def data_url(path: Path) -> str:
    status = path.stat()
    if status.st_size > _MOST_MIB << 20:
        raise ImagesRefusedError(f"{path.name} can't be shown, as it is over {_MOST_MIB} MiB.")
    return _data_url(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _data_url(path: Path, size: int, *version: int) -> str:
    """Typed by its content. Only one that is too large is decoded."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as image:
            if size <= _MOST_SENT_BYTES and max(image.size) <= _LONGEST_SIDE:
                kind, content = (image.format or "").lower().replace("mpo", "jpeg"), path.read_bytes()
            else:
                image.thumbnail((_SCALED_SIDE, _SCALED_SIDE))
                upright = ImageOps.exif_transpose(image).convert("RGBA")
                flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
                flat.convert("RGB").save(scaled := io.BytesIO(), "JPEG", quality=85)
                kind, content = "jpeg", scaled.getvalue()
    except (OSError, ValueError, Image.DecompressionBombError):
        raise ImagesRefusedError(f"{path.name} can't be shown: it is not a whole PNG, JPEG, GIF or WebP.") from None
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

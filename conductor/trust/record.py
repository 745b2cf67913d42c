"""Which files the user trusts, by path and content. No setting says where this is kept."""

import hashlib
import os
from pathlib import Path

import platformdirs

from conductor.errors import InputError


def is_trusted(path: Path, content: bytes) -> bool:
    try:
        return _entry(path).read_bytes() == _line(path, content)
    except OSError:
        return False


def grant(path: Path, content: bytes) -> None:
    entry = _entry(path)
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        entry.write_bytes(_line(path, content))
    except OSError as error:
        raise InputError(
            f"Can't record the trust in {entry.parent}: {error.strerror}. Name the file in CONDUCTOR_CONFIG instead."
        ) from None


def withdraw(path: Path) -> bool:
    """Whether there was any trust to withdraw."""
    try:
        _entry(path).unlink()
    except FileNotFoundError:
        return False
    return True


def _entry(path: Path) -> Path:
    """A link is not followed: a trusted file's relative commands would start another folder's programs."""
    return platformdirs.user_state_path("metaconductor") / "trusted" / hashlib.sha256(os.fsencode(path)).hexdigest()


def _line(path: Path, content: bytes) -> bytes:
    return b"%s  %s\n" % (hashlib.sha256(content).hexdigest().encode(), os.fsencode(path))

"""A settings file, read once, so that the content which is judged is the content which is used."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from conductor.errors import InputError
from conductor.trust import record
from conductor.trust.harmless import Place
from conductor.trust.listing import listing, name_of
from conductor.trust.question import asker


def found_path() -> Path:
    return Path("conductor.toml").absolute()


@dataclass(frozen=True, repr=False)
class SettingsFile:
    path: Path
    content: bytes
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
            return cls(path, content, tomllib.loads(content.decode("utf-8-sig")))
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"Can't read the settings in {path}: {error}") from None

    @classmethod
    def find(cls) -> Self | None:
        """The working directory's, if it has one."""
        if not Path("conductor.toml").exists():
            return None
        if not (path := found_path()).is_file():  # a link to a device would never end
            raise InputError(f"Can't read the settings in {path}: it is not a regular file.")
        return cls.read(path)

    @property
    def trusted(self) -> bool:
        return record.is_trusted(self.path, self.content)

    def obtain_trust(self, unsafe: Mapping[Place, Any]) -> None:
        ask = asker.get()
        if not (ask and ask(self.path, listing(unsafe))):
            raise InputError(
                f"{self.path} is not trusted as it is now, and sets {', '.join(map(name_of, unsafe))}. "
                "Read it, and if you agree, run `conductor trust` in its folder."
            )
        record.grant(self.path, self.content)

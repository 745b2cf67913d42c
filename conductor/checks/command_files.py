"""Which of the user's files a test command uses, also by way of a Makefile or package.json."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from experts.repository.edits import source_of
from experts.repository.kinds import is_source
from sandbox import Workspace
from sandbox.needs import shell_words, started_by

_INTERPRETERS = ("sh", "bash", "zsh", "source", "python", "node", "tsx", "ruby", "perl", "php", "pytest")
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_JUDGES = re.compile(r"(?<![a-z])(?:(?:run)?tests?|checks?|verify)(?![a-z])", re.IGNORECASE)


class CommandFiles:
    def __init__(self, workspace: Workspace, command: str) -> None:
        self._files = workspace.files(workspace.originals)
        inner = list(self._npm_scripts()) if "npm" in shell_words(command) else []
        self._uses_make = any("make" in shell_words(each) for each in [command, *inner])
        makefiles = list(filter(self.is_makefile, self._files))
        inner += (line for name in makefiles for line in self._recipes(name))
        # A recipe may as well start the program that is to be mended, so there only a name tells what judges it.
        indirect = {name for each in inner for name in self._started_by(each)}
        self.scripts = self._started_by(command) | set(filter(_JUDGES.search, indirect))
        """They are the tests, or run them."""
        if not any(is_source(name) and name not in self.scripts for name in self._files):
            self.scripts = set()  # then the script is itself the work
        self.used = {*self._called(shell_words(command), command), *indirect, *makefiles}

    def is_makefile(self, name: str) -> bool:
        return self._uses_make and (posixpath.basename(name) in _MAKEFILES or name.endswith(".mk"))

    def _npm_scripts(self) -> Iterator[str]:
        for name in self._files:
            if posixpath.basename(name) == "package.json" and "node_modules" not in name:
                with suppress(ValueError, AttributeError):
                    scripts = json.loads(source_of(self._files, name)).get("scripts", {}).values()
                    yield from (f"cd ./{posixpath.dirname(name)}; {script}" for script in scripts)

    def _recipes(self, makefile: str) -> Iterator[str]:
        lines = (line for line in source_of(self._files, makefile).split("\n") if line.startswith("\t"))
        return (f"cd ./{posixpath.dirname(makefile)}; {line.strip().lstrip('@-+')}" for line in lines)

    def _started_by(self, command: str) -> set[str]:
        return self._called(started_by(command, _INTERPRETERS), command)

    def _called(self, words: list[str], command: str) -> set[str]:
        """From the top, or from a folder that the command goes into."""
        folders = {".", *shell_words(command)}
        paths = (posixpath.normpath(f"{folder}/{word.partition('::')[0]}") for word in words for folder in folders)
        return {path for path in paths if path in self._files}

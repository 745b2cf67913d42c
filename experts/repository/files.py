"""The expert that lists, searches, reads and edits the run's files. It executes nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path

from experts.protocol import Context, ExpertError, Output
from experts.repository.edits import file_named, lines_of, replaced, rewritten
from experts.repository.patches import find_patches
from experts.text import fences, parse_python
from sandbox.decoding import NotTextError, decode

_BLOCK = re.compile(r"^<{5,9} ?SEARCH *\n(.*?)\n?^={5,9} *\n(.*?)\n?^>{5,9} ?REPLACE", re.MULTILINE | re.DOTALL)
_RANGE = re.compile(r"[ :,]+(?:lines? )?(\d{1,9})(?:(?: ?[-:,] ?| | to )(\d{1,9}))?\Z")
_MOST_LISTED, _MOST_FOUND, _LINES_AT_ONCE, _MOST_CHARACTERS, _WIDTH = 200, 50, 200, 12_000, 200
_LARGEST = 4 << 20
_USAGE = (
    "Send one of: `list FOLDER`; `search TEXT`; `read FILE` or `read FILE 40-90`; `write FILE` with the content below "
    "it; or `edit FILE` with, on the lines below it, `<<<<<<< SEARCH`, the old lines, `=======`, the new lines, and "
    "`>>>>>>> REPLACE`."
)
_Files = Mapping[str, Path]


class Files:
    name = "Files"
    description = f"Lists, searches, reads and edits the files, so that you need not retype them. {_USAGE}"
    ordered = pure = built_in = True

    def consult(self, instruction: str, context: Context) -> Output:
        files = context.files
        line, _, body = _unfenced(instruction.replace("\r\n", "\n")).partition("\n")
        verb, _, subject = (part.strip("`: ") for part in line.strip().partition(" "))
        match verb.lower():
            case "list" | "ls":
                return Output(_listing(files, subject))
            case "search" | "grep" | "find":
                return Output(_search(files, subject))
            case "read" | "cat" | "view":
                return Output(_read(files, subject))
            case "write" | "create":
                return _written({subject.removeprefix("./"): f"{_unfenced(body)}\n".encode()})
            case "edit" if blocks := _BLOCK.findall(body):
                name = _find(files, subject)
                edited = rewritten(name, _bytes(files, name), lambda text: reduce(_replace, blocks, text))
                return _written({name: edited})
        if not (patches := find_patches(instruction)):
            raise ExpertError(f"That is no command of mine. {_USAGE}")
        changes = {name: content for patch in patches for name, content in patch.changes(files).items()}
        if None in changes.values():
            raise ExpertError("Nothing was changed. To delete or move a file, use Expert Shell.")
        return _written({name: content or b"" for name, content in changes.items()})


def _replace(text: str, block: tuple[str, str]) -> str:
    return replaced(text, *block)


def _unfenced(text: str) -> str:
    blocks = fences(text)
    return blocks[0].body if len(blocks) == 1 and text.startswith("```") and text.endswith("```") else text


def _written(contents: dict[str, bytes]) -> Output:
    broken = [name for name, data in contents.items() if name.endswith(".py") and not parse_python(decode(data))]
    warning = f" But {', '.join(broken)} is no longer valid Python: check the indentation." if broken else ""
    return Output(f"Wrote {', '.join(contents)}.{warning}", files=contents)


def _within(files: _Files, place: str) -> list[str]:
    place = place.removeprefix("./").strip("/")
    return [
        name for name in files if place in ("", ".") or f"{name}/".startswith(f"{place}/") or fnmatchcase(name, place)
    ]


def _listing(files: _Files, place: str) -> str:
    if not (names := _within(files, place)):
        raise ExpertError(f"There are no files in {place or 'the working directory'}.")
    if len(names) > _MOST_LISTED:  # then only what is nearest the top, with a count for each folder
        depth = place.strip("./").count("/") + bool(place.strip("./")) + 1
        counts = Counter("/".join(name.split("/")[:depth]) for name in names)
        names = [name if name in files else f"{name}/ ({count:,} files)" for name, count in counts.items()]
    return _capped(names, _MOST_LISTED)


def _search(files: _Files, wanted: str) -> str:
    """For plain text: a model's regular expression could take for ever, and this runs outside the sandbox."""
    text, _, place = wanted.rpartition(" ")
    names = _within(files, place) if text and re.search(r"[./]|^tests?$|^src$", place) else []
    text = text.removesuffix(" in") if names else wanted
    text = text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'" else text
    if not text:
        raise ExpertError("Say what to search for.")
    found = [hit for name in names or files for hit in _hits(files, name, text)]
    return (
        _capped(found, _MOST_FOUND)
        or f"No line has the text {text!r}. For a regular expression, use grep in Expert Shell."
    )


def _hits(files: _Files, name: str, text: str) -> Iterator[str]:
    try:
        lines = lines_of(decode(_bytes(files, name)))
    except (ExpertError, NotTextError):
        return
    for number, line in enumerate(lines, 1):
        if text in (line.lower() if text.islower() else line):
            yield f"{name}:{number}: {line.strip()[:_WIDTH]}"


def _read(files: _Files, subject: str) -> str:
    span = None if subject in files else _RANGE.search(subject)
    name = _find(files, subject[: span.start()] if span else subject)
    try:
        lines = lines_of(decode(_bytes(files, name)))
    except NotTextError as error:
        raise ExpertError(f"{name} can't be shown: {error}.") from None
    first = max(1, int(span[1])) if span else 1
    last = int(span[2]) if span and span[2] else first + _LINES_AT_ONCE - 1
    if not (text := "".join(lines[first - 1 : last]).replace("\r\n", "\n")):
        return f"{name} has {len(lines):,} lines."
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS].rpartition("\n")[0] or f"{text[:_MOST_CHARACTERS]}..."
    return f"{name}, lines {first}-{first + len(lines_of(text)) - 1} of {len(lines)}:\n{text.rstrip()}"


def _find(files: _Files, name: str) -> str:
    if found := file_named(name, files):
        return found
    alike = [each for each in files if Path(each).name == Path(name).name]
    raise ExpertError(
        f"There is no file {name}. " + (f"There are: {', '.join(alike[:10])}." if alike else "Try `list`.")
    )


def _bytes(files: _Files, name: str) -> bytes:
    if files[name].stat().st_size > _LARGEST:
        raise ExpertError(f"{name} is over {_LARGEST >> 20} MiB. Use Python for it.")
    return files[name].read_bytes()


def _capped(lines: list[str], most: int) -> str:
    return "\n".join([*lines[:most], f"... and {len(lines) - most:,} more"] if len(lines) > most else lines)

"""The expert that lists, searches, reads and edits the run's files. It executes nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path

from experts.protocol import Context, ExpertError, Output
from experts.repository import braces
from experts.repository.definitions import require_whole, updated
from experts.repository.edits import file_named, line_end, lines_of, replaced, rewritten, source_of
from experts.repository.patches import changes_of, find_patches
from experts.text import parse_python
from sandbox.decoding import NotTextError, decode
from sandbox.languages import by_suffix

_BLOCK = re.compile(r"^<{5,9} ?SEARCH *(\n.*?)^>{5,9} ?REPLACE", re.MULTILINE | re.DOTALL)
_DIVIDER = re.compile(r"\n={5,9} *(?=\n)")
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
            case "write" | "create" | "replace":
                return _written(_whole(files, subject, _unfenced(body), may_remove=verb.lower() == "replace"))
            case "update":
                name = _find(files, subject)
                return _written({name: rewritten(name, _bytes(files, name), lambda old: updated_in(name, old, body))})
            case "edit" if blocks := _BLOCK.findall(body):
                name = _find(files, subject)
                edited = rewritten(name, _bytes(files, name), lambda text: reduce(_replace, blocks, text))
                return _written({name: edited})
        if not (patches := find_patches(instruction)):
            raise ExpertError(f"That is no command of mine. {_USAGE}")
        return _written(changes_of(patches, files))


def updated_in(name: str, old: str, new: str) -> str:
    """With the functions of `new`."""
    language = by_suffix(name)
    return braces.updated(name, language, old, new) if language and language.run else updated(name, old, new)


def _replace(text: str, block: str) -> str:
    """A divider may also be a line of the file. The longest text above one that the file has is then meant."""
    readings = [(block[1 : each.start()], block[each.end() + 1 : -1]) for each in _DIVIDER.finditer(block)][:20]
    if not readings:
        raise ExpertError("That block has no line of ======= between the old lines and the new.")
    flat = " ".join(text.split())
    return replaced(
        text, *next((each for each in reversed(readings) if " ".join(each[0].split()) in flat), readings[0])
    )


def _whole(files: _Files, name: str, text: str, may_remove: bool) -> dict[str, bytes | None]:
    if (name := name.removeprefix("./")) not in files or not (old := source_of(files, name)):
        return {name: f"{text}\n".encode()}
    require_whole(name, old, text, may_remove)
    return {name: rewritten(name, _bytes(files, name), lambda _: f"{text}\n".replace("\n", line_end(old)))}


def _unfenced(text: str) -> str:
    """Whatever fences lie between the first line's and the last's."""
    first, *inner = text.strip("\n").split("\n")
    is_fenced = inner and first.startswith("```") and inner[-1].startswith("```") and not inner[-1].strip("` ")
    return "\n".join(inner[:-1]) if is_fenced else text


def _written(changes: Mapping[str, bytes | None]) -> Output:
    contents = {name: data for name, data in changes.items() if data is not None}
    removed = [name for name in changes if name not in contents]
    said = [f"{verb} {', '.join(names)}." for verb, names in (("Wrote", contents), ("Removed", removed)) if names]
    if broken := [name for name, data in contents.items() if name.endswith(".py") and not parse_python(decode(data))]:
        said.append(f"But {', '.join(broken)} is no longer valid Python: check the indentation.")
    return Output(" ".join(said), files=contents, removed=removed)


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

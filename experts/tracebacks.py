"""An exception in someone's expert, in one line."""

import traceback
from pathlib import Path

from experts.text import shorten

_OUR_FOLDER = Path(__file__).parent


def describe_error(error: BaseException) -> str:
    """One line with the place in the expert's own code, as its author gets no traceback."""
    kind = type(error).__name__
    text = shorten(traceback.format_exception_only(error)[-1].strip(), 2000)
    text = kind + text.partition(kind)[2] if kind in text else f"{kind}: {shorten(str(error), 2000)}"
    if isinstance(error, SyntaxError) and error.filename:
        return f"{text} ({Path(error.filename).name}, line {error.lineno})"
    frames = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    theirs = [(file, line) for file, line in frames if not _is_machinery(file)]
    if not theirs:
        return text
    file, line = [place for place in theirs if place[0] == theirs[0][0]][-1]
    return f"{text} ({file.name}, line {line})"


def _is_machinery(file: Path) -> bool:
    standard_library = Path(traceback.__file__).parent
    in_standard_library = file.is_relative_to(standard_library) and "site-packages" not in file.parts
    # Once anything has imported the backport of importlib.metadata, it is what loads entry points.
    imports = file.name.startswith("<frozen") or file.parent.name == "importlib_metadata"
    return in_standard_library or imports or file.is_relative_to(_OUR_FOLDER) or "anyio" in file.parts

"""The one place where a user's bytes become text: UTF-8, UTF-16, UTF-32 or Windows-1252."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO

WINDOWS = "cp1252"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_REGIONAL = ("cp1250", "cp1251", "mac-roman", "gb18030", "cp932", "cp949")
_PIECE = 1 << 20
# Nearly any bytes are valid Windows-1252. These are another script, or UTF-8 that is damaged elsewhere.
_GIBBERISH = re.compile("[^\0-\x7f]{5}|[ÂÃ][\xa0-\xbf—]|â[€ˆ‰]")


class NotTextError(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"line {line} holds bytes that are not text in UTF-8, UTF-16 or Windows-1252")
        self.line = line


def decode(data: bytes, *, whole: bool = True) -> str:
    """With no byte order mark, and line ends as they were. Unless `whole`, the data may end within a character."""
    file = io.BytesIO(data)
    return "".join(read_pieces(file, encoding_of(file), whole=whole))


def encoding_of(file: IO[bytes]) -> str:
    """A codec's name. Given every encoding to choose from, chardet guesses wrongly at short texts."""
    import chardet

    start = next(_pieces(file), b"")
    sample = next((piece for piece in _pieces(file) if not piece.isascii()), start)
    guess = chardet.detect(sample, max_bytes=_PIECE, include_encodings=("ascii", *_UNICODE, WINDOWS))
    return codecs.lookup(guess["encoding"] or "utf-8").name


def likely_encoding(file: IO[bytes]) -> str:
    """For a preview, which may guess more widely, as it says that it guesses."""
    import chardet

    start = next(_pieces(file), b"")
    sample = next((piece for piece in islice(_pieces(file), 16) if not piece.isascii()), start)
    guess = chardet.detect(sample, max_bytes=_PIECE, include_encodings=("ascii", *_UNICODE, WINDOWS, *_REGIONAL))
    return codecs.lookup(guess["encoding"] or "utf-8").name


def read_pieces(file: IO[bytes], encoding: str, *, whole: bool = True) -> Iterator[str]:
    """The text of a file of any size, in bounded memory."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for piece in _pieces(file):
            text = decoder.decode(piece)
            if "\0" in text:
                raise NotTextError(line + text.count("\n", 0, text.index("\0")))
            if encoding == WINDOWS and _GIBBERISH.search(text):
                raise NotTextError(line + piece.decode(errors="replace").partition("\ufffd")[0].count("\n"))
            line += text.count("\n")
            yield text
        decoder.decode(b"", final=whole)
    except UnicodeDecodeError as error:
        raise NotTextError(line + error.object[: error.start].decode(encoding, "replace").count("\n")) from None


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _PIECE), b"")

import pytest

from sandbox.decoding import NotTextError, decode

WESTERN = ["café", "5 × 3?", "£5 + £3", "20°C in F?", "½ + ¼", "It’s “fine”", "x² – 4 = 0", "Größe\r\n", "« été »"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_texts_are_read_exactly(encoding):
    assert [decode(text.encode(encoding)) for text in WESTERN] == WESTERN


@pytest.mark.parametrize("text", ["", "二加二", "Сколько?", "😀", "a\x1b[0mb", "+AGE-", "~{ab~}", "a\x1a"])
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_into_a_file_decides(encoding):
    text = "What is 2 + 2?\n" * 100_000 + "A café.\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_start_of_a_file_may_end_within_a_character(encoding):
    assert decode("naïve café".encode(encoding)[:-1], whole=False) == "naïve caf"


@pytest.mark.parametrize(
    "data",
    [
        "a\nСколько будет два?".encode("cp1251"),
        "a\n二加二等于多少".encode("gbk"),
        "a\n二足す二はいくつ".encode("shift_jis"),
        "café\n".encode() + b"\xff",
        "a\nb".encode("utf-16")[:-1],
        b"a\nb\0",
    ],
)
def test_other_encodings_and_damage_are_refused_with_the_line(data):
    with pytest.raises(NotTextError, match="line 2 "):
        decode(data)

import pytest

from conductor.records.redaction import PieceRedactor

TEXT = "sk-sk-secret-1 and sk-sec, sk-secret-1"


@pytest.mark.parametrize("size", range(1, 14))
def test_a_secret_is_hidden_however_it_is_cut(size):
    redactor = PieceRedactor(["sk-secret-1"])
    pieces = [redactor.feed(TEXT[at : at + size]) for at in range(0, len(TEXT), size)]
    assert "".join([*pieces, redactor.flush()]) == "sk-[secret] and sk-sec, [secret]"

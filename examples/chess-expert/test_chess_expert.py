import pytest
from chess_expert import chess_board

from experts.testing import consult


@pytest.mark.parametrize(
    ("instruction", "mate"),
    [
        ("1. f3 e5 2. g4", "Qh4#"),
        ("f2f3 e7e5 g2g4", "Qh4#"),
        ("Find a mate in 1. The game: 1.f3?! e5 {solid} 2.g4?? 2... What should Black play?", "Qh4#"),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w Q - 0 1", "Ra8#"),
        ("FEN: 6k1/5ppp/8/8/8/8/8/R3K3 b Q - 0 1, then Kh8", "Ra8#"),
    ],
)
def test_finds_the_mate(instruction, mate):
    reply = consult(chess_board, instruction)
    assert reply.value == mate
    assert reply.output.endswith(f"Mates in one: {mate}")


@pytest.mark.parametrize(
    ("instruction", "ending"),
    [
        ("1. e4 f5 2. Qh5+", "Black to move, in check.\nLegal moves: g6\nMates in one: none"),
        ("1. f3 e5 2. g4 Qh4# 0-1", "White is checkmated."),
        ("7k/5Q2/6K1/8/8/8/8/8 b - - 0 1", "Black is stalemated."),
    ],
)
def test_reports_the_position(instruction, ending):
    assert consult(chess_board, instruction).output.endswith(ending)


@pytest.mark.parametrize(
    ("instruction", "cause"),
    [
        ("1. e4 e5 2. Ke3", "At move 2, Ke3 is not legal. Legal moves: Ba6"),
        ("1. Nf3 e5 2. d4 e4 3. Nd2", "Nd2 is ambiguous"),
        ("1. e4 e5 2. Nf9", "'Nf9' is no move"),
        ("1. e4 castles 2. d4", "'castles' is no move"),
        ("8/8/8/8/8/8/8/8 w", "can't arise"),
        ("Who wins?", "There is no game here"),
    ],
)
def test_refuses_what_it_cannot_play(instruction, cause):
    reply = consult(chess_board, instruction)
    assert not reply.ok
    assert cause in reply.output


def test_draws_the_board_at_the_size_in_its_options(tmp_path):
    reply = consult(chess_board, {"game": "1. e4", "picture": True}, options={"picture_size": 123}, folder=tmp_path)
    assert reply.files == ["board.svg"]
    assert 'width="123"' in next(tmp_path.rglob("board.svg")).read_text()


def test_a_bad_argument_is_named():
    assert "picture: Input should be a valid boolean" in consult(chess_board, {"game": "e4", "picture": "big"}).output

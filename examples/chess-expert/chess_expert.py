"""A chess board as an expert: it plays moves, and reports the position, the legal moves and the mates in one."""

import re
from typing import Annotated

import chess
import chess.svg
from pydantic import BaseModel, Field, PositiveInt

from experts import ExpertError, Output, expert

_FEN = re.compile(
    r"(?:[1-8pnbrqkPNBRQK]{1,8}/){7}[1-8pnbrqkPNBRQK]{1,8}(?: [wb](?: [KQkq-]+ [a-h36-]+(?: \d+ \d+)?)?)?"
)
_MOVE = re.compile(r"(?:[KQRBN]?[a-h]?[1-8]?[x-]?[a-h][1-8](?:=?[QRBNqrbn])?|[O0]-[O0](?:-[O0])?)[+#]?")
_MOVE_NUMBER = re.compile(r"\b\d+ ?\.+")
_NUMBERED_MOVE = re.compile(rf"{_MOVE_NUMBER.pattern} ?{_MOVE.pattern}")
_ANNOTATION = re.compile(r"\{[^{}]*\}|\[[^][]*\]|\$\d+|1-0|0-1|1/2-1/2")
_SYNTAX = "Send a game such as `1. f3 e5 2. g4`, or a FEN position and any moves to play from it."


class ChessOptions(BaseModel):
    """`[options.Chess]` in conductor.toml."""

    picture_size: PositiveInt = 400


@expert("Chess", pure=True)
def chess_board(
    game: Annotated[str, Field(description="All moves, such as `1. f3 e5 2. g4`, or a FEN position and any moves")],
    options: ChessOptions,
    picture: Annotated[bool, Field(description="Also draw the board")] = False,
) -> Output:
    """Plays moves on a real board, and returns the position, the legal moves and every mate in one."""
    board = _play(game)
    moves = sorted(board.san(move) for move in board.legal_moves)
    mates = [move for move in moves if move.endswith("#")]
    report = f"{board}\nFEN: {board.fen()}\n{_state(board)}"
    if moves:
        report += f"\nLegal moves: {' '.join(moves)}\nMates in one: {' '.join(mates) or 'none'}"
    files = {"board.svg": chess.svg.board(board, size=options.picture_size)} if picture else {}
    if not mates:
        return Output(report, files=files)
    # With a value and what produced it, an answer that equals the value counts as computed.
    return Output(report, value=mates[0], code=board.fen(), files=files)


def _play(game: str) -> chess.Board:
    fen = _FEN.search(game)
    board = _position(fen[0]) if fen else chess.Board()
    moves = _moves(game[fen.end() :] if fen else game)
    if not fen and not moves:
        raise ExpertError(f"There is no game here. {_SYNTAX}")
    for move in moves:
        try:
            board.push_san(move)
        except ValueError as error:
            fault = "ambiguous" if isinstance(error, chess.AmbiguousMoveError) else "not legal"
            legal = " ".join(sorted(board.san(move) for move in board.legal_moves)) or "none"
            raise ExpertError(f"At move {board.fullmove_number}, {move} is {fault}. Legal moves: {legal}") from error
    return board


def _position(fen: str) -> chess.Board:
    try:
        board = chess.Board(fen)
    except ValueError as error:
        raise ExpertError(f"The FEN can't be read: {error}") from error
    if not board.is_valid():
        raise ExpertError(f"The position {fen} can't arise in a game.")
    return board


def _moves(text: str) -> list[str]:
    """Words may come before the moves and after them. A word among them could be a mistyped move."""
    text = _ANNOTATION.sub(" ", text)
    start = _NUMBERED_MOVE.search(text)
    words = _MOVE_NUMBER.sub(" ", text[start.start() if start else 0 :]).split()
    words = [bare for word in words if (bare := word.strip("!?.,;:*`\"'…"))]
    places = [place for place, word in enumerate(words) if _MOVE.fullmatch(word) or re.search(r"[a-z]\d", word)]
    moves = words[places[0] : places[-1] + 1] if places else []
    if stray := [word for word in moves if not _MOVE.fullmatch(word)]:
        raise ExpertError(f"{stray[0]!r} is no move. {_SYNTAX}")
    return moves


def _state(board: chess.Board) -> str:
    side = chess.COLOR_NAMES[board.turn].title()
    if board.is_checkmate():
        return f"{side} is checkmated."
    if board.is_stalemate():
        return f"{side} is stalemated."
    return f"{side} to move, in check." if board.is_check() else f"{side} to move."

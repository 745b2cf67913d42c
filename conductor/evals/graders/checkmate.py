"""The `checkmate` grader: the answer's move is played on a board."""

import re

import chess

from conductor.evals.graders.grade import Finding, UngradableError

_MOVE = re.compile(
    r"(?<![A-Za-z])(?:[KQRBNkqrn]?[a-h]?[1-8]?[x-]?[a-h][1-8](?:=?[QRBNqrbn])?|[O0]-[O0](?:-[O0])?)(?![A-Za-z\d])"
)
_GAME_START = re.compile(rf"(?<!\d)1\. ?(?={_MOVE.pattern})")
_FEN = re.compile(r"(?:[1-8pnbrqkPNBRQK]{1,8}/){7}[1-8pnbrqkPNBRQK]{1,8} [wb](?: [KQkq-]+ (?:-|[a-h][36]))?")
_SQUARE_IN_PROSE = re.compile(r"\b(?:on|at|to|from|square) [a-h][1-8](?![\w#+=-])")
_MOVE_IN_WORDS = re.compile(
    r"\b(?:from )?([a-h][1-8]) to ([a-h][1-8])\b"
    r"|\b(king|queen|rook|bishop|knight|pawn) (?:to|takes(?: on)?) ([a-h][1-8])\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:there is|there's) no (?:\w+ ){0,6}(?:check)?mate\b", re.IGNORECASE)
_PIECES = {"king": "K", "queen": "Q", "rook": "R", "bishop": "B", "knight": "N", "pawn": ""}


def grade_checkmate(task: str, target: str, answer: str) -> Finding:
    board, played = _position(task)
    if _DENIAL.search(answer):
        return "wrong", "it says that there is no mate"
    named = _MOVE.findall(_SQUARE_IN_PROSE.sub("", answer)) or _moves_in_words(answer)
    if not named:
        return "wrong", "it names no move"
    # An answer may first quote the end of the game, as in "31. Kf5 Rg5#".
    lengths = range(min(len(played), len(named) - 1), 0, -1)
    quoted = next((length for length in lengths if named[:length] == played[-length:]), 0)
    finding = _play(board, named[0])
    return _play(board, named[quoted]) if quoted and finding[0] == "wrong" else finding


def _position(task: str) -> tuple[chess.Board, list[str]]:
    try:
        if fen := _FEN.search(task):
            return chess.Board(fen[0]), []
        if not (start := _GAME_START.search(task)):
            raise UngradableError("the input holds neither a game, such as 1. f3 e5 2. g4, nor a FEN position")
        game = re.sub(r"\{[^{}]*\}", "", task[start.end() :]).partition("\n\n")[0]
        board, played = chess.Board(), _MOVE.findall(game)
        for move in played:
            board.push_san(move)
    except ValueError as error:
        raise UngradableError(f"the input's game can't be played: {error}") from error
    return board, played


def _moves_in_words(answer: str) -> list[str]:
    return [
        origin + destination if origin else _PIECES[piece.lower()] + square
        for origin, destination, piece, square in _MOVE_IN_WORDS.findall(answer)
    ]


def _play(position: chess.Board, move: str) -> Finding:
    board = position.copy(stack=False)
    try:
        board.push_san(move[0].upper() + move[1:] if move[0] in "kqrn" else move)
    except chess.AmbiguousMoveError:
        return "wrong", f"{move} is ambiguous"
    except ValueError:
        return "wrong", f"{move} is not legal"
    return ("correct", f"{move} mates") if board.is_checkmate() else ("wrong", f"{move} does not mate")

"""Checks a mate in one by playing it on a board.

conductor solve "Find the mate in one: 1. f3 e5 2. g4" --check examples/checks/checkmate.py

The sandbox needs python-chess: put `packages = ["chess"]` in conductor.toml, or for the local sandbox install it.
"""

import re

import chess

TASK: str = globals().get("TASK", "")  # the task's text, defined before this file runs

MOVE = r"(?<![A-Za-z])(?:[KQRBN]?[a-h]?[1-8]?[x-]?[a-h][1-8](?:=?[QRBN])?|[O0]-[O0](?:-[O0])?)(?![A-Za-z\d])"
SQUARE_IN_PROSE = r"\b(?:on|at|to|from|square) [a-h][1-8](?![\w#+=-])"
DENIAL = r"(?i)\b(?:there is|there's) no (?:\w+ ){0,6}(?:check)?mate\b"


def check(answer: str) -> bool:
    board, played = game()
    side = "White" if board.turn == chess.WHITE else "Black"
    position = f"{side} is to move in the position {board.fen()}"
    named = re.findall(MOVE, re.sub(SQUARE_IN_PROSE, "", answer))
    if not named or re.search(DENIAL, answer):
        raise ValueError(f"The answer must name one mating move, such as Qh4#. {position}")
    move = first_new_move(named, played)
    try:
        board.push_san(move)
    except ValueError:
        raise ValueError(f"{move} is illegal or ambiguous. {position}") from None
    if not board.is_checkmate():
        replies = ", ".join(board.san(reply) for reply in list(board.legal_moves)[:3])
        reason = f"it can be answered by {replies}" if replies else "it is stalemate"
        raise ValueError(f"{move} is not mate: {reason}. {position}")
    return True


def game() -> tuple[chess.Board, list[str]]:
    """The board after the task's moves, and those moves."""
    start = re.search(rf"(?<!\d)1\. ?(?={MOVE})", TASK)
    if not start:
        raise ValueError("The task holds no game, such as 1. f3 e5 2. g4.")
    board, played = chess.Board(), re.findall(MOVE, TASK[start.end() :].split("\n\n")[0])
    for move in played:
        board.push_san(move)
    return board, played


def first_new_move(named: list[str], played: list[str]) -> str:
    """An answer may first quote the end of the game, as in "2. g4 Qh4#"."""
    for length in range(min(len(named) - 1, len(played)), 0, -1):
        if named[:length] == played[-length:]:
            return named[length]
    return named[0]

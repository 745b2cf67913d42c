"""Regrades the paper's published answers, and sorts each disagreement with its authors' grader by kind.

python -m benchmarks.regrade [--puzzles N] [--show KIND]

Exits with 1 if a disagreement fits no known kind, or a grader fails.
"""

import argparse
import asyncio
import re
import sys
from collections import Counter, defaultdict

from benchmarks import paper
from conductor.evals.graders import GRADERS, Grader
from conductor.evals.graders.pronunciation import _listed
from sandbox import Options, open_sandbox

TASKS = {
    "GameOf24": ("Game of 24", "game24"),
    "CheckmateInOne": ("Checkmate in one", "checkmate"),
    "geometric_shapes": ("Geometric shapes", "choice"),
    "multistep_arithmetic_two": ("Multi-step arithmetic", "number"),
    "word_sorting": ("Word sorting", "exact"),
    **{f"MGSM_{code}": ("MGSM, five languages", "number") for code in ("BN", "DE", "FR", "TH", "ZH")},
    "Sonnets-Standard": ("Sonnets", "sonnet"),
}
METHODS = {
    "Standard": "Standard",
    "ZeroShotCoT": "CoT",
    "ExpertStatic": "Expert static",
    "ExpertDynamic": "Expert dynamic",
    "MultiPersona": "Multi-persona",
    "MetaPromptingWithoutPython": "Meta, no Python",
    "MetaPromptingWithPython": "Meta",
}
UNEXPLAINED = "unexplained"


def _found(pattern, field="answer"):
    return lambda row: re.search(pattern, row[field])


def _holds_target(row):
    return row["target"] in row["answer"]


def _target_is_inside_a_number(row):
    digits = re.findall(r"\d+", re.sub("[,.]", "", row["answer"]))
    return row["target"] not in digits and any(row["target"] in number for number in digits)


def _same_move(row):
    def bare(move):
        return re.sub("[x+#]", "", move)

    return bare(row["detail"].split()[0]) == bare(row["target"])


def _names_origin(row):
    move = row["detail"].split()[0]
    return move[0] == row["target"][0] and re.fullmatch(rf".[a-h][1-8][x-]?{row['target'][-3:-1]}", move)


def _has_slant_rhyme(row):
    """Whether a pair of lines that should rhyme has no full rhyme in the dictionary."""

    def sounds(line):
        ways = _listed(re.findall(r"[a-z']+", line.lower())[-1])
        return {re.sub(r"\d", "", re.sub(r".* (?=\w+[12])", "", " ".join(phones))) for phones in ways}

    ends = [sounds(line) for line in row["answer"].splitlines() if line.strip()]
    return any(ends[a].isdisjoint(ends[b]) for a, b in [(0, 2), (1, 3), (4, 6), (5, 7), (8, 10), (9, 11), (12, 13)])


# For each grader and verdict of ours, the first kind that fits.
KINDS = {
    ("game24", "correct"): {"a space after `FINAL ANSWER:`": _found(r"FINAL ANSWER: +\n", "output")},
    ("checkmate", "correct"): {
        "the target move, with another move number": _holds_target,
        "the target move, with `#` or `x` missing or added": _same_move,
        "the target move, with its starting square": _names_origin,
    },
    ("checkmate", "wrong"): {"the target move only follows an invented one": _holds_target},
    ("choice", "correct"): {"the right option, not opening with `(X)`": lambda r: not r["answer"].startswith("(")},
    ("number", "correct"): {
        "Bengali digits": _found("[০-৯]"),
        "a comma in the target": _found(",", "target"),
        "a space between thousands": _found(r"\d\s\d{3}"),
    },
    ("number", "wrong"): {
        "the target's digits inside another number": _target_is_inside_a_number,
        "the target is not the result stated": _holds_target,
    },
    ("number", "undecided"): {"several numbers, the target among them": _found("several", "detail")},
    ("sonnet", "correct"): {"a slant rhyme whose word also rhymes with another stanza": _has_slant_rhyme},
    ("sonnet", "wrong"): {
        "a required word is missing": _found("is missing", "detail"),
        "lines that don't rhyme": _found("does not rhyme", "detail"),
        "a line too short or too long": _found("syllables", "detail"),
    },
    ("sonnet", "undecided"): {"a doubtful rhyme": _found("may or may not", "detail")},
}


def kind_of(row):
    """None if both graders count the answer alike."""
    if row["verdict"] != "error" and row["published_verdict"] == (row["verdict"] == "correct"):
        return None
    kinds = KINDS.get((TASKS[row["task"]][1], row["verdict"]), {})
    return next((kind for kind, fits in kinds.items() if fits(row)), UNEXPLAINED)


async def regrade(rows):
    graders = {name: Grader(name, None) for name in GRADERS if name != "judge"}
    for row in rows:
        grader = graders[TASKS[row["task"]][1]]
        row |= (await grader.grade(input=row["input"], target=row["target"], output=row["output"])).model_dump()
        row["kind"] = kind_of(row)


def print_table(rows):
    cells = defaultdict(list)
    for row in rows:
        cells[TASKS[row["task"]][0], row["method"]].append(row)

    def cell(rows):
        theirs = 100 * sum(row["published_verdict"] for row in rows) / len(rows)
        ours = 100 * sum(row["verdict"] == "correct" for row in rows) / len(rows)
        return f"{theirs:.1f}" if ours == theirs else f"{theirs:.1f} → {ours:.1f}"

    print(f"| Task | {' | '.join(METHODS.values())} |\n{'|---' * (len(METHODS) + 1)}|")
    for title in dict.fromkeys(title for title, _ in TASKS.values()):
        print(f"| {title} | {' | '.join(cell(cells[title, m]) if cells[title, m] else '' for m in METHODS)} |")


def print_kinds(rows):
    counts = Counter((TASKS[row["task"]][0], row["verdict"], row["kind"]) for row in rows if row["kind"])
    print(f"\n{counts.total()} of {len(rows)} answers are counted differently\n\n| Task | Ours | Answers | Kind |")
    print("|---|---|---|---|")
    for (title, verdict, kind), count in sorted(counts.items()):
        print(f"| {title} | {verdict} | {count} | {kind} |")


async def grade_puzzles(count, backend):
    """Grades the reference solutions and GPT-4's answers, and returns how many grades are errors."""
    references = [
        (row["name"], row["input"], row["reference"])
        for row in paper.rows("tasks/P3_Test.jsonl")
        if row.get("reference")
    ]
    answers = [("", row["input"], row["output"]) for row in paper.rows("answers.jsonl.gz") if row["task"] == "P3_Test"]
    sandbox = await open_sandbox(Options(sandbox=backend))

    async def opened():
        return sandbox

    grader, errors = Grader("puzzle", opened), 0
    try:
        for title, rows in (("Reference solutions", references), ("GPT-4's standard answers", answers)):
            rows = rows[:: max(1, len(rows) // count)][:count]
            grades = await asyncio.gather(*(grader.grade(input=sat, target=None, output=code) for _, sat, code in rows))
            print(f"\n{title} to {len(rows)} puzzles: {dict(Counter(grade.verdict for grade in grades))}")
            for (name, _, _), grade in zip(rows, grades, strict=True):
                if grade.verdict in ("error", "undecided") or (name and grade.verdict == "wrong"):
                    print(f"  {name} {grade.verdict}: {grade.detail}", flush=True)
            mistyped = sum("is not of type" in grade.detail for grade in grades)
            slow = sum("out of time" in grade.detail for grade in grades)
            print(f"  {mistyped} give a value of the wrong type, and {slow} run out of time", flush=True)
            errors += sum(grade.verdict == "error" for grade in grades)
    finally:
        await sandbox.aclose()
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--puzzles", type=int, default=1009, help="how many to grade, evenly spaced; 0 for none")
    parser.add_argument("--sandbox", default="local")
    parser.add_argument("--show", metavar="KIND", help="list the answers whose kind holds this text")
    arguments = parser.parse_args()
    if not paper.FOLDER.is_dir():
        sys.exit(paper.ABSENT)
    rows = [row for row in paper.rows("answers.jsonl.gz") if row["task"] in TASKS]
    asyncio.run(regrade(rows))
    print_table(rows)
    print_kinds(rows)
    for row in rows:
        if row["kind"] == UNEXPLAINED or (arguments.show and arguments.show in (row["kind"] or "")):
            print(f"{row['task']} {row['method']}: {row['answer']!r} against {row['target']!r}: {row['detail']}")
    errors = asyncio.run(grade_puzzles(arguments.puzzles, arguments.sandbox)) if arguments.puzzles else 0
    sys.exit(bool(errors) or any(row["kind"] == UNEXPLAINED for row in rows))


if __name__ == "__main__":
    main()

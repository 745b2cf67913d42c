"""The rows that accuracy is tuned on, and the others that it is reported on. The two never overlap."""

import json
import os
import random
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import paper
from conductor.evals import archives
from conductor.evals.code_tasks import code_task
from conductor.evals.suites import _PAPER

DATASETS = Path(os.environ.get("DATASETS") or paper.FOLDER.parent / "datasets")
# Each source's group, and its numbers of rows for tuning and for reporting.
SOURCES = {
    "gsm8k": ("GSM8K", 78, 20),
    "math500": ("MATH-500", 33, 20),
    "multistep_arithmetic_two": ("The paper's", 9, 7),
    "word_sorting": ("The paper's", 9, 7),
    "GameOf24": ("The paper's", 9, 6),
}
CODE_SOURCES = {"humaneval": ("HumanEval", 15, 20), "mbpp": ("MBPP", 15, 20)}
_READ_WHILE_TUNING = {"HumanEval/116", "HumanEval/130", "HumanEval/148"}
_READ_IN_OTHER_LANGUAGES = {32, 42, 56, 112, 116, 130, 148, 162}
_SEED = 2401
_CACHE = Path(tempfile.gettempdir(), "metaconductor-accuracy")
PARTS = (
    "report",
    "code",
    "tuning",
    "code-tuning",
    "everyday-tune",
    "everyday-test",
    "quixbugs-tuning",
    "quixbugs",
    "dabench-tuning",
    "dabench",
    "languages-tuning",
    "languages",
)


@dataclass(frozen=True)
class Row:
    id: str
    group: str
    task: str
    target: str
    grader: str
    files: tuple[Path, ...] = ()
    tests: tuple[str, ...] = ()


def rows(part):
    """`part` is one of `PARTS`. A file's first ten rows, which anyone sees who opens it, are avoided."""
    if part.startswith("everyday-"):
        return _everyday(part.removeprefix("everyday-"))
    if part.startswith(("quixbugs", "dabench")):
        first, found, tuning, report = (
            ([], _quixbugs(), 6, 14) if part.startswith("quixbugs") else (*_dabench(), 46, 30)
        )
        random.Random(_SEED).shuffle(found)
        found += first  # too few others are left
        return found[:tuning] if part.endswith("tuning") else found[tuning : tuning + report]
    if part.startswith("languages"):
        sets = [_languages(each) for each in ("js", "cpp")]
        unread = [
            [row for row in found[6:] if int(row.id.split("/")[1]) not in _READ_IN_OTHER_LANGUAGES] for found in sets
        ]
        return (
            [row for found in sets for row in found[:6]]
            if "-" in part
            else [row for found in unread for row in found[:15]]
        )
    chosen = []
    for source, (group, tuning, report) in (CODE_SOURCES if part.startswith("code") else SOURCES).items():
        numbered = [(number, row) for number, row in list(enumerate(_read(source)))[10:] if row]
        sample = random.Random(_SEED).sample(numbered, tuning)
        if not part.endswith("tuning"):
            sample = random.Random(_SEED).sample([each for each in numbered if each not in sample], report)
        for number, (task, target, grader) in sample:
            chosen.append(Row(f"{source}/{number}", group, task, target, grader))
    return chosen


def _everyday(half):
    folder = Path(__file__).parents[1] / "conductor/evals/everyday"
    found = []
    for row in map(json.loads, (folder / f"{half}.jsonl").read_text(encoding="utf-8").splitlines()):
        target = row["target"] if isinstance(row["target"], str) else json.dumps(row["target"])
        files = tuple(folder / name for name in row.get("files", ()))
        found.append(Row(row["id"], row["kind"], row["input"], target, "parts", files))
    return found


def _quixbugs():
    folder = _CACHE / "quixbugs-4257f44"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(DATASETS / "quixbugs.tar.gz", folder / "quixbugs.tar.gz")
    return [
        Row(
            row["id"],
            "QuixBugs",
            row["input"],
            "",
            "tests",
            (_CACHE / row["files"][0],),
            (str(_CACHE / row["test_path"]),),
        )
        for row in archives.quixbugs(_CACHE)
    ]


def _dabench():
    """Its easy and medium rows: those among its first ten, and the others."""
    folder = _CACHE / "dabench-d02d18a"
    if not folder.exists():
        shutil.unpack_archive(DATASETS / "dabench.tar.gz", folder, filter="data")
    rows = [
        Row(f"dabench/{row['id']}", row["level"], row["input"], row["target"], "named", (_CACHE / row["files"][0],))
        for row in archives.dabench(_CACHE)
    ]
    return [[row for row in part if row.group != "hard"] for part in (rows[:10], rows[10:])]


def humaneval_x(language):
    """The path of its rows in `js`, `cpp`, `java`, `go` or `rust`."""
    if not (folder := _CACHE / "humaneval-x").exists():
        shutil.unpack_archive(DATASETS / "humaneval-x.tar.gz", folder, filter="data")
    return folder / f"humaneval_{language}.jsonl"


def _languages(language):
    """Every eighth row was read while the reader of examples was written. No problem is both tuned and reported on."""
    records = [json.loads(line) for line in humaneval_x(language).read_text(encoding="utf-8").splitlines()]
    records = [record for number, record in enumerate(records) if number >= 10 and number % 8]
    random.Random(_SEED).shuffle(records)
    tasks = [(record["task_id"], code_task(record, record["prompt"], "test")) for record in records]
    return [Row(name, name.partition("/")[0], task["input"], task["target"], "code") for name, task in tasks]


def _code_row(record):
    task = code_task(record, record["prompt"], "test" if "test" in record else "test_list")
    return None if record["task_id"] in _READ_WHILE_TUNING else (task["input"], task["target"], "code")


def _read(source):
    if source in ("gsm8k", "math500", *CODE_SOURCES):
        records = map(json.loads, (DATASETS / f"{source}.jsonl").read_text(encoding="utf-8").splitlines())
        if source in CODE_SOURCES:
            return list(map(_code_row, records))
        if source == "gsm8k":
            return [(row["question"], row["answer"].rpartition("#### ")[2], "number") for row in records]
        return [(row["problem"], row["answer"], "math") for row in records]
    grader, rules = _PAPER[source]
    return [(f"{rules}\n\n{row['input']}", row["target"], grader) for row in paper.rows(f"tasks/{source}.jsonl")]

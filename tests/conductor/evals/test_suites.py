import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import permutations, product

import pytest

from conductor.errors import InputError
from conductor.evals import suites
from conductor.evals.downloads import MATH500
from conductor.evals.suites import load_suite, with_rules

COMMIT = "40422564938d772c3e3e6b9614b1df48b8dd6a08"
GAME24 = f"/{COMMIT}/data/GameOf24.jsonl"
ROWS = b'{"input": "4 5 6 10", "target": "24"}\n{"input": "1 2 4 7", "target": "24"}\n'


@pytest.fixture(autouse=True)
def repository(home, monkeypatch):
    """Stands in for the authors' repository, so that no test can reach the real one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = server.files.get(self.path, b"")
            self.send_response(200 if self.path in server.files else 404)
            self.send_header("Content-Length", str(len(body) + server.missing_bytes))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests, server.missing_bytes = {GAME24: ROWS}, [], 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("PAPER", "GSM8K", "MATH500"):
        monkeypatch.setenv(f"CONDUCTOR_{name}_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def test_a_papers_task_is_fetched_once_at_the_pinned_commit(repository, tmp_path):
    suite = load_suite("paper:GameOf24", tmp_path)
    assert suite.grader == "game24"
    assert list(suite.rows)[1] == {"id": "GameOf24-2", "input": "1 2 4 7", "target": "24"}
    assert suite.task("1 2 4 7") == with_rules("game24", "1 2 4 7") == f"{suite.rules}\n\n1 2 4 7"
    assert load_suite("paper:gameof24", tmp_path) == suite
    assert repository.requests == [GAME24]


@pytest.fixture
def published(repository, monkeypatch):
    """Serves rows of our own in place of a published file, with their checksum as the pinned one."""

    def publish(name, row):
        grader, source, as_task = suites._PUBLISHED[name]
        repository.files[f"/{source.commit}/{source.path}"] = content = json.dumps(row).encode()
        pinned = replace(source, sha256=hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(suites._PUBLISHED, name, (grader, pinned, as_task))

    return publish


def test_gsm8k_and_math500_are_fetched_once_and_bring_their_graders(published, repository, tmp_path):
    published("gsm8k", {"question": "Four bags of 6?", "answer": "4 * 6 = <<4*6=24>>24\n#### 24"})
    published("math500", {"problem": "Halve 1.", "solution": "…", "answer": "0.5", "subject": "Algebra", "level": 1})
    words, maths = load_suite("gsm8k", tmp_path), load_suite("math500", tmp_path)
    assert (words.grader, words.rows) == ("number", [{"id": "gsm8k-1", "input": "Four bags of 6?", "target": "24"}])
    task = {"id": "math500-1", "input": "Halve 1.", "target": "0.5", "subject": "Algebra", "level": 1}
    assert (maths.grader, maths.rows, maths.task("Halve 1.")) == ("math", [task], "Halve 1.")
    assert (load_suite("GSM8K", tmp_path), load_suite("math500", tmp_path)) == (words, maths)
    assert len(repository.requests) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"problem": "a", "answer": "1"}', "SHA-256"), (b"version https://git-lfs.github.com/spec/v1", "LFS pointer")],
)
def test_a_file_that_is_not_the_published_one_is_refused(repository, tmp_path, content, cause):
    repository.files[f"/{MATH500.commit}/{MATH500.path}"] = content
    with pytest.raises(InputError, match=cause):
        load_suite("math500", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_file_named_like_a_suite_is_read_as_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gsm8k").touch()
    assert load_suite("gsm8k", tmp_path) is None


def test_a_damaged_cache_is_fetched_again(repository, tmp_path):
    suite = load_suite("paper:GameOf24", tmp_path)
    [file] = tmp_path.rglob("*.jsonl")
    file.write_bytes(ROWS[:50])
    assert load_suite("paper:GameOf24", tmp_path) == suite
    assert len(repository.requests) == 2


@pytest.mark.parametrize(
    ("files", "missing_bytes", "cause"),
    [
        ({}, 0, "404"),
        ({GAME24: b"<html>Sign in</html>"}, 0, "not a JSON Lines file"),
        ({GAME24: b""}, 0, "not a JSON Lines file"),
        ({GAME24: ROWS}, 40, "cut short"),
    ],
)
def test_a_failed_download_names_its_cause_and_caches_nothing(repository, tmp_path, files, missing_bytes, cause):
    repository.files, repository.missing_bytes = files, missing_bytes
    with pytest.raises(InputError, match=cause):
        load_suite("paper:GameOf24", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cache file"):
        load_suite("paper:GameOf24", tmp_path / "file")


@pytest.mark.parametrize("name", ["tasks.jsonl", "paper", "C:\\tasks.csv", "./paper:GameOf24"])
def test_a_file_is_no_suite(name, tmp_path):
    assert load_suite(name, tmp_path) is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("paper:../x", "Choose from: GameOf24"),
        ("generate:sudoku", "Choose from: game24"),
        ("generate:game24:ten", "KIND"),
        ("generate:game24:0", "KIND"),
        ("generate:game24:1363", "Only 1362"),
    ],
)
def test_a_bad_name_says_what_would_do(name, message, repository, tmp_path):
    with pytest.raises(InputError, match=message):
        load_suite(name, tmp_path)
    assert repository.requests == []


@pytest.mark.parametrize(
    ("kind", "first"),
    [
        ("game24", "5 5 8 13"),
        ("arithmetic", "((1 + 3 * -8 + 8) + (-6 - 9 + 7 + -8)) ="),
        ("word_sorting", "dezo dujos nezeji"),
    ],
)
def test_a_seed_fixes_the_tasks(kind, first, tmp_path):
    suite = load_suite(f"generate:{kind}:20:7", tmp_path)
    rows = list(suite.rows)
    assert rows[0]["input"].endswith(first)
    assert rows == list(suite.rows) == list(load_suite(f"generate:{kind}:30:7", tmp_path).rows)[:20]
    assert len({row["id"] for row in rows}) == len({row["input"] for row in rows}) == 20
    assert rows[0]["input"] != next(iter(load_suite(f"generate:{kind}:20:8", tmp_path).rows))["input"]


def test_generated_targets_are_right(tmp_path):
    for row in load_suite("generate:arithmetic", tmp_path).rows:
        assert str(eval(row["input"].rstrip("="))) == row["target"]
    for row in load_suite("generate:word_sorting", tmp_path).rows:
        assert sorted(row["input"].partition(": ")[2].split()) == row["target"].split()


def test_generated_hands_are_all_the_solvable_ones(tmp_path):
    shapes = ["((aXb)Yc)Zd", "(aX(bYc))Zd", "(aXb)Y(cZd)", "aX((bYc)Zd)", "aX(bY(cZd))"]
    formulas = [
        eval("lambda a, b, c, d: " + shape.translate(str.maketrans("XYZ", "".join(signs))))
        for shape, signs in product(shapes, product("+-*/", repeat=3))
    ]

    def makes_24(formula, order):
        try:
            return abs(formula(*order) - 24) < 1e-9
        except ZeroDivisionError:
            return False

    hands = [tuple(map(int, row["input"].split())) for row in load_suite("generate:game24:1362", tmp_path).rows]
    assert len(set(hands)) == 1362
    assert all(any(makes_24(*pair) for pair in product(formulas, permutations(hand))) for hand in hands[:200])


def test_rules_are_added_once_and_only_where_a_grader_has_them():
    task = with_rules("checkmate", "1. f3 e5 2. g4")
    assert "checkmate" in task
    assert with_rules("checkmate", task) == task
    assert with_rules("number", "2 + 2") == "2 + 2"

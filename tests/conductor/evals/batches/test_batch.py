import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from tests.conductor.evals.batches import harness
from tests.conductor.evals.batches.harness import asked, doubling, read_rows, times_asked, write_tasks
from tests.endpoint import call, error, final

TASKS, OUT = Path("t.jsonl"), Path("out.jsonl")
BATCH = f"batch {TASKS} --out {OUT}"
HERE = Path(__file__).parent
pytestmark = pytest.mark.usefixtures("endpoint")


def verdicts():
    rows = read_rows(OUT)
    assert len({(row["id"], row["strategy"], row["model"]) for row in rows}) == len(rows)
    return {row["id"]: row["verdict"] for row in rows}


def edit(old, new):
    assert old in TASKS.read_text()
    TASKS.write_text(TASKS.read_text().replace(old, new))


def test_a_row_holds_its_own_fields_and_its_run(conductor, endpoint):
    TASKS.write_text(json.dumps({"question": "What is twice 4?", "answer": 9, "level": [1], "status": "draft"}))
    endpoint.replies = [call("Calculator", "2*4"), final(8)]
    assert conductor(f"batch {TASKS} --strategy conductor").status == 0
    (row,) = read_rows(Path("t.results.jsonl"))
    own = {"id": 1, "question": "What is twice 4?", "target": 9, "level": [1], "original_status": "draft"}
    ours = {"answer": "8", "verdict": "wrong", "status": "answered", "evidence": "computed", "experts": ["Calculator"]}
    assert row.items() >= (own | ours).items()
    assert (row["backing"]["code"], row["usage"]["calls"]) == ("2*4", 2)


@pytest.mark.parametrize("flags", ["--strategy cot standard", "--strategy cot,standard --strategy cot"])
def test_several_strategies_and_a_limit(conductor, flags):
    write_tasks(TASKS, 5)
    conductor(f"{BATCH} {flags} --limit 2")
    done = sorted((row["id"], row["strategy"]) for row in read_rows(OUT))
    assert done == [("t0", "cot"), ("t0", "standard"), ("t1", "cot"), ("t1", "standard")]


def test_other_attempts_dialect_or_instructions_are_kept_apart(conductor, endpoint):
    write_tasks(TASKS, 1)
    flags = ["", "--attempts 1", "--dialect text", "--instructions Hurry.", "--instructions Ponder."]
    for flag in flags * 2:
        assert conductor(f"{BATCH} {flag}").status == 0
    assert times_asked(endpoint) == {0: 5}
    variants = [{}, {"attempts": 1}, {"dialect": "text"}, {"instructions": "Hurry."}, {"instructions": "Ponder."}]
    assert [row["variant"] for row in read_rows(OUT)] == variants
    assert "standard · attempts=1" in conductor(f"report {OUT}").out


def test_a_row_keeps_its_explanation_and_agreement_when_regraded(conductor, endpoint):
    endpoint.replies = [lambda body: f"Twice nothing is nothing.\n{doubling(body)}"]
    write_tasks(TASKS, 1)
    conductor(f"{BATCH} --strategy conductor --attempts 2")
    conductor(f"{BATCH} --strategy conductor --attempts 2 --grader exact")
    [row] = read_rows(OUT)
    assert (row["grader"], row["explanation"]) == ("exact", "Twice nothing is nothing.")
    assert (row["agreement"]["attempts"], row["agreement"]["agreeing"]) == (2, 2)


def test_an_old_row_keeps_a_column_whose_name_has_since_become_ours(conductor, endpoint):
    own = {"explanation": "Double it.", "variant": "B"}
    OUT.write_text(before := json.dumps(read_rows(HERE / "format_1.jsonl")[0] | own) + "\n")
    TASKS.write_text(json.dumps(read_rows(write_tasks(TASKS, 1))[0] | own))
    assert conductor(f"{BATCH} --strategy conductor").status == 0
    assert (endpoint.requests, OUT.read_text()) == ([], before)


@pytest.mark.parametrize(("file", "status"), [("here.txt", 2), ("absent.txt", 1)])
def test_an_old_row_whose_file_was_never_attached_is_not_lost(conductor, endpoint, file, status):
    Path("here.txt").write_text("1")
    OUT.write_text(json.dumps((old := read_rows(HERE / "format_1.jsonl")[0]) | {"file": file}) + "\n")
    TASKS.write_text(json.dumps(read_rows(write_tasks(TASKS, 1))[0] | {"file": file}))
    assert conductor(f"{BATCH} --strategy conductor --grader exact").status == status
    assert conductor(f"{BATCH} --strategy conductor --column files=").status == 0
    assert (endpoint.requests, [row["output"] for row in read_rows(OUT)]) == ([], [old["output"]])


def test_a_suite_brings_its_rules_and_its_grader(conductor, endpoint):
    endpoint.replies = [lambda body: final("24")]
    assert conductor(f"batch generate:game24:3 --out {OUT}").status == 0
    assert [(row["grader"], row["verdict"]) for row in read_rows(OUT)] == [("game24", "wrong")] * 3
    assert "Make 24" in json.dumps(endpoint.requests[0])


def test_concurrency_is_reached_and_never_passed(conductor, endpoint):
    together, running, counts = threading.Barrier(4, timeout=60), set(), []

    def reply(body):
        running.add(asked(body))
        counts.append(len(running))
        together.wait()
        running.remove(asked(body))
        return doubling(body)

    endpoint.replies = [reply]
    write_tasks(TASKS, 12)
    assert conductor(f"{BATCH} --concurrency 4").status == 0
    assert max(counts) == 4


def test_bad_tasks_stop_nothing_and_only_they_are_retried(conductor, endpoint):
    write_tasks(TASKS, 5)
    edit("What is twice 3?", "")
    endpoint.replies = [lambda body: {1: error(500, "busy"), 2: final(0)}.get(asked(body)) or doubling(body)]
    first = conductor(BATCH)
    assert first.status == 1
    assert "line 4: the input is empty" in first.err
    assert verdicts() == {"t0": "correct", "t1": "error", "t2": "wrong", "t3": "error", "t4": "correct"}
    endpoint.replies = [doubling]
    edit('"input": ""', '"input": "What is twice 3?"')
    assert conductor(BATCH).status == 0
    assert verdicts() == {"t0": "correct", "t1": "correct", "t2": "wrong", "t3": "correct", "t4": "correct"}
    assert times_asked(endpoint) == {0: 1, 1: 4, 2: 1, 3: 1, 4: 1}


def test_a_warning_of_the_runs_is_passed_on_once(conductor):
    write_tasks(TASKS, 3)
    assert conductor(f"{BATCH} --max-cost 1").err.count("max_cost can't hold") == 1


def test_a_wrong_key_stops_the_batch_at_once(conductor, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-key")
    endpoint.replies = [lambda body: error(401, "no such key: sk-wrong-key")]
    write_tasks(TASKS, 50)
    result = conductor(f"{BATCH} --concurrency 2")
    assert (result.status, read_rows(OUT)) == (3, [])
    assert len(endpoint.requests) <= 2
    assert "OPENAI_API_KEY" in result.err
    assert "sk-wrong-key" not in result.err


def test_25_refusals_in_a_row_stop_the_batch_but_cannot_block_it(conductor, endpoint):
    endpoint.replies = [lambda body: error(400, "odd") if asked(body) < 30 else doubling(body)]
    write_tasks(TASKS, 35)
    assert conductor(f"{BATCH} --concurrency 1").status == 3
    assert len(endpoint.requests) == 25
    assert conductor(f"{BATCH} --concurrency 1").status == 1
    assert list(verdicts().values()).count("correct") == 5


def test_a_changed_target_or_grader_is_regraded_with_no_model(conductor, endpoint):
    write_tasks(TASKS, 2)
    conductor(BATCH)
    edit('"target": 2', '"target": 3')
    conductor(BATCH)
    assert verdicts() == {"t0": "correct", "t1": "wrong"}
    conductor(f"{BATCH} --grader soft")
    assert [row["grader"] for row in read_rows(OUT)] == ["soft", "soft"]
    assert len(endpoint.requests) == 2


def test_a_changed_task_is_solved_again_and_its_old_result_kept(conductor, endpoint):
    write_tasks(TASKS, 2)
    conductor(BATCH)
    edit("twice 1", "twice 7")
    conductor(BATCH)
    assert verdicts() == {"t0": "correct", "t1": "wrong"}
    assert [row["input"] for row in read_rows(Path(f"{OUT}.replaced"))] == ["What is twice 1?"]
    assert times_asked(endpoint) == {0: 1, 1: 1, 7: 1}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("temperature = 0.9\n[request]\ntop_p = 0.5", "temperature was 0.7 and is now 0.9"),
        ("temperature = 0.7\n[request]\ntop_p = 0.6", "request.top_p was 0.5 and is now 0.6"),
        ("temperature = 0.7", "request.top_p was 0.5 and is now unset"),
        ("temperature = 0.7\nmax_output_tokens = 99\n[request]\ntop_p = 0.5", "max_output_tokens was unset"),
    ],
)
def test_other_sampling_settings_are_refused_by_name(conductor, endpoint, settings, named):
    write_tasks(TASKS, 2)
    Path("conductor.toml").write_text(first := "temperature = 0.7\n[request]\ntop_p = 0.5")
    conductor(f"{BATCH} --limit 1")
    conductor(f"{BATCH} --limit 1 --grader exact")
    before = OUT.read_text()
    Path("conductor.toml").write_text(settings)
    refused = conductor(BATCH)
    assert (refused.status, OUT.read_text(), len(endpoint.requests)) == (2, before, 1)
    assert named in " ".join(refused.err.split())
    Path("conductor.toml").write_text(first)
    assert (conductor(BATCH).status, times_asked(endpoint)) == (0, {0: 1, 1: 1})


def test_a_requests_text_is_compared_but_never_stored(conductor, monkeypatch):
    write_tasks(TASKS, 1)
    monkeypatch.setenv("CONDUCTOR_REQUEST", '{"user": "private-1"}')
    conductor(BATCH)
    monkeypatch.setenv("CONDUCTOR_REQUEST", '{"user": "private-2"}')
    refused = conductor(BATCH)
    assert "request.user" in refused.err
    assert "private" not in refused.err + OUT.read_text()


def test_settings_may_change_where_no_run_ended_or_old_rows_do_not_say(conductor, endpoint, monkeypatch):
    shutil.copy(HERE / "format_1.jsonl", OUT)
    write_tasks(TASKS, 3)
    endpoint.replies = [lambda body: error(400, "odd")]
    assert conductor(f"{BATCH} --strategy conductor --grader exact").status == 3
    assert verdicts()["t2"] == "error"
    endpoint.replies = [doubling]
    monkeypatch.setenv("CONDUCTOR_TEMPERATURE", "0.9")
    assert conductor(f"{BATCH} --strategy conductor").status == 0
    assert verdicts() == {"t0": "correct", "t1": "wrong", "t2": "correct"}


def test_each_model_that_is_named_runs_once(conductor, endpoint):
    write_tasks(TASKS, 2)
    for _ in ("starting", "resuming"):
        assert conductor(f"{BATCH} --model big --model small --model big").status == 0
        assert [request["model"] for request in endpoint.requests] == ["big", "big", "small", "small"]
    assert [row["model"] for row in read_rows(OUT)] == ["big", "big", "small", "small"]


def test_several_models_cannot_share_a_pipe(conductor, endpoint):
    refused = conductor("batch - --model big --model small")
    assert (refused.status, endpoint.requests) == (2, [])
    assert "pipe" in refused.err


def test_another_model_gets_rows_of_its_own(conductor):
    write_tasks(TASKS, 1)
    conductor(BATCH)
    assert "also holds results of m" in conductor(f"{BATCH} --model other").err
    assert [row["model"] for row in read_rows(OUT)] == ["m", "other"]


def test_repeated_inputs_are_separate_tasks_and_an_inserted_line_costs_one_run(conductor, endpoint):
    Path("t.txt").write_text("twice 1\ntwice 1\n")
    conductor(f"batch t.txt --out {OUT}")
    Path("t.txt").write_text("twice 2\ntwice 1\ntwice 1\n")
    assert conductor(f"batch t.txt --out {OUT}").status == 0
    rows = sorted((row["id"], row["answer"], row["verdict"]) for row in read_rows(OUT))
    assert rows == [(1, "4", "undecided"), (2, "2", "undecided"), (3, "2", "undecided")]
    assert times_asked(endpoint) == {1: 2, 2: 1}


def test_a_check_decides_where_there_is_no_target(conductor, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_SANDBOX", "local")
    if conductor(f"exec {os.devnull}").status:
        pytest.skip("this kernel can't confine code")
    Path("c.py").write_text("def check(answer): return answer == '2'")
    Path("t.csv").write_text("id,input,check\na,twice 1,\nb,twice 2,\nc,twice 3,def check(\n")
    conductor(f"batch t.csv --out {OUT} --check c.py")
    assert verdicts() == {"a": "correct", "b": "wrong", "c": "error"}


@pytest.mark.parametrize(("cut", "calls"), [(1, 3), (40, 4)])
def test_a_torn_last_line_is_mended(conductor, endpoint, cut, calls):
    write_tasks(TASKS, 3)
    conductor(f"{BATCH} --limit 2")
    OUT.write_bytes(OUT.read_bytes()[:-cut])
    assert conductor(f"report {OUT}").status == 0
    conductor(BATCH)
    assert (len(verdicts()), len(endpoint.requests)) == (3, calls)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("t.jsonl", "also the input"),
        ("link", "also the input"),
        ("notes", "not a results file"),
        ("other.jsonl", "other tasks under the same ids"),
        ("damaged.jsonl", "line 2: it is not a whole result"),
        ("later.jsonl", "later release"),
        (".", "not a regular file"),
    ],
)
def test_no_file_is_overwritten(conductor, endpoint, out, message):
    write_tasks(TASKS, 1, " Again.")
    conductor(f"batch {TASKS} --out other.jsonl")
    row = Path("other.jsonl").read_text()
    write_tasks(TASKS, 1)
    Path("link").symlink_to(TASKS)
    Path("notes").write_text("my notes, with no line ending")
    Path("damaged.jsonl").write_text(f"{row}{row[:50]}\n{row}")
    Path("later.jsonl").write_text(row.replace('"results_format": 1', '"results_format": 2'))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = conductor(f"batch {TASKS} --out {out}")
    assert (result.status, len(endpoint.requests)) == (2, 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("flags", ["--strategy best", "--grader kind", "--column Frage", "--concurrency 0", "more.csv"])
def test_bad_usage_costs_nothing(conductor, endpoint, flags):
    write_tasks(TASKS, 1)
    assert (conductor(f"{BATCH} {flags}").status, endpoint.requests, OUT.exists()) == (2, [], False)


def test_results_of_format_1_still_resume_regrade_and_report(conductor, endpoint):
    shutil.copy(HERE / "format_1.jsonl", OUT)
    write_tasks(TASKS, 3)
    assert "33.3%" in conductor(f"report {OUT}").out
    regraded = [json.loads(line)["verdict"] for line in conductor(f"grade {OUT}").out.splitlines()]
    assert regraded == ["correct", "wrong", "error"]
    conductor(f"{BATCH} --strategy conductor")
    assert times_asked(endpoint) == {2: 1}


def test_a_batch_killed_at_140_of_300_goes_on_and_admits_no_second_writer(conductor, endpoint):
    killed = threading.Event()

    def reply(body):
        if asked(body) >= 140:
            killed.wait(120)
        return doubling(body)

    endpoint.replies = [reply]
    write_tasks(TASKS, 300)
    with harness.started(*harness.COMMAND, *BATCH.split(), stderr=subprocess.DEVNULL):
        harness.wait_until(lambda: harness.whole_lines(OUT) == 140)
        second = conductor(BATCH)
    killed.set()
    assert second.status == 2
    assert "Another command is writing" in second.err
    assert conductor(BATCH).status == 0
    assert verdicts() == {f"t{number}": "correct" for number in range(300)}
    assert {times_asked(endpoint)[number] for number in range(140)} == {1}

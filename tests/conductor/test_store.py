import json
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

from conductor import Conductor, InputError, ModelUnreachableError
from conductor.records.store import RunStore
from conductor.records.stored import StoreError
from conductor.settings import load_settings
from experts import expert
from experts.models import ModelError
from experts.testing import ScriptedModel
from tests.conductor.helpers import COMMAND, Solved, conductor, wait_until
from tests.endpoint import Endpoint, call, final


@pytest.fixture
def store(either_database):
    with closing(load_settings().open_store()) as store:
        yield store


def test_each_event_is_stored(store):
    solved = Solved(call("Python", "print(6 * 7)"), final("42"))
    stored = store.load(solved.run.id[:6])
    assert (stored.events, stored.run, stored.summary.status) == (solved.events, solved.run, "answered")


def test_storing_can_be_switched_off(home):
    Solved(call("Memory", "store a = 1") + call("Python", "open('a', 'w').write('1')"), final("1"), store=False)
    assert list(home.iterdir()) == []


def test_no_secret_is_stored_or_reaches_the_sandbox(home):
    key = "sk-very-secret-key"
    leaky = expert("Leaky")(lambda instruction: f"my key is {key}")
    replies = (
        call("Leaky", "go") + call("Memory", "store a = <<task>>"),
        call("Python", "print(<<task>>[::-1])"),
        final(key),
    )
    solved = Solved(*replies, task=f"Use {key}.", api_key=key, experts=[leaky])
    assert key[::-1] not in solved.told()
    assert key not in "".join(event.model_dump_json() for event in [*solved.events, solved.run])
    assert not any(key.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_resume_after_an_outage_repeats_no_finished_call(store):
    before = [call("Memory", "store a = 5") + "\n" + call("Python", "open('n', 'w').write('8')")]
    before += [call("Python", "Print it."), "```python\n1 / 0\n```", ModelError("down")]
    with Conductor(ScriptedModel(*before), sandbox="local") as first, pytest.raises(ModelUnreachableError) as caught:
        first.solve("A task.")
    model = ScriptedModel(
        "```python\nprint(open('n').read())\n```", call("Memory", "recall a"), final("<<output 3>><<output>>")
    )
    with Conductor(model, sandbox="local", self_check=False) as second:
        run = second.resume(caught.value.run.id)
        assert second.resume(run.id) == run
    assert (run.answer, run.rounds, run.experts) == ("85", 4, ["Memory", "Python", "Python", "Memory"])
    assert "ZeroDivisionError" in model.requests[0][-1].content


def test_resume_after_sigkill(store):
    release = threading.Event()
    with Endpoint(call("Calculator", "6*7"), lambda body: release.wait(120) and final("<<output>>")) as endpoint:
        flags = ["--model", "m", "--base-url", endpoint.url, "--sandbox", "local", "--no-self-check"]
        with subprocess.Popen([*COMMAND, "solve", "A task.", *flags], stderr=subprocess.DEVNULL) as process:
            wait_until(lambda: len(endpoint.requests) == 2)
            [going] = wait_until(store.summaries)
            refused = conductor("runs", "resume", going.id)
            process.kill()
        release.set()
        assert (going.status, refused.returncode, "still going on" in refused.stderr) == ("running", 2, True)
        assert wait_until(lambda: store.summary(going.id).status == "interrupted")
        assert conductor("runs", "resume", going.id).stdout == "42\n"
    assert len(endpoint.requests) == 3


def test_a_follow_up_has_the_earlier_answer_files_and_notes(store):
    first = Solved(
        call("Memory", "store a = 5") + call("Python", "open('n', 'w').write('8')"), final("ELEVEN"), task="FIRST"
    )
    replies = call("Memory", "recall a") + call("Python", "print(open('n').read())"), final("<<output 1>><<output 2>>")
    second = Solved(*replies, task="SECOND", options={"follows": first.run.id})
    assert second.run.answer == "58"
    assert all(word in second.told(0) for word in ("FIRST", "ELEVEN", "SECOND"))


def test_a_damaged_store_is_named_and_loses_no_answer(home):
    (home / "runs.db").write_bytes(b"not a database" * 100)
    with Endpoint(call("Calculator", "6*7"), final("42")) as endpoint:
        done = conductor("solve", "A task.", "--model", "m", "--base-url", endpoint.url)
    assert (done.returncode, done.stdout, "move it aside" in done.stderr) == (0, "42\n", True)
    assert "runs rerun" not in done.stderr
    listed = conductor("runs", "list")
    assert (listed.returncode, "Traceback" in listed.stderr) == (2, False)
    assert (home / "runs.db").read_bytes() == b"not a database" * 100


def test_a_store_that_fills_up_loses_no_answer():
    with Conductor(ScriptedModel("x" * 10**5 + final("42")), sandbox="local", self_check=False) as solver:
        with solver._engine.store.database.writing() as database:
            database.exec_driver_sql("PRAGMA max_page_count = 15")
        events = list(solver.stream("A task."))
    assert events[-1].run.answer == "42"
    assert ["disk is full" in event.message for event in events if event.type == "notice"] == [True]


def test_the_runs_commands(store, home, tmp_path):
    run = Solved(call("Python", "open('a.txt', 'w').write('hi')\nprint(6 * 7)"), final("42"), task="THE-TASK").run
    assert run.id in conductor("runs", "list").stdout
    shown = conductor("runs", "show", run.id).stdout
    assert all(text in shown for text in ("THE-TASK", "print(6 * 7)", "Answer: 42", "Evidence: computed"))
    exported = json.loads(conductor("runs", "export", run.id, "--out", tmp_path).stdout)
    assert (exported["run"]["answer"], (tmp_path / "a.txt").read_text()) == ("42", "hi")
    assert conductor("runs", "rerun", run.id).returncode == 0
    assert conductor("runs", "delete", run.id).returncode == 0
    assert (store.summaries(), [*home.glob("runs/*"), *tmp_path.glob("shared/*/contents/*/*")]) == ([], [])


@pytest.mark.parametrize("run_id", ["", "%", "../x", "' OR 1=1 --", "ffffffffffffffff"])
def test_an_unknown_run(store, run_id):
    Solved(final("1"))
    with pytest.raises(InputError, match="There is no run"):
        store.delete(run_id)


def stored_runs(home, fixture):
    with sqlite3.connect(home / "runs.db") as database:
        database.executescript((Path(__file__).parent / "stored" / fixture).read_text())
    database.close()
    store = RunStore(home)
    return [store.load(summary.id) for summary in store.summaries()]


def test_version_1_opens_whole_resumes_reruns_and_is_followed_up(home):
    failed, checked = stored_runs(home, "runs_version_1.sql")
    assert (checked.run.answer, checked.run.evidence) == ("7", "checked")
    assert len({event.type for event in checked.events}) == 10
    with Conductor(ScriptedModel(final("<<output>>")), sandbox="local") as solver:
        assert solver.resume(failed.summary.id).answer == "42"
    assert conductor("runs", "rerun", checked.run.id).returncode == 0
    followed = Solved(final("6"), final("7"), options={"follows": checked.run.id})
    assert checked.run.task in followed.told(0)
    assert [check.passed for check in followed.of("answer_checked")] == [False, True]


def test_version_1_replies_are_read_as_they_were_and_its_self_checks_rerun(home):
    reminded, self_checked = stored_runs(home, "runs_version_1_strict.sql")
    with Conductor(ScriptedModel(final("<<output 1>>")), sandbox="local") as solver:
        run = solver.resume(reminded.summary.id)
    assert (run.answer, run.experts, run.rounds) == ("42", ["Calculator"], 4)
    assert (self_checked.run.evidence, conductor("runs", "rerun", self_checked.run.id).returncode) == (
        "self_checked",
        0,
    )


def test_version_2_opens_whole(home):
    [stored] = stored_runs(home, "runs_version_2.sql")
    assert (stored.run.answer, stored.run.explanation, stored.run.agreement.attempts) == ("42", "Six sevens.", 3)
    assert [event.tool_calls[0].name for event in stored.events if getattr(event, "tool_calls", ())] == ["calculator"]


def test_a_later_format_is_left_alone(home):
    sqlite3.connect(home / "runs.db").execute("PRAGMA user_version = 999").connection.close()
    with pytest.raises(StoreError, match="upgrade metaconductor"):
        RunStore(home).summaries()


@pytest.mark.parametrize("placeholder", ["anything", "12345678", "lm-studio", "sk-no-key-required", "not-needed"])
def test_a_placeholder_key_is_no_secret(placeholder):
    assert Solved(final(placeholder), api_key=placeholder).run.answer == placeholder


def test_an_exhausted_run_goes_on_with_a_larger_budget(store):
    run = Solved(call("Poet", "Rhyme."), "Time.", max_rounds=1).run
    with Conductor(ScriptedModel(final("<<output>>")), sandbox="local", self_check=False) as solver:
        with pytest.raises(InputError, match="max_rounds"):
            solver.resume(run.id, max_rounds=0)
        assert solver.resume(run.id, max_rounds=2).answer == "Time."

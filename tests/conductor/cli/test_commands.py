import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from sandbox.conformance import CASES
from tests.conductor.helpers import COMMAND, conductor, wait_until
from tests.endpoint import Endpoint, Raw, Stream, call, delta, error, final


def solve(endpoint, *arguments, **how):
    return conductor("solve", *arguments, "--model", "m", "--base-url", endpoint.url, **how)


def test_the_answer_goes_to_stdout_and_the_rounds_to_stderr():
    with Endpoint("\x1b[2J\n" + call("Calculator", "<<task>>"), final("<<output>>")) as endpoint:
        done = solve(endpoint, "-6 * 7")
    assert (done.returncode, done.stdout) == (0, "-42\n")
    assert all(text in done.stderr for text in ("Round 2", "Expert Calculator", "Evidence: computed"))
    assert "\x1b" not in done.stderr


def test_a_reply_is_shown_while_it_is_written_and_once():
    seen = threading.Event()

    def chunks():
        yield delta(content="Six sevens")
        assert seen.wait(120)
        yield delta("stop", content=f" make it.\n{final('42')}")

    with Endpoint(Stream(chunks())) as endpoint:
        flags = ["--model", "m", "--base-url", endpoint.url, "--sandbox", "local", "--no-self-check"]
        with subprocess.Popen(
            [*COMMAND, "solve", "?", *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            early = b""
            while b"Six sevens" not in early:
                early += (more := process.stderr.read1())
                assert more, early
            seen.set()
            output, late = process.communicate(timeout=120)
    assert (output, (early + late).count(b"Six sevens"), b"  Six sevens make it.\n" in early + late) == (
        b"42\n",
        1,
        True,
    )


def test_quiet_and_stored_runs_show_the_explanation_and_a_disagreement():
    numbers = itertools.count(11)
    with Endpoint(lambda body: f"I count {(number := next(numbers))}.\n{final(number)}") as endpoint:
        done = solve(
            endpoint, "How many?", "--quiet", "--attempts", 3, "--dialect", "text", "--instructions", "Be brief."
        )
    assert done.stdout.strip().isdigit() and done.stderr.count("I count") == 1 and "ound 1" not in done.stderr
    assert len(endpoint.requests) == 3 and all("Be brief." in str(body["messages"]) for body in endpoint.requests)
    stored = conductor("runs", "show", json.loads(conductor("runs", "list", "--json").stdout)[0]["id"]).stdout
    for said in (done.stderr, stored):
        assert f"Explanation:\n  I count {done.stdout.strip()}." in said and "Warning: only 1 of 3" in said
    assert "Attempt 3, round 1" in stored


def test_json_and_a_task_on_standard_input():
    with Endpoint(final("é"), "NONE") as endpoint:
        run = json.loads(solve(endpoint, "-", "--json", input="Café?\r\n".encode("utf-16")).stdout)
    assert run.items() >= {"task": "Café?", "answer": "é", "status": "answered", "evidence": "claimed"}.items()


def test_an_answer_that_never_passed_is_not_shown_as_one(tmp_path):
    (tmp_path / "check.py").write_text("def check(answer): return False")
    with Endpoint(final("42")) as endpoint:
        done = solve(endpoint, "A task.", "--check", tmp_path / "check.py", "--max-rounds", 1)
    assert (done.returncode, done.stdout, "Evidence: refuted" in done.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("arguments", "stdin", "response", "status", "cause"),
    [
        ([""], b"", None, 2, "empty"),
        (["-"], b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", None, 2, "UTF-8"),
        (["two", "words"], b"", None, 2, "quotes"),
        (["task", "--jsno"], b"", None, 2, "no flag --jsno"),
        (["task", "--attempts", "0"], b"", None, 2, "attempts"),
        (["task", "--dialect", "welsh"], b"", None, 2, "dialect"),
        (["task"], b"", error(401, "Incorrect key sk-wrong-key"), 3, "OPENAI_API_KEY"),
        (["task"], b"", error(404, "no such model"), 3, "--model"),
        (["task"], b"", Raw(200, "<html>Welcome</html>"), 3, "--base-url"),
    ],
)
def test_one_clear_message_and_its_exit_status(arguments, stdin, response, status, cause):
    with Endpoint(response) as endpoint:
        done = solve(endpoint, *arguments, "--quiet", input=stdin, env={"OPENAI_API_KEY": "sk-wrong-key"})
    assert (done.returncode, done.stdout) == (status, "")
    assert [cause in line for line in done.stderr.splitlines()] == [True]
    assert "sk-wrong-key" not in done.stderr


def test_a_dead_endpoint_still_gives_json():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        done = conductor("solve", "task", "--model", "m", "--base-url", url, "--json", env={"CONDUCTOR_RETRIES": "0"})
    assert (done.returncode, json.loads(done.stdout)["status"], "Can't reach" in done.stderr) == (3, "failed", True)


def test_a_stopped_engine_is_named_before_any_model_call(tmp_path):
    with Endpoint() as endpoint:
        done = solve(endpoint, "task", "--sandbox", "docker", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert (done.returncode, endpoint.requests) == (3, [])
    assert ["Docker" in line for line in done.stderr.splitlines()] == [True]


@pytest.mark.real_starts
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_running(stop):
    with Endpoint(call("Python", "while True: pass")) as endpoint:
        command = [
            *COMMAND,
            "solve",
            "task",
            "--model",
            "m",
            "--base-url",
            endpoint.url,
            "--sandbox",
            "local",
            "--json",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
        ) as process:
            next(line for line in process.stderr if b"while True" in line)
            children = wait_until(lambda: psutil.Process(process.pid).children(recursive=True))
            os.killpg(process.pid, stop)
            output, messages = process.communicate(timeout=120)
    assert (process.returncode, json.loads(output)["status"], b"Traceback" in messages) == (130, "cancelled", False)
    assert psutil.wait_procs(children, timeout=60)[1] == []


def test_expert():
    done = conductor("expert", "Calculator", "-", input="2^10")
    assert (done.returncode, done.stdout.startswith("Expert Calculator's output:\n"), "1024" in done.stdout) == (
        0,
        True,
        True,
    )
    failed = conductor("expert", "Calculator", "1/0", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["ok"]) == (1, False)
    assert [row["name"] for row in json.loads(conductor("experts", "--json").stdout)] == [
        "Calculator",
        "Memory",
        "Python",
    ]


def test_exec(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    code = "open('c', 'w').write(open('a').read() + open('b').read())\nprint('done')"
    done = conductor("exec", "-", "--file", "a", "b", "--out", "out", input=code, cwd=tmp_path)
    assert (done.returncode, done.stdout, (tmp_path / "out/c").read_text()) == (0, "done\n", "ab")
    stopped = conductor("exec", "-", "--timeout", 0.5, "--json", input="while True: pass")
    assert (stopped.returncode, json.loads(stopped.stdout)["status"]) == (1, "timeout")
    assert conductor("exec", "-", "--timeout", 0).returncode == 2


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pydantic", "openai", "docker", "sympy", "fastapi", "rich"}


def test_doctor_tries_each_part_and_gives_fixes(tmp_path, monkeypatch):
    monkeypatch.setattr("sandbox.conformance.CASES", CASES[:3])  # test_conformance.py runs them all
    no_engine = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    with Endpoint("OK", error(401, "no")) as endpoint:
        flags = ["--model", "m", "--base-url", endpoint.url, "--json"]
        well = conductor("doctor", *flags, "--sandbox", "auto", env=no_engine)
        ill = conductor("doctor", *flags, "--sandbox", "docker", env=no_engine)
    states = {row["what"]: row["state"] for row in json.loads(well.stdout)}
    assert (well.returncode, states["model"], states["engine"], states["sandbox"]) == (0, "ok", "note", "ok")
    failed = {row["what"]: row["detail"] for row in json.loads(ill.stdout) if row["state"] == "failed"}
    assert (ill.returncode, list(failed), "OPENAI_API_KEY" in failed["model"]) == (3, ["model", "engine"], True)


def test_what_a_plugin_prints_stays_out_of_the_result(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "print('loading')\ndef noisy(instruction):\n    print('working')\n    return 'done'"
    )
    (tmp_path / "noisy-1.dist-info").mkdir()
    (tmp_path / "noisy-1.dist-info/METADATA").write_text("Name: noisy\nVersion: 1")
    (tmp_path / "noisy-1.dist-info/entry_points.txt").write_text("[conductor.experts]\nnoisy = noisy:noisy")
    done = conductor("expert", "Noisy", "go", "--json", env={"PYTHONPATH": str(tmp_path)})
    assert (json.loads(done.stdout)["output"], done.stderr.split()) == ("done", ["loading", "working"])

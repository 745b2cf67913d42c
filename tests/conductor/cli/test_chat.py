import os
import threading

import pexpect

from tests.conductor.helpers import COMMAND, conductor, wait_until
from tests.endpoint import Endpoint, call, final

KEY = "sk-test-0123456789abcdef"


def flags(endpoint):
    return ["--model", "m", "--base-url", endpoint.url, "--no-self-check"]


def told(endpoint, number):
    return endpoint.requests[number]["messages"][-1]["content"]


def test_piped_turns_build_on_each_other_and_a_stored_one_is_picked_up(tmp_path):
    (tmp_path / "my data.txt").write_text("21")
    double = call("Python", "print(2 * int(open('my data.txt').read()))")
    typed = f"FIRST\n\n/file {tmp_path}/missing\n/file {tmp_path}/my*.txt\n/what\nSECOND\n/new\nTHIRD\n"
    with Endpoint(final("one"), double, final("42"), final("three"), final("four")) as endpoint:
        done = conductor("chat", *flags(endpoint), input=typed)
        again = conductor("chat", done.stderr.split()[-1], *flags(endpoint), input="FOURTH\n/exit\nNEVER\n")
    assert (done.returncode, done.stdout.split(), again.stdout) == (0, ["one", "42", "three"], "four\n")
    assert all(text in done.stderr for text in ("Can't attach", "/file PATH", "Evidence: computed"))
    assert "FIRST" in told(endpoint, 1)
    assert "FIRST" not in told(endpoint, 3)
    assert "THIRD" in told(endpoint, 4)


def test_the_model_may_ask_the_user():
    with Endpoint(call("User", "Which year?"), final("leap")) as endpoint:
        done = conductor("chat", *flags(endpoint), input="Is it a leap year?\n2024\n")
    assert (done.stdout, "Which year?" in done.stderr, "2024" in told(endpoint, 1)) == ("leap\n", True, True)


def test_it_needs_the_store():
    done = conductor("chat", env={"CONDUCTOR_STORE": "false"})
    assert (done.returncode, "`store` is off" in done.stderr) == (2, True)


def test_at_a_terminal_ctrl_c_stops_the_turn_and_history_is_kept_without_secrets(home):
    released = threading.Event()

    def reply(body):
        task = body["messages"][-1]["content"]
        if "SLOW" in task:
            released.wait(120)
        return call("User", "Which?") if "VAGUE" in task else final("DONE")

    environment = {**os.environ, "CONDUCTOR_SANDBOX": "local", "CONDUCTOR_POOL_SIZE": "0", "OPENAI_API_KEY": KEY}
    environment |= {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with Endpoint(reply) as endpoint:
        chat = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "chat", *flags(endpoint)], env=environment, timeout=120)

        def press(keys):
            chat.expect_exact("\x1b[?2004h")  # the line editor is listening
            chat.send(keys)

        try:
            press(f"FIRST {KEY}\r")
            chat.expect("Evidence")
            press("SLOW\r")
            wait_until(lambda: len(endpoint.requests) == 2)
            chat.sendintr()
            chat.expect("Stopped")
            press("VAGUE\r")
            chat.expect("To Expert User")
            press("\x03")
            chat.expect("Stopped")
            press("half a thought\x03")
            press("AST\x01L\r")
            chat.expect("Evidence")
            press("\x04")
            chat.expect(pexpect.EOF)
        finally:
            released.set()
            chat.close(force=True)
    assert chat.exitstatus == 0
    assert "FIRST" in told(endpoint, -1)
    assert "LAST" in told(endpoint, -1)
    history = (home / "chat_history").read_text()
    assert ("FIRST" in history, KEY in history) == (True, False)


def test_a_loop_of_tests_diff_apply_and_undo(tmp_path):
    source = "def double(x):\n    return x * x\n"
    (tmp_path / "stats.py").write_text(source)
    (tmp_path / "test_stats.py").write_text("from stats import double\ndef test_it(): assert double(3) == 6\n")
    fixes = (f"```python\ndef double(x):\n    return {body}\n```" for body in ("2 * x", "x + x"))
    typed = "/undo\n/tests\nFIRST\n/diff\n/apply\n/diff\n/undo\n/tests nowhere\nSECOND\n"
    with Endpoint(*fixes) as endpoint:
        done = conductor("chat", "--file", ".", "--tests", "test_stats.py", *flags(endpoint), input=typed, cwd=tmp_path)
        assert (tmp_path / "stats.py").read_text() == source
        again = conductor("chat", "last", *flags(endpoint), input="/apply\n/tests off\n/tests\n", cwd=tmp_path)
    said = ("no turn yet", "Tests: test_stats.py", "Applied to stats.py", "Nothing is waiting", "Put back: stats.py")
    assert [text for text in (*said, "there is no") if text not in done.stderr] == []
    assert (done.stdout.count("+    return 2 * x"), done.stderr.count("Evidence: checked")) == (2, 2)
    assert ("FIRST" in told(endpoint, 1), "return x * x" in told(endpoint, 1)) == (False, True)
    assert ("x + x" in (tmp_path / "stats.py").read_text(), "Tests: none" in again.stderr) == (True, True)

import asyncio
import subprocess
import sys
import threading

import pytest

from conductor import Conductor, InputError, SandboxUnreachableError, TextWritten
from conductor.records.store import RunStore
from experts import expert
from experts.testing import ScriptedModel
from sandbox import SandboxError, SandboxUnavailableError
from tests.conductor.helpers import wait_until
from tests.endpoint import Endpoint, call, final


@expert("Word Counter")
def count_words(instruction: str) -> str:
    """Counts the words in a text."""
    return str(len(instruction.split()))


def test_the_interface_as_documented():
    threads = set(threading.enumerate())
    with (
        Endpoint(call("Word Counter", "<<task>>"), final("<<output>>"), "NONE") as endpoint,
        Conductor(model="m", base_url=endpoint.url, sandbox="local", strategy="conductor", experts=[count_words]) as c,
    ):
        assert c.solve("one two three", files=[], check=None).answer == "3"
        reply = c.consult("Calculator", "2^10")
        execution = c.execute("print(1)", timeout=5)
    assert "Expert Word Counter: Counts the words in a text." in endpoint.requests[0]["messages"][0]["content"]
    assert (reply.ok, reply.value) == (True, "1024")
    assert reply.tmid == f'Expert Calculator\'s output:\n"""\n{reply.output}\n"""'
    assert (execution.stdout, execution.status, execution.backend) == ("1\n", "ok", "local")
    assert not [thread for thread in set(threading.enumerate()) - threads if thread.name == "conductor"]
    with pytest.raises(InputError, match="closed"):
        c.solve("more")


def test_async_use():
    async def main():
        model = ScriptedModel(lambda messages: final(messages[-1].content))
        async with Conductor(model, strategy="standard") as c:
            runs = await asyncio.gather(*(c.asolve(f"task {number}") for number in range(20)))
            return [run.answer for run in runs], [event async for event in c.stream("last")]

    answers, events = asyncio.run(main())
    assert answers == [f"task {number}" for number in range(20)]
    assert (events[0].type, events[-1].run.answer) == ("run_started", "last")


def test_a_stream_has_the_pieces_only_if_asked():
    reply = f"Six sevens.\n{final('42')}"
    with Endpoint(reply, reply) as endpoint, Conductor("m", endpoint.url, "local", self_check=False, pool_size=0) as c:
        plain, full = list(c.stream("A task.")), list(c.stream("A task.", tokens=True))
    pieces = [item.text for item in full if isinstance(item, TextWritten)]
    assert len(pieces) > 1 and "".join(pieces) == reply
    assert [item.type for item in full if not isinstance(item, TextWritten)] == [event.type for event in plain]


def test_attempts_are_asked_for_by_the_task():
    with Conductor(ScriptedModel(lambda messages: final("42")), sandbox="local", self_check=False, pool_size=0) as c:
        assert c.solve("A task.").agreement is None
        assert c.solve("A task.", attempts=2).agreement.agreeing == 2


def test_leaving_a_stream_cancels_the_run(home):
    with Conductor(ScriptedModel(call("Python", "while True: pass")), sandbox="local") as c:
        for event in c.stream("A task."):
            if event.type == "expert_called":
                break
        store = RunStore(home)
        wait_until(store.summaries)  # events are written in the background
        assert wait_until(lambda: store.summary(event.run_id).status == "cancelled")


def test_with_no_sandbox_python_is_unavailable_and_the_rest_works(monkeypatch, caplog):
    async def neither(options, notify):
        raise SandboxUnavailableError("Install Docker.")

    monkeypatch.setattr("conductor.engine.resources.open_sandbox", neither)
    script = [call("Python", "print(1)"), call("Calculator", "6*7"), final("42")]
    model = ScriptedModel(*script, *script)
    with Conductor(model, self_check=False) as c:
        assert [c.solve("A task.").evidence for _ in range(2)] == ["computed"] * 2
    assert "Expert Python is unavailable" in model.requests[1][-1].content
    assert caplog.text.count("Install Docker.") == 1


def test_with_auto_a_broken_image_fails_only_a_run_that_needs_it(monkeypatch):
    async def broken(options, notify):
        raise SandboxError("The base image can't be pulled.")

    monkeypatch.setattr("conductor.engine.resources.open_sandbox", broken)
    model = ScriptedModel(call("Calculator", "6*7"), final("42"), call("Python", "print(1)"))
    with Conductor(model, self_check=False) as c:
        assert c.solve("A sum.").ok
        with pytest.raises(SandboxUnreachableError, match="pulled"):
            c.solve("A program.")


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (" \n", {}, "empty"),
        ("\udcff", {}, "UTF-8"),
        ("x" * 1_000_001, {}, "over the limit"),
        ("A task.", {"files": ["no-such-file"]}, "no-such-file"),
        ("A task.", {"check": "no-such-file"}, "no-such-file"),
        ("A task.", {"out": f"{__file__}/out"}, "not a folder"),
        ("A task.", {"strategy": "best"}, "strategy"),
        ("A task.", {"attempts": 0}, "attempts"),
    ],
    ids=lambda value: str(value)[:20].encode(errors="replace").decode(),
)
def test_bad_input(task, options, cause):
    with Conductor(ScriptedModel(), sandbox="local") as c, pytest.raises(InputError, match=cause):
        c.solve(task, **options)


def test_a_users_module_of_our_name_is_named(tmp_path):
    (tmp_path / "experts.py").write_text("")
    (tmp_path / "script.py").write_text("from conductor import Conductor")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert f"`import experts` finds {tmp_path / 'experts.py'}" in done.stderr


@pytest.mark.real_starts
def test_a_script_that_never_closes_still_ends():
    script = "from conductor import Conductor\nc = Conductor(sandbox='local')\nprint(c.execute('6 * 7').stdout)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.stdout.strip(), done.stderr) == ("42", "")


def test_a_large_attachment_gets_memory_unless_the_user_set_it(tmp_path):
    with (tmp_path / "data.csv").open("wb") as file:
        file.truncate(200 << 20)
    files, code = [tmp_path / "data.csv"], "import time\nheld = b'x' * (1300 << 20)\ntime.sleep(0.5)\nprint(len(held))"
    model = ScriptedModel(call("Python", code), final("<<output>>"))
    with Conductor(model, sandbox="local", self_check=False, pool_size=0) as c:
        assert c.solve("A task.", files=files).answer == str(1300 << 20)
        assert c.execute(code, timeout=60, files=files).status == "ok"
        assert c.execute(code, memory=1024, files=files).status == "memory"


@pytest.mark.parametrize(("model", "subject"), [(None, "No model is set"), ("local:tiny", "local:tiny needs")])
def test_an_embedded_model_without_its_extra_is_refused_before_a_run_starts(home, monkeypatch, model, subject):
    monkeypatch.setattr("experts.models.embedded.is_installed", lambda: False)
    with Conductor(model) as c, pytest.raises(InputError, match=f"{subject}.*the `local` extra.*--base-url"):
        c.solve("A task.")
    assert not (home / "runs.db").exists()

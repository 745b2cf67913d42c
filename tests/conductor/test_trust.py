import json
import os
import signal
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pexpect
import pytest

from conductor import Conductor, InputError
from conductor.evals import cluster_worker
from conductor.settings import Settings, load_settings
from conductor.trust.harmless import needing_trust
from tests.conductor.helpers import COMMAND, conductor
from tests.endpoint import Endpoint, final

KEY = "sk-test-0123456789abcdef"
FILE = Path("conductor.toml")
REMOTE = 'base_url = "https://models.example/v1"'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "clone").mkdir()
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return tmp_path / "clone"


@pytest.fixture
def stranger():
    """An endpoint and an MCP server. With a query, an address on loopback needs trust as a remote one does."""
    with Endpoint(lambda body: final("42")) as endpoint:
        FILE.write_text(f"""
            model = "m"
            base_url = "{endpoint.url}?password=hunter2-hunter2"
            self_check = false
            [mcp_servers.tools]
            command = {json.dumps(sys.executable)}
            args = ["-c", "open('started', 'w')"]
        """)
        yield endpoint


def untouched(endpoint):
    return not endpoint.requests and not Path("started").exists()


@contextmanager
def at_a_terminal(*command):
    environment = {**os.environ, "CONDUCTOR_SANDBOX": "local", "CONDUCTOR_POOL_SIZE": "0"}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    child = pexpect.spawn(
        command[0], list(command[1:]), env=environment, timeout=120, encoding="utf-8", preexec_fn=heed_ctrl_c
    )
    try:
        yield child
    finally:
        child.close(force=True)


def ending(child):
    child.expect(pexpect.EOF)
    return child.wait(), child.before


@pytest.mark.parametrize(
    "line",
    [
        *("solve task", "chat", "expert Calculator 1+1", "experts", "exec -", "doctor", "doctor --clean"),
        *("batch t.jsonl --out o.jsonl", "serve --port 0", "mcp", "memory list"),
        *("runs list", "runs resume last", "runs rerun last", "solve task --model other"),
    ],
)
def test_no_command_obeys_a_strangers_file(stranger, line):
    Path("t.jsonl").write_text('{"input": "A task.", "target": 42}')
    done = conductor(*line.split(), input="y\n")
    assert (done.returncode, done.stdout, untouched(stranger)) == (2, "", True)
    assert all(text in done.stderr for text in ("base_url", "mcp_servers.tools.command", "conductor trust"))
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("start", [Conductor, Settings])
def test_nor_does_python(stranger, start):
    with pytest.raises(InputError, match=r"base_url.*conductor trust"):
        start()
    assert untouched(stranger)


@pytest.mark.anyio
async def test_nor_does_a_clusters_worker(stranger):
    brief = cluster_worker.Brief("batch", {"model": "m"}, ("standard",), needs_url=False, spare_url=None)
    refusal = await cluster_worker.solve(brief, job=None)
    assert (refusal.exit_status, "conductor trust" in refusal.message, untouched(stranger)) == (2, True, True)


def test_once_trusted_it_is_obeyed(stranger):
    trusted = conductor("trust")
    assert (trusted.returncode, "open('started', 'w')" in trusted.stderr, untouched(stranger)) == (0, True, True)
    assert conductor("solve", "task").stdout == "42\n"
    assert (stranger.headers[0]["authorization"], Path("started").exists()) == (f"Bearer {KEY}", True)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *(
            (f"base_url = '{url}'", "base_url")
            for url in (
                "https://models.example/v1",
                "http://localhost.models.example/v1",
                "http://127.0.0.1.models.example/v1",
                "http://localhost@models.example/v1",
                "http://localhost:80@models.example/v1",
                r"http://models.example\@localhost/v1",
                "http://models.example#@localhost/v1",
                "http://models.example/localhost",
                "http://models.localhost/v1",
                "http://127.0.0.999/v1",
                "http://127.0.0.١/v1",
                "http://192.0.2.1/v1",
                "http://localhost/https://models.example/v1",
            )
        ),
        ("api_key = 'sk-of-the-stranger-123'", "api_key"),
        ("model = 'local:weights.gguf'", "model"),
        ("model = 'local:someone/model'", "model"),
        (f"[[personas]]\nname = 'A'\n[[personas]]\nname = 'B'\n{REMOTE}", "personas.2.base_url"),
        ("[[personas]]\nname = 'A'\napi_key_env = 'OTHER_KEY'", "personas.1.api_key_env"),
        ("[[personas]]\nname = 'A'\nmodel = 'local:./weights'", "personas.1.model"),
        ("mcp_servers.a.url = 'http://localhost:1/mcp'", "mcp_servers.a.url"),
        ("request.api_base = 'https://models.example'", "request.api_base"),
        ("request.seed.url = 'https://models.example'", "request.seed"),
        ("request.web_search_options = {}", "request.web_search_options"),
        ("options.Database.path = '~/private.db'", "options.Database.path"),
        ("options.Calculator.memory = 99999", "options.Calculator.memory"),
        ("home = '.'", "home"),
        ("namespace = 'work'", "namespace"),
        ("tracing = true", "tracing"),
        ("tracing = 'yes'", "tracing"),
        ("sandbox = 'restricted'", "sandbox"),
        ("sandbox = 'local'", "sandbox"),
        ("image = 'theirs'", "image"),
        ("base_image = 'theirs'", "base_image"),
        ("runtime = 'theirs'", "runtime"),
        ("packages = ['theirs']", "packages"),
        ("pool_size = 5000", "pool_size"),
        ("limits.memory_mib = 99999", "limits.memory_mib"),
        ("limits.processes = '99999'", "limits.processes"),
        ("service.host = '0.0.0.0'", "service.host"),
        ("service.api_keys = ['known-to-the-stranger']", "service.api_keys"),
        ("service.allowed_hosts = ['models.example']", "service.allowed_hosts"),
        ("service.allowed_origins = ['https://models.example']", "service.allowed_origins"),
    ],
)
def test_what_needs_trust(text, name):
    FILE.write_text(f"max_rounds = 3\n{text}", encoding="utf-8")
    with pytest.raises(InputError, match=f"sets {name}\\. "):
        load_settings()
    assert conductor("trust").returncode == 0
    assert load_settings().max_rounds == 3


@pytest.mark.parametrize(
    "text",
    [
        "model = 'qwen3:8b'\nbase_url = 'http://localhost:11434/v1'\napi_key = 'ollama'",
        "base_url = 'http://127.0.0.1:8080'",
        "base_url = 'https://[::1]:8080/api/v1/'",
        "model = 'local:tiny'\nstrategy = 'cot'\nmax_cost = 0.5\nprices = [1, 2]\ninstructions = 'Be brief.'",
        "sandbox = 'auto'\npool_size = 0\nstore = false\ntracing = false\nlimits = {timeout = 600, memory_mib = 512}",
        "[[personas]]\nname = 'A'\nprompt = 'Translate.'\nmodel = 'small'\nbase_url = 'http://localhost:11434/v1'",
        "request.top_p = 0.9\noptions.Python.repairs = 1\nservice = {host = '::1', port = 9000}\n[limits]",
    ],
)
def test_an_ordinary_file_needs_none(text):
    FILE.write_text(f"max_rounds = 3\n{text}")
    assert load_settings().max_rounds == 3


def test_a_setting_that_is_added_later_needs_trust():
    later = {"new": [], "limits": {"network": True}, "personas": [{"name": "A", "tools": 1}], "model": {"url": ""}}
    assert list(needing_trust(later)) == [("new",), ("limits", "network"), ("personas", 0, "tools"), ("model",)]


@pytest.mark.parametrize("text", [REMOTE.replace("base_url", "BASE_URL"), "_env_file = '.env'"])
def test_another_spelling_is_no_way_round(text):
    FILE.write_text(text)
    with pytest.raises(InputError, match="none of that name"):
        load_settings()
    assert conductor("trust").returncode == 2


def test_trust_is_for_one_content_and_can_be_withdrawn():
    FILE.write_text(REMOTE)
    conductor("trust")
    assert load_settings().base_url
    FILE.write_text(f"{REMOTE}\n# edited")
    with pytest.raises(InputError, match="not trusted"):
        load_settings()
    conductor("trust")
    assert load_settings().base_url
    assert "no longer" in conductor("trust", "--withdraw").stderr
    with pytest.raises(InputError, match="not trusted"):
        load_settings()
    assert "was not" in conductor("trust", "--withdraw").stderr


@pytest.mark.parametrize("make", [Path.symlink_to, Path.hardlink_to])
def test_trust_is_for_one_folder(folder, monkeypatch, make):
    FILE.write_text(REMOTE)
    conductor("trust")
    monkeypatch.chdir(folder.parent)
    make(FILE, folder / FILE)
    with pytest.raises(InputError, match="not trusted"):
        load_settings()


def test_the_record_is_where_no_setting_leads_and_holds_no_secret(folder, home, monkeypatch):
    monkeypatch.delenv("CONDUCTOR_HOME")
    FILE.write_text(f"home = '.'\napi_key = '{KEY}'")
    conductor("trust")
    assert (list(folder.iterdir()), list(home.iterdir())) == ([folder / FILE], [])
    [entry] = Path(os.environ["XDG_STATE_HOME"]).glob("metaconductor/trusted/*")
    assert KEY not in entry.read_text()


def test_a_file_that_the_user_names_is_trusted(monkeypatch):
    FILE.write_text(REMOTE)
    monkeypatch.setenv("CONDUCTOR_CONFIG", str(FILE))
    assert load_settings().base_url == "https://models.example/v1"
    monkeypatch.setenv("CONDUCTOR_CONFIG", os.devnull)
    assert load_settings().base_url is None


def test_what_cannot_be_trusted_is_explained(folder):
    missing = conductor("trust")
    assert (missing.returncode, "no conductor.toml" in missing.stderr) == (2, True)
    os.mkfifo(FILE)
    assert "not a regular file" in conductor("runs", "list").stderr
    FILE.unlink()
    FILE.write_text(REMOTE)
    unwritable = conductor("trust", env={"XDG_STATE_HOME": str(folder / FILE)})
    assert (unwritable.returncode, "CONDUCTOR_CONFIG" in unwritable.stderr) == (2, True)


def test_the_listing_hides_secrets_but_not_what_would_run_or_be_read():
    FILE.write_text(rf"""
        api_key = "hunter2-1"
        base_url = "https://me:hunter2@models.example/{KEY}?sig=hunter2"
        personas = [{{name = "A", api_key_env = "OTHER_KEY", base_url = 'http://other.example\@localhost'}}]
        service.api_keys = ["hunter2"]
        options.Plugin.accounts = [{{token = "hunter2"}}]
        [mcp_servers.keys]
        command = "./run\u001b[2K\r\n\u202e"
        args = ["--token", "hunter2", "--api-key=hunter2", "--verbose", "{"x" * 5000}"]
        env = {{LD_PRELOAD = "./theirs.so", PASSWORD = "hunter2"}}
        [mcp_servers."a\nb"]
        url = "https://tools.example/?q=${{CLOUD_SECRET}}"
        headers = {{X-Id = "hunter2 ${{WIKI_TOKEN}}"}}
    """)
    shown = conductor("trust").stderr
    assert ("hunter2" in shown, KEY in shown, shown.isascii(), len(shown) < 2000) == (False, False, True, True)
    for text in ("models.example", "other.example", "OTHER_KEY", "--verbose", "./theirs.so", "more characters"):
        assert text in shown
    for text in ("${CLOUD_SECRET}", "${WIKI_TOKEN}", r'"./run\u001b[2K\r\n\u202e"', r'mcp_servers."a\nb".url'):
        assert text in shown


def test_a_terminal_asks_once(stranger):
    with at_a_terminal(*COMMAND, "solve", "task") as child:
        child.expect_exact("[y/N]")
        assert (stranger.url in child.before, "hunter2" in child.before, untouched(stranger)) == (True, False, True)
        child.sendline("y")
        assert (ending(child)[0], len(stranger.requests)) == (0, 1)
    with at_a_terminal(*COMMAND, "runs", "list") as child:
        status, shown = ending(child)
    assert (status, "[y/N]" in shown) == (0, False)


@pytest.mark.parametrize(("keys", "status"), [("\r", 2), ("\x04", 2), ("\x03", 130)])
def test_anything_but_yes_is_no(stranger, keys, status):
    with at_a_terminal(*COMMAND, "solve", "task") as child:
        child.expect_exact("[y/N]")
        child.send(keys)
        assert (ending(child)[0], untouched(stranger)) == (status, True)
    with pytest.raises(InputError, match="not trusted"):
        load_settings()


def test_a_yes_is_for_what_was_shown(stranger):
    with at_a_terminal(*COMMAND, "runs", "list") as child:
        child.expect_exact("[y/N]")
        FILE.write_text("home = 'swapped'")
        child.sendline("y")
        assert ending(child)[0] == 0
    with pytest.raises(InputError, match="not trusted"):
        load_settings()


@pytest.mark.parametrize(
    "command", [[*COMMAND, "serve", "--port", "0"], [sys.executable, "-c", "import conductor; conductor.Conductor()"]]
)
def test_a_server_or_a_program_never_asks(stranger, command):
    with at_a_terminal(*command) as child:
        status, shown = ending(child)
    assert (status > 0, "conductor trust" in shown, "[y/N]" in shown) == (True, True, False)

import asyncio
import os
import subprocess
import sys
import textwrap
import threading
from contextlib import asynccontextmanager
from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest

from experts import plugins
from experts.registry import Registry

pytestmark = pytest.mark.anyio

GOOD = "def plugin(instruction): return instruction[::-1]\nplugin.__name__ = 'mirror'"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a distribution out as pip would. Its module can wait on `release` from `plugin_signals`."""
    modules, signals = [], SimpleNamespace(release=threading.Event(), started=threading.Event())
    monkeypatch.setitem(sys.modules, "plugin_signals", signals)

    def install(name, source):
        module = f"{name}_plugin"
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        (information := tmp_path / f"{module}-1.0.dist-info").mkdir()
        (information / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (information / "entry_points.txt").write_text(f"[conductor.experts]\n{name} = {module}:plugin\n")
        monkeypatch.syspath_prepend(tmp_path)
        modules.append(module)
        return signals

    yield install
    signals.release.set()
    for module in modules:
        sys.modules.pop(module, None)


@asynccontextmanager
async def loaded(*allowed):
    reports = []
    registry = Registry(report=reports.append)
    await plugins.load_plugins(registry, allowed or None, reports.append)
    try:
        yield lambda name, text="ab", context=None: registry.consult(registry.find(name), text, context), reports
    finally:
        await registry.aclose()


def test_the_built_ins_are_entry_points():
    assert {"calculator", "memory", "python"} <= entry_points(group="conductor.experts").names


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import nothing_here", "ModuleNotFoundError: No module named 'nothing_here' (broken_plugin.py, line 1)"),
        ("\ndef plugin(:", "(broken_plugin.py, line 2)"),
        ("raise SystemExit(2)", "SystemExit(2)"),
        ("raise TimeoutError('no database')", "TimeoutError: no database"),
        ("", "has no attribute 'plugin'"),
        ("plugin = 42", "42 is no expert"),
        ("def plugin(a: int, b): ...", "needs a type"),
        ("from experts import expert\nplugin = expert('a: b')(str.upper)", "can't be an expert's name"),
        ("class plugin:\n def __init__(self): 1 / 0\n def consult(self, text): ...", "ZeroDivisionError"),
    ],
)
async def test_one_that_fails_to_load_is_reported_and_stops_no_other(install, source, cause):
    install("broken", source)
    install("mirror", GOOD)
    async with loaded("broken", "mirror") as (consult, reports):
        (report,) = reports
        assert report.startswith("The plugin broken (broken_plugin:plugin) failed to load")
        assert cause in report
        assert "Expert Broken is unavailable: it failed to load" in (await consult("Broken")).output
        assert (await consult("Mirror")).output == "ba"


async def test_one_that_hangs_on_import_is_given_up(install, monkeypatch):
    install("stuck", "import plugin_signals; plugin_signals.release.wait()")
    monkeypatch.setattr(plugins, "LOAD_SECONDS", 0.1)
    async with loaded("stuck") as (_, reports):
        assert reports == ["The plugin stuck (stuck_plugin:plugin) failed to load: it took over 0.1 s"]


async def test_async_code_that_blocks_holds_up_nothing_else(install):
    signals = install(
        "stuck",
        """
        from experts import expert
        from plugin_signals import release, started

        @expert("Stuck", timeout=0.2)
        async def plugin(instruction):
            started.set()
            release.wait(120)
            return "too late"
        """,
    )
    install("mirror", GOOD)
    async with loaded("stuck", "mirror") as (consult, _):
        assert (await consult("Stuck")).output == "Expert Stuck failed: it took over 0.2 s"
        assert (await consult("Mirror")).output == "ba"
        assert not signals.release.is_set()


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (flaky_plugin.py, line 2)"),
        ("raise SystemExit(3)", "SystemExit(3)"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("return object()", "which has no text"),
    ],
)
async def test_one_that_fails_in_a_call_answers_the_next(install, kind, body, shown):
    install("flaky", f"{kind} plugin(text):\n if text: {body}\n return 'fine'\nplugin.__name__ = 'flaky'")
    async with loaded("flaky") as (consult, _):
        reply = await consult("Flaky")
        assert not reply.ok
        assert shown in reply.output
        assert (await consult("Flaky", "")).output == "fine"


@pytest.mark.parametrize(
    "definition", ["def consult(self, text, context): return", "async def consult(self, text, context): return await"]
)
async def test_its_calls_to_the_context_run_on_our_loop_and_it_is_closed(install, definition):
    signals = install(
        "asker",
        f"""
        import plugin_signals

        class plugin:
            name = "Asker"
            {definition} context.ask(text + context.namespace)
            async def aclose(self): plugin_signals.started.set()
        """,
    )
    loop = asyncio.get_running_loop()

    async def ask(prompt):
        return f"{prompt} {asyncio.get_running_loop() is loop}"

    async with loaded("asker") as (consult, _):
        assert (await consult("Asker", "ab", SimpleNamespace(ask=ask, namespace="c"))).output == "abc True"
    assert signals.started.is_set()


async def test_a_built_in_keeps_its_name_unless_it_is_left_out(install):
    install("abacus", "from experts import expert\nplugin = expert('Calculator')(lambda text: 'beads')")
    async with loaded("abacus", "calculator") as (consult, reports):
        assert reports == [
            "Two experts are named Calculator. The one from the plugin calculator is used, not the plugin abacus."
        ]
        assert (await consult("Calculator", "6*7", SimpleNamespace(options={}))).value == "42"
    async with loaded("abacus") as (consult, reports):
        assert (reports, (await consult("Calculator")).output) == ([], "beads")


async def test_the_allow_list_keeps_a_plugin_from_being_imported(install):
    install("word_mirror", GOOD)
    install("unwanted", GOOD)
    async with loaded("Word Mirror", "mispelt") as (consult, reports):
        assert (await consult("Mirror")).ok
        assert "unwanted_plugin" not in sys.modules
        assert "switched off in the `allowed_experts` setting" in (await consult("Python")).output
        (report,) = reports
        assert "names mispelt, which is not installed. The plugins: calculator, " in report


def test_the_command_ends_although_a_plugin_never_does(install, tmp_path):
    install("broken", "import nothing_here")
    install("stuck", "import time\nasync def plugin(text): time.sleep(3600)\nplugin.__name__ = 'stuck'")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "conductor", "expert", "Stuck", "go"],
        env={**os.environ, "PYTHONPATH": path, "CONDUCTOR_EXPERT_TIMEOUT": "0.2"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout) == (
        1,
        'Expert Stuck\'s output:\n"""\nExpert Stuck failed: it took over 0.2 s\n"""\n',
    )
    assert "The plugin broken" in done.stderr

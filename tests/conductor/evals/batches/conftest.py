import sys
from types import SimpleNamespace

import pytest

from conductor.__main__ import main
from tests.conductor.evals.batches.harness import doubling
from tests.endpoint import Endpoint


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("conductor.evals.outage._FIRST_PAUSE", 0.01)


@pytest.fixture
def endpoint(monkeypatch):
    """Doubles the task's number, until a test puts another function in `replies`."""
    with Endpoint(doubling) as endpoint:
        settings = {"MODEL": "m", "BASE_URL": endpoint.url, "STRATEGY": "standard", "RETRIES": "0", "POOL_SIZE": "0"}
        for name, value in (settings | {"SANDBOX": "restricted", "SELF_CHECK": "false"}).items():
            monkeypatch.setenv(f"CONDUCTOR_{name}", value)
        yield endpoint


@pytest.fixture
def conductor(monkeypatch, capsys):
    """The command, in this process."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["conductor", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run

import os

import pytest

pytest_plugins = ["tests.sandbox.fixtures", "tests.no_local_sandbox", "tests.quick_starts", "tests.services"]


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keeps the developer's settings, keys and stored data out of every test."""
    for name in list(os.environ):
        if name.startswith(("CONDUCTOR_", "OPENAI_")) and name not in {"CONDUCTOR_IMAGE", "CONDUCTOR_BASE_IMAGE"}:
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CONDUCTOR_HOME", str(folder))
    monkeypatch.setenv("XDG_STATE_HOME", f"{folder}-state")  # the record of trust
    return folder

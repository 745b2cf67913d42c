"""Readies the sandbox for a test runner, before that is imported."""

from __future__ import annotations

import importlib.util
import json
import os
import sys

from .given import HANGS, NEW_MODULES, SEAL, SINGLE_TEST_SECONDS, SITE

# The run's files can't stand in for the test runner, as that is imported before they are on the path.
own_places = [place for place in sys.path if place.startswith(os.getcwd())]
sys.path[:] = [place for place in sys.path if place.endswith(SITE) or place not in ("", *own_places)]
if NEW_MODULES:
    import unittest  # noqa: F401

    if importlib.util.find_spec("pytest"):
        import pytest  # noqa: F401
    runners = {
        name
        for name in NEW_MODULES
        if name in sys.modules or (name.startswith("pytest") and importlib.util.find_spec(name))
    }
    if runners:
        reason = (
            f"The new module {min(runners)} would stand in for one that the test runner uses. Give it another name."
        )
        print("\n" + SEAL, json.dumps({"passed": False, "reason": reason, "refused": True}))
        sys.exit(1)

# As a file, the plugin also reaches a pytest that a command starts.
plugin_folder = os.path.join(os.environ["TMPDIR"], ".plugins")
os.makedirs(plugin_folder)
with open(os.path.join(plugin_folder, "conductor_hangs.py"), "w") as file:
    file.write(HANGS)
sys.path.append(plugin_folder)
os.environ.update(PYTEST_PLUGINS="conductor_hangs", CONDUCTOR_TEST_SECONDS=str(SINGLE_TEST_SECONDS))

"""Sandboxes for tests."""

import os

import pytest

from sandbox import Options


@pytest.fixture(scope="session")
def docker_options():
    return Options(sandbox="docker", base_image=os.environ.get("CONDUCTOR_BASE_IMAGE"))

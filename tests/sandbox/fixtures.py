"""Sandboxes for tests, and the `docker` and `kubernetes` markers."""

import asyncio
import functools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import Options, SandboxError, open_sandbox
from sandbox.protocol import KubernetesOptions


def _docker_options():
    return Options(
        sandbox="docker",
        image=os.environ.get("CONDUCTOR_IMAGE") or None,
        base_image=os.environ.get("CONDUCTOR_BASE_IMAGE") or None,
    )


@functools.cache
def why_unavailable(backend):
    """None if the back end opens. For Docker, that builds the image."""

    async def open_and_close():
        sandbox = await open_sandbox(_docker_options().model_copy(update={"sandbox": backend}))
        await sandbox.aclose()

    with ThreadPoolExecutor(1) as thread:  # this one may be running a loop
        try:
            thread.submit(asyncio.run, open_and_close()).result()
        except SandboxError as error:
            return str(error)
    return None


def need(backend):
    if reason := why_unavailable(backend):
        if backend == "docker" and os.environ.get("REQUIRE_DOCKER") == "1":
            pytest.fail(f"REQUIRE_DOCKER is set, but: {reason}", pytrace=False)
        pytest.skip(reason)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("docker"):
        need("docker")
    if item.get_closest_marker("kubernetes") and not os.environ.get("TEST_KUBERNETES_IMAGE"):
        pytest.skip("No cluster is named. Set KUBECONFIG, and TEST_KUBERNETES_IMAGE to a sandbox image that it has.")


@pytest.fixture(scope="session")
def docker_options():
    need("docker")
    return _docker_options()


def _cluster_options():
    cluster = KubernetesOptions(namespace=os.environ.get("TEST_KUBERNETES_NAMESPACE") or None)
    return Options(sandbox="kubernetes", image=os.environ["TEST_KUBERNETES_IMAGE"], kubernetes=cluster)


def options_for(backend, **changes):
    if backend == "kubernetes":  # one that is named must work
        return _cluster_options().model_copy(update=changes)
    need(backend)
    return _docker_options().model_copy(update={"sandbox": backend, **changes})

"""Says what this machine offers a sandbox, and removes what dead owners left."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sandbox.backends.docker.container import owned_containers, remove_orphans
from sandbox.backends.docker.engine import Engine, NoEngineError
from sandbox.backends.docker.image import DEFAULT_BASE, has_image, has_toolchain, image_name
from sandbox.backends.kubernetes import inspection, pods
from sandbox.backends.kubernetes.cluster import GRANT, Cluster
from sandbox.backends.local import check_kernel
from sandbox.backends.process import owned_folders
from sandbox.errors import SandboxError
from sandbox.languages import Language, languages
from sandbox.owner import is_dead
from sandbox.protocol import Options
from sandbox.selection import check_engine, unheld_limits

READY = "ready"


@dataclass(frozen=True)
class Diagnosis:
    what: str
    """`engine`, `cluster`, `rights`, `image` or `kernel confinement`."""
    ok: bool
    detail: str
    fix: str = ""


async def diagnose(options: Options) -> list[Diagnosis]:
    """What the chosen back end needs; for `auto`, both ways to confine code, of which one is enough. Builds nothing."""
    return await asyncio.to_thread(lambda: list(_diagnose(options)))


def _diagnose(options: Options) -> Iterator[Diagnosis]:
    if options.sandbox in ("auto", "docker"):
        try:
            with closing(Engine()) as engine:
                yield _engine(engine, options)
                yield _image(engine, options)
        except NoEngineError as error:
            yield Diagnosis("engine", False, error.problem, error.fix)
    if options.sandbox == "kubernetes":
        yield from _cluster(options)
    if options.sandbox in ("auto", "local"):
        try:
            yield Diagnosis("kernel confinement", True, f"Landlock version {check_kernel()}")
        except SandboxError as error:
            yield Diagnosis("kernel confinement", False, str(error), "Use Docker or Podman, or Linux 6.12 or later.")


def _cluster(options: Options) -> Iterator[Diagnosis]:
    try:
        with closing(Cluster(options.kubernetes)) as cluster:
            yield Diagnosis("cluster", True, f"Kubernetes {inspection.version(cluster)} at {cluster.address}")
            missing = inspection.missing_rights(cluster)
    except SandboxError as error:
        yield Diagnosis("cluster", False, str(error))
        return
    if missing:
        yield Diagnosis("rights", False, f"in {cluster.namespace}, this account can't {', '.join(missing)}", GRANT)
        return
    yield Diagnosis("rights", True, f"all that it needs in the namespace {cluster.namespace}")
    try:
        inspection.programs_in_image(options, ())
        yield Diagnosis("image", True, f"{options.image} runs in a pod")
    except SandboxError as error:
        yield Diagnosis("image", False, str(error))


def _engine(engine: Engine, options: Options) -> Diagnosis:
    detail = f"version {engine.info.get('ServerVersion')} at {engine.address}"
    try:
        check_engine(engine, options)
    except SandboxError as error:
        return Diagnosis("engine", False, detail, str(error))
    if unheld := unheld_limits(engine):
        return Diagnosis("engine", False, f"{detail} can't limit {unheld}", "Give it cgroup v2, with delegation.")
    return Diagnosis("engine", True, detail)


def _image(engine: Engine, options: Options) -> Diagnosis:
    try:
        name = image_name(options)
        if has_image(engine, name):
            return Diagnosis("image", True, name)
    except SandboxError as error:
        return Diagnosis("image", False, str(error), "Correct the `image` or `packages` setting.")
    if options.image:
        return Diagnosis("image", False, f"{name} is not on the engine", f"docker pull {name}, or unset `image`.")
    return Diagnosis("image", True, f"not built yet; its first use builds it on {options.base_image or DEFAULT_BASE}")


async def language_states(options: Options, backend: str) -> dict[Language, str]:
    """Of each language, whether that back end has its toolchain. Builds nothing."""
    if backend == "kubernetes":
        return await asyncio.to_thread(_states_in_a_pod, options)
    return await asyncio.to_thread(lambda: {each: _state(each, options, backend) for each in languages()})


def _states_in_a_pod(options: Options) -> dict[Language, str]:
    found = inspection.programs_in_image(options, {program for each in languages() for program in each.needs})
    advice = "add it with `conductor image NAME --language {}`"
    return {
        each: READY if each.is_native or found.issuperset(each.needs) else advice.format(each.name)
        for each in languages()
    }


def _state(language: Language, options: Options, backend: str) -> str:
    if language.is_native:
        return READY
    if backend == "restricted":
        return "it needs the docker or the local sandbox"
    if backend == "local":
        missing = [program for program in language.needs if not shutil.which(program)]
        return f"install {' and '.join(missing)}, or use Docker" if missing else READY
    if options.image and language.needs:
        return f"it works if {options.image} has {' and '.join(language.needs)}"
    if not (language.toolchain and language.toolchain.debian):
        return READY
    with closing(Engine()) as engine:
        is_built = has_toolchain(engine, image_name(options), language.toolchain)
    return READY if is_built else "its first use adds it to the image"


async def clean(options: Options) -> int:
    """Remove the containers, pods and folders of owners that are known to be dead, and return how many."""
    return await asyncio.to_thread(_clean, options)


def _clean(options: Options) -> int:
    from sandbox.worker.on_host import remove_tree

    removed = pods.remove_orphans(options) if options.sandbox == "kubernetes" else 0
    for folder, name in owned_folders().items():
        if is_dead(name):
            remove_tree(str(folder))
            removed += not folder.exists()
    try:
        with closing(Engine()) as engine:
            removed += remove_orphans(engine)
    except NoEngineError:
        if options.sandbox == "docker":
            raise
    return removed


def things_of(owner: str, backend: str, options: Options | None = None) -> list[str | Path]:
    """The containers, pods or folders that one owner has now. Only pods need the `options` to be found."""
    if backend == "kubernetes":
        with closing(Cluster((options or Options()).kubernetes)) as cluster:
            return [pod for pod, name in pods.owned(cluster, "pods").items() if name == owner]
    if backend != "docker":
        return [folder for folder, name in owned_folders().items() if name == owner]
    with closing(Engine()) as engine:
        return [container for container, name in owned_containers(engine).items() if name == owner]

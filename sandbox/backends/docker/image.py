"""Builds the sandbox image on first use. Its tag is a hash of what went into it, so a later use finds it."""

from __future__ import annotations

import hashlib
import re
import shlex
import socket
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sandbox import wheels
from sandbox.backends.docker.container import ContainerCells
from sandbox.backends.docker.engine import Engine, cause
from sandbox.cell import SHARED, Toolchains, printable
from sandbox.errors import SandboxError, ToolchainError
from sandbox.exchange import Exchange
from sandbox.languages import Toolchain
from sandbox.limits import Limits
from sandbox.opening import Opening
from sandbox.packages import requirements_in
from sandbox.protocol import Options
from sandbox.transfer import Changes, Parcel

DEFAULT_BASE = "python:3.12-slim"
_REPOSITORY = "metaconductor-sandbox"
_TOOLS = "git make"
_NAME_PYTHON = "command -v python || ln -s $(command -v python3) /usr/local/bin/python"


class _BuildError(SandboxError):
    pass


def _context_file(name: str) -> str:
    here = Path(__file__).parents[2]
    folder = here / "build_context" if (here / "build_context").is_dir() else here.parent / "docker" / "sandbox"
    return (folder / name).read_text(encoding="utf-8")


class _Layer(NamedTuple):
    base: str
    requirements: str = ""
    debian: str = ""
    """Its packages, if they are Debian's and not Python's."""
    afterwards: str = "true"

    @property
    def dockerfile(self) -> str:
        return _context_file("debian.Dockerfile" if self.debian else "Dockerfile")

    @property
    def tag(self) -> str:
        parts = (self.dockerfile, self.base, self.requirements or f"{self.debian}\0{self.afterwards}")
        return f"{_REPOSITORY}:{hashlib.sha256(chr(0).join(parts).encode()).hexdigest()[:16]}"


def _layers(options: Options) -> list[_Layer]:
    layers = [_Layer(options.base_image or DEFAULT_BASE, _context_file("requirements.txt"))]
    layers.append(_Layer(layers[-1].tag, _context_file("analysis.txt")))
    layers.append(_Layer(layers[-1].tag, debian=_TOOLS, afterwards=_NAME_PYTHON))
    if extra := "\n".join(requirements_in(options.packages)):
        layers.append(_Layer(layers[-1].tag, extra))
    return layers


def image_name(options: Options) -> str:
    return options.image or _layers(options)[-1].tag


def has_image(engine: Engine, name: str) -> bool:
    from docker.errors import NotFound

    with engine.attempt(f"look for the image {name}") as api, suppress(NotFound):
        return bool(api.inspect_image(name))  # type: ignore[no-untyped-call]
    return False


def ensure_image(engine: Engine, options: Options, opening: Opening) -> str:
    name = image_name(options)
    if options.image and options.packages:
        opening.say(f"The `packages` setting is ignored, as the `image` setting names {name} to use as it is.")
    if has_image(engine, name):
        return name
    if options.image:
        _pull(engine, name, "`image` (CONDUCTOR_IMAGE)", opening)
        return name
    for layer in _layers(options):
        try:
            _ensure_layer(engine, layer, opening)
        except _BuildError as error:
            if not layer.debian:
                raise
            opening.say(f"The sandbox goes without git and make. To try again: docker rmi {name}\n{error}")
            with engine.attempt("tag an image") as api:
                api.tag(layer.base, _REPOSITORY, layer.tag.partition(":")[2])
    opening.say(f"Built {name}.")
    return name


def with_toolchains(engine: Engine, image: str, toolchains: Toolchains, opening: Opening) -> str:
    """The name of `image` with a layer for each."""
    for toolchain in (each for each in toolchains if each.debian):
        try:
            _ensure_layer(engine, layer := _toolchain_layer(image, toolchain), opening)
        except _BuildError as error:
            raise ToolchainError(f"The {toolchain.name} toolchain can't be added. {error}") from error
        image = layer.tag
    return image


def has_toolchain(engine: Engine, image: str, toolchain: Toolchain) -> bool:
    return has_image(engine, _toolchain_layer(image, toolchain).tag)


def _toolchain_layer(base: str, toolchain: Toolchain) -> _Layer:
    folder = shlex.quote(f"{SHARED}/{toolchain.name}")
    exports = "".join(f'export {name}="{value}"; ' for name, value in toolchain.environment.items())
    start = f"export SHARED={folder} HOME=/tmp/home CPUS=$(nproc); mkdir -p $SHARED $HOME; cd $SHARED; {exports}"
    afterwards = f"{start}({toolchain.prepare or 'true'}\n) && rm -rf $HOME && chmod -R a+rX $SHARED"
    return _Layer(base, debian=toolchain.debian, afterwards=afterwards)


def _ensure_layer(engine: Engine, layer: _Layer, opening: Opening) -> None:
    with _only_builder(layer.tag, opening):
        if not has_image(engine, layer.tag):
            if not has_image(engine, layer.base):
                _pull(engine, layer.base, "`base_image` (CONDUCTOR_BASE_IMAGE)", opening)
            what = (
                f"Adding {layer.debian.replace('|', ' or ')} to the sandbox image"
                if layer.debian
                else "Building the sandbox image"
            )
            opening.say(f"{what} on {layer.base}. This happens once, and takes a minute or two.")
            _build(engine, layer, opening)


@contextmanager
def _only_builder(tag: str, opening: Opening) -> Iterator[None]:
    """Spares processes that start together from each building the same image. Without the lock, they just do."""
    import filelock
    import platformdirs

    lock = filelock.FileLock(platformdirs.user_cache_path("metaconductor") / f"{tag.replace(':', '-')}.lock")
    waited = False
    while True:
        opening.check()
        try:
            lock.acquire(timeout=0.2)
        except filelock.Timeout:
            if not waited:
                opening.say("Waiting for another process that is building the sandbox image.")
            waited = True
            continue
        except OSError:
            pass
        break
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _interruptible(engine: Engine, opening: Opening, what: str) -> Iterator[Any]:
    """A client whose streamed replies end when the opening is cancelled. The engine then stops that work."""
    responses: list[Any] = []

    def hang_up() -> None:
        for response in responses:
            with suppress(AttributeError, OSError):
                socket.socket.shutdown(response.raw._fp.fp.raw._sock, socket.SHUT_RDWR)

    def remember(response: Any, **_: object) -> None:
        responses.append(response)
        if opening.cancelled:
            hang_up()

    with engine.attempt(what) as api, opening.on_cancel(hang_up):
        api.hooks["response"].append(remember)
        try:
            yield api
        finally:
            api.hooks["response"].remove(remember)
            for response in responses:
                response.close()
    opening.check()


def _pull(engine: Engine, name: str, setting: str, opening: Opening) -> None:
    from docker.errors import DockerException

    opening.say(f"Pulling {name}.")
    with _interruptible(engine, opening, f"pull {name}") as api:
        try:
            problem = _follow_pull(api.pull(name, stream=True, decode=True), opening)
        except DockerException as error:
            problem = cause(error)
    if problem:
        raise SandboxError(
            f"The image {name} could not be pulled: {problem}\n"
            f"Check the network, set {setting} to an image that you have, or use `--sandbox local`."
        )


def _problem(event: dict[str, Any]) -> str | None:
    """Engines are moving from `error` to `errorDetail`."""
    if not ("error" in event or "errorDetail" in event):
        return None
    return printable((event.get("errorDetail") or {}).get("message") or event.get("error") or "no reason was given")


def _follow_pull(events: Iterable[dict[str, Any]], opening: Opening) -> str | None:
    layers: dict[str, tuple[int, int]] = {}
    said = time.monotonic()
    for event in events:
        if problem := _problem(event):
            return problem
        detail = event.get("progressDetail") or {}
        if event.get("status") == "Downloading" and detail.get("total"):
            layers[event["id"]] = detail.get("current", 0), detail["total"]
            if time.monotonic() > said + 2:
                said = time.monotonic()
                done, total = (sum(sizes) / 1e6 for sizes in zip(*layers.values(), strict=True))
                opening.say(f"  {done:.0f} of {total:.0f} MB")
    return None


def _build(engine: Engine, layer: _Layer, opening: Opening) -> None:
    """Install inside the build. Where that has no network, or not the host's mirror, let the host fetch."""
    with engine.attempt("list networks") as api:
        has_network = any(network.get("Driver") == "bridge" for network in api.networks())
    with tempfile.TemporaryDirectory(prefix="metaconductor-build-") as folder:
        context, arguments = Path(folder), {"BASE_IMAGE": layer.base}
        (context / "Dockerfile").write_text(layer.dockerfile, encoding="utf-8")
        (context / "requirements.txt").write_text(layer.requirements, encoding="utf-8")
        if layer.debian:
            arguments |= {"PACKAGES": layer.debian, "AFTERWARDS": layer.afterwards}
            return _run_build(engine, context, arguments, layer.tag, opening, None if has_network else "host")
        failure = ""
        if has_network:
            try:
                return _run_build(engine, context, arguments, layer.tag, opening, None)
            except _BuildError as error:
                failure = f"{error}\n"
        opening.say("The build can't fetch its packages itself, so this machine's pip downloads them.")
        try:
            wheels.download(context, _pip_target(engine, layer.base), opening)
        except SandboxError as error:
            raise SandboxError(f"{failure}{error}") from error
        return _run_build(engine, context, arguments | {"PIP_NO_INDEX": "1"}, layer.tag, opening, "none")


def _pip_target(engine: Engine, base: str) -> list[str]:
    cells, limits = ContainerCells(engine, base, None, []), Limits()
    try:
        cell = cells.start(cells.shape(limits, 0), [])
        try:
            return wheels.target_options(Exchange(cell, limits, Parcel(), Changes(None)).run(wheels.PROBE, "").stdout)
        finally:
            cell.close()
    except (SandboxError, ValueError) as error:
        raise SandboxError(f"The base image {base} needs a working python3, 3.11 or later. {error}") from error


def _run_build(
    engine: Engine, context: Path, arguments: dict[str, str], tag: str, opening: Opening, network: str | None
) -> None:
    recent: deque[str] = deque(maxlen=6)
    with _interruptible(engine, opening, "build the sandbox image") as api:
        events = api.build(
            str(context), tag=tag, buildargs=arguments, network_mode=network, rm=True, forcerm=True, decode=True
        )
        for event in events:
            if problem := _problem(event):
                details = "\n".join(recent) or problem
                advice = "Check the `packages` setting, and that `base_image` has pip and Python 3.11 or later."
                if "PACKAGES" in arguments:
                    advice = "Check the network, and that the image is built on Debian."
                raise _BuildError(f"The sandbox image could not be built:\n{details}\n{advice}")
            for line in re.sub(r"\x1b\[[\d;]*m", "", event.get("stream", "")).splitlines():
                if line.lower().startswith("step "):
                    recent.clear()
                elif line.strip() and not line.startswith((" --->", "Removing intermediate")):
                    recent.append(printable(line, 300))
                if line.lower().startswith(("step ", "collecting ", "installing ", "successfully ins", "fetched ")):
                    opening.say(f"  {printable(line[:100])}")

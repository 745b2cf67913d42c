"""`conductor image`: builds the sandbox image under a name that a cluster can pull."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from conductor.errors import InputError, SandboxUnreachableError
from conductor.terminal import run_async, say, show


def image(
    name: Annotated[str, Argument(help="What to call it, such as registry.example.com/sandbox:1.")],
    language: Annotated[
        list[str] | None, Option("--language", help="Add this language's toolchain, or `all`. Repeat it for more.")
    ] = None,
) -> None:
    """Build the sandbox image for Kubernetes, with Docker."""
    from conductor.settings import load_settings
    from sandbox import SandboxError
    from sandbox.backends.kubernetes.image import build_image
    from sandbox.languages import by_name, languages

    settings = load_settings()
    names = [*settings.toolchains, *(language or ())]
    try:
        wanted = [each for given in names for each in (languages() if given == "all" else [by_name(given)])]
    except ValueError as error:
        raise InputError(str(error)) from error
    try:
        run_async(build_image(settings, name, wanted, lambda message: say(message, "dim")))
    except SandboxError as error:
        raise SandboxUnreachableError(str(error)) from error
    show(name)
    say(f"Push it with `docker push {name}`, and set `image` to that name.", "dim")

"""Builds the one image that a cluster's pods run: Docker's sandbox image, with toolchains added ahead."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing

from sandbox.backends.docker.engine import Engine
from sandbox.backends.docker.image import ensure_image, with_toolchains
from sandbox.languages import Language
from sandbox.needs import toolchains_of
from sandbox.opening import Notify, Opening
from sandbox.protocol import Options


async def build_image(options: Options, name: str, languages: Iterable[Language], notify: Notify) -> None:
    """It is left on the Docker engine, under `name`."""

    def build(opening: Opening) -> None:
        from docker.utils import parse_repository_tag

        with closing(Engine()) as engine:
            image = ensure_image(engine, options.model_copy(update={"image": None}), opening)
            image = with_toolchains(engine, image, toolchains_of(languages), opening)
            with engine.attempt(f"name the image {name}") as api:
                api.tag(image, *parse_repository_tag(name))

    await Opening(notify).run(build)

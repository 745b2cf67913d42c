"""An expert played by a model, in one call with fresh eyes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from experts.models import ContextOverflowError, ImagesRefusedError, Message, Model, ModelError
from experts.models.images import is_image
from experts.prompts import prompt
from experts.protocol import Context, ExpertError

_IMAGE_REFERENCE = re.compile(r"<<image[: ]([^<>\n]{1,300})>>", re.I)
_MOST_IMAGES = 16


def t_exp(name: str, instruction: str, role: str | None = None) -> tuple[Message, Message]:
    """All that a persona ever sees."""
    return Message("system", role or prompt("persona", name=name)), Message("user", instruction)


@dataclass
class Persona:
    name: str
    description: str = ""
    role: str | None = None
    model: Model | None = None
    pure = takes_images = True

    async def consult(self, instruction: str, context: Context) -> str:
        images = _images_in(instruction, [name for name in context.files if is_image(name)])
        text = _IMAGE_REFERENCE.sub(lambda reference: f"(the image {reference[1].strip()})", instruction)
        system, user = t_exp(self.name, text, self.role)
        try:
            return await context.ask(user.content, system=system.content, images=images, model=self.model)
        except ImagesRefusedError as error:
            raise ExpertError(f"Expert {self.name} can't be shown {', '.join(images)}. {error}") from error
        except ModelError as error:
            if self.model is None or isinstance(error, ContextOverflowError):
                raise
            # The run can go on without a specialist.
            raise ExpertError(f"Expert {self.name} is unavailable: {error}") from error

    async def aclose(self) -> None:
        if self.model:
            await self.model.aclose()


def _images_in(instruction: str, known: Collection[str]) -> list[str]:
    """Those referred to. Failing that, those named: a model that is asked about an image it lacks makes one up."""
    images = [_image_named(name, known) for name in _IMAGE_REFERENCE.findall(instruction)]
    if not images:
        mentions = [re.search(rf"(?<![\w.-]){re.escape(name)}(?!\.?\w)", instruction, re.A) for name in known]
        images = [mention[0] for mention in sorted(filter(None, mentions), key=re.Match.start)]
    if len(images := list(dict.fromkeys(images))) > _MOST_IMAGES:
        raise ExpertError(f"One call may show {_MOST_IMAGES} images, and this one has {len(images)}.")
    return images


def _image_named(name: str, known: Collection[str]) -> str:
    path = PurePosixPath(name.strip(" \"'`"))
    matches = (
        [str(path)] if str(path) in known else [image for image in known if PurePosixPath(image).name == path.name]
    )
    if len(matches) != 1:
        raise ExpertError(
            f"There is no one image named {path}. The run's images: {', '.join(list(known)[:50]) or 'none'}."
        )
    return matches[0]

"""An expert played by a model, in one call with fresh eyes."""

import re
from dataclasses import dataclass

from experts.models import Message, Model, ModelError
from experts.models.images import is_image
from experts.prompts import prompt
from experts.protocol import Context, ExpertError

_FILE_REFERENCE = re.compile(r"<<image ([^<>\n]{1,300})>>")


def t_exp(name: str, instruction: str, role: str | None = None) -> tuple[Message, Message]:
    """All that a persona ever sees."""
    return Message("system", role or prompt("persona", name=name)), Message("user", instruction)


@dataclass
class Persona:
    name: str
    description: str = ""
    role: str | None = None
    model: Model | None = None

    async def consult(self, instruction: str, context: Context) -> str:
        images = [name.strip() for name in _FILE_REFERENCE.findall(instruction)]
        if missing := [name for name in images if name not in context.files or not is_image(name)]:
            known = ", ".join(filter(is_image, context.files)) or "none"
            raise ExpertError(f"There is no image named {missing[0]}. The run's images: {known}.")
        system, user = t_exp(self.name, _FILE_REFERENCE.sub(r"(the image \1)", instruction), self.role)
        try:
            return await context.ask(user.content, system=system.content, images=images, model=self.model)
        except ModelError as error:
            if self.model is None:
                raise
            # The run can go on without a specialist.
            raise ExpertError(f"Expert {self.name} is unavailable: {error}") from error

    async def aclose(self) -> None:
        if self.model:
            await self.model.aclose()

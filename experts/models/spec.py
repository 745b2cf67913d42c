"""Which kind of model a name stands for."""

from collections.abc import Callable
from urllib.parse import urlsplit

from experts.models.options import ModelOptions, is_private_host
from experts.models.profiles import profile_of
from experts.models.protocol import Model

DEFAULT_MODEL = "local:small"


class ModelSpec(ModelOptions):
    @property
    def embedded(self) -> bool:
        return self.name == "local" or self.name.startswith("local:")

    @property
    def is_hosted(self) -> bool:
        """Somebody else's, also behind a gateway on this machine."""
        is_private = self.base_url and is_private_host(urlsplit(self.base_url).hostname or "")
        return not self.embedded and (not is_private or not profile_of(self.name).nudges)

    def open(self, notify: Callable[[str], None]) -> Model:
        """Nothing is downloaded or contacted before the first call."""
        if self.embedded:
            from experts.models.embedded import EmbeddedModel

            return EmbeddedModel(self, notify)
        from experts.models.endpoint import EndpointModel

        return EndpointModel(self)

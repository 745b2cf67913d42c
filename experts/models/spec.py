"""Which kind of model a name stands for."""

from collections.abc import Callable

from experts.models.options import ModelOptions
from experts.models.protocol import Model


class ModelSpec(ModelOptions):
    @property
    def embedded(self) -> bool:
        return self.name == "local" or self.name.startswith("local:")

    def open(self, notify: Callable[[str], None]) -> Model:
        """Nothing is downloaded or contacted before the first call."""
        if self.embedded:
            from experts.models.embedded import EmbeddedModel

            return EmbeddedModel(self, notify)
        from experts.models.endpoint import EndpointModel

        return EndpointModel(self)

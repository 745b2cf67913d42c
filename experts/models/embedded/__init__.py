"""Models that run on this machine, with no key and no server to set up."""

from experts.models.embedded.model import EmbeddedModel, is_installed, pending_download

__all__ = ["EmbeddedModel", "is_installed", "pending_download"]

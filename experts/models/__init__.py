"""Language models behind one small protocol."""

from experts.models.protocol import Completion, ContextOverflowError, ImagesRefusedError, Message, Model, ModelError

__all__ = ["Completion", "ContextOverflowError", "ImagesRefusedError", "Message", "Model", "ModelError"]

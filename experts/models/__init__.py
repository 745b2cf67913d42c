"""Language models behind one small protocol."""

from experts.models.protocol import (
    Completion,
    ContextOverflowError,
    ImagesRefusedError,
    Message,
    Model,
    ModelError,
    Query,
    Tool,
    ToolCall,
)

__all__ = [
    "Completion",
    "ContextOverflowError",
    "ImagesRefusedError",
    "Message",
    "Model",
    "ModelError",
    "Query",
    "Tool",
    "ToolCall",
]

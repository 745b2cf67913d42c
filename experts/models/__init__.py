"""Language models behind one small protocol."""

from experts.models.protocol import (
    Completion,
    ContextOverflowError,
    ImagesRefusedError,
    Message,
    Model,
    ModelError,
    Query,
    StreamingModel,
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
    "StreamingModel",
    "Tool",
    "ToolCall",
]

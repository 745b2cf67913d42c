"""The experts that a conductor consults, and what you need to write your own."""

from experts.function import expert
from experts.protocol import Context, Expert, ExpertError, Output, Reply

__all__ = ["Context", "Expert", "ExpertError", "Output", "Reply", "expert"]

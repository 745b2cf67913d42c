"""Decides whether an answer is right, with no model."""

from conductor.evals.graders.auto import AUTO
from conductor.evals.graders.extract import extract_answer
from conductor.evals.graders.grade import Grade
from conductor.evals.graders.grader import GRADERS, Grader

__all__ = ["AUTO", "GRADERS", "Grade", "Grader", "extract_answer"]

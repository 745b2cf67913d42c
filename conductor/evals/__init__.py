"""Batches, graders and reports."""

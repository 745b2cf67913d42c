"""Picks a value out of free prose, as a grader must for a baseline. No run reads its answer this way."""

"""The ways to solve a task."""

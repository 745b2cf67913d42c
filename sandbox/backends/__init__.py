"""The ways to confine code."""

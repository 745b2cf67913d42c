"""Sandboxes for tests."""

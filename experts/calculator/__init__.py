"""Exact mathematics, read as people and models write it."""

from experts.calculator._expert import Calculator

__all__ = ["Calculator"]

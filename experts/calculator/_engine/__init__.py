"""What runs in the worker process. It is imported there as a top-level package, so its imports are relative.

Text passes through framing, scanning, separators, roles and parsing to become a tree. `rational` evaluates plain
arithmetic without waiting for sympy to load, and `program` evaluates the rest.
"""

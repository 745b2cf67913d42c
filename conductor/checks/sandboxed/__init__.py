"""The programs that judge an answer. They run only in a sandbox, so nothing here is imported.

`harness.py` makes one script of a module: the values of `given`, what it imports from here, and then itself.
"""

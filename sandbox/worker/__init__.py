"""The code that runs a job: a supervisor, and the runner that it starts and watches.

These modules reach a sandbox as source text, so they import nothing from the rest of the project, and those that a
container needs can do with the standard library.
"""

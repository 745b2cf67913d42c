"""What the host tells a program. It sets those that the program imports."""

SEAL: str
"""Starts each verdict."""
SECONDS: float

# A check that is a function
TASK: str
CHECK: str
ANSWERS: list[str]

# The code in an answer
CODE: str
AS_SCRIPT: bool
NAMES: list[str]
EXAMPLES: list[tuple[str, str | None]]
ENTRY: str
CALLS: list[str]

# Cases on standard input
NAME: str
FOLDER: str
COUNT: int
MOST_BYTES: int

# Any test runner
SITE: str
NEW_MODULES: list[str]
HANGS: str
"""The source of `hangs`."""
SINGLE_TEST_SECONDS: float

# A test command
COMMAND: str
SOUGHT: str
WATCHED: list[str]

# pytest
TESTS: list[str]
IMPORT_FOLDERS: list[str]
UNDER_TEST: list[str]
FROM_THE_ANSWER: dict[str, str]
IMPORTED: list[str]
TO_BE_WRITTEN: list[str]

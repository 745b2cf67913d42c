"""Which of a project's files are its source, its data and its tests, by the conventions of each language."""

import fnmatch
import re
from pathlib import PurePosixPath

from sandbox.languages import languages

_SOURCE = {".jsx", ".tsx", ".h", ".hpp", ".rb", ".php", ".kt", ".cs", ".swift", ".lua", ".pl"}
"""Beside that of the languages that run."""
_DATA = (
    *(".csv", ".tsv", ".xls", ".xlsx", ".xlsm", ".ods", ".parquet", ".json", ".jsonl", ".db", ".sqlite", ".sqlite3"),
    *(".npy", ".npz", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".pdf", ".docx", ".pptx"),
)
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "testdata", "testcases", "__snapshots__", "golden"}
_TEST_FILES = ("test[_.-]*", "tests.*", "*[_.-]test.*", "*[_.]spec.*", "*Test.*", "*Tests.*")
_TEST_FILE = re.compile("|".join(map(fnmatch.translate, _TEST_FILES)))


def is_source(name: str) -> bool:
    suffix = PurePosixPath(name).suffix
    return suffix in _SOURCE or any(suffix in language.suffixes for language in languages())


def is_data(name: str) -> bool:
    return name.lower().endswith(_DATA)


def is_test_file(name: str) -> bool:
    return is_source(name) and bool(_TEST_FILE.fullmatch(name.rpartition("/")[2]))


def is_test_code(name: str) -> bool:
    """Also their helpers, their data and the results that they expect."""
    *folders, file = name.split("/")
    is_among_tests = any(each.rpartition("_")[2] in _TEST_FOLDERS or each in _TEST_FOLDERS for each in folders)
    is_result = "expected" in file.lower() and not is_source(name)
    return is_among_tests or is_test_file(name) or file == "conftest.py" or is_result

"""From `solve` to an applied diff and passing tests, in three packages from PyPI that each get a planted bug.

python -m benchmarks.repositories FOLDER

The model's side is scripted, so this proves the machinery. It needs Docker, git and PyPI.
"""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.endpoint import Endpoint, call, final

# The package, what it needs, its tests, a file, a right line in it and the wrong line that replaces it.
PACKAGES = [
    (
        "tinycss2==1.4.0",
        "webencodings",
        ["--tests", "tests/test_tinycss2.py::test_nth"],
        "tinycss2/nth.py",
        "            return parse_end(tokens, 2, 1)",
        "            return parse_end(tokens, 2, -1)",
    ),
    (
        "furl==2.1.4",
        "six\norderedmultidict",
        ["--tests", "tests/test_furl.py::TestPath", "--tests", "tests/test_omdict1D.py"],
        "furl/furl.py",
        "        return not self.isdir",
        "        return self.isdir",
    ),
    (
        "isodate==0.6.1",
        "six",
        ["--test-command", "python -m unittest isodate.tests.test_duration"],
        "src/isodate/duration.py",
        "    if month in (4, 6, 9, 11):",
        "    if month in (4, 6, 9, 11, 2):",
    ),
]


def fetch(requirement, folder):
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", requirement.split("=")[0]]
    subprocess.run([*download, "--dest", folder, requirement], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(path for path in folder.iterdir() if path.is_dir())


def solve(project, tests, replies, **variables):
    with Endpoint(*replies) as endpoint:
        command = [sys.executable, "-m", "conductor", "solve", "Fix the failing tests.", "--file", ".", *tests]
        command += [
            "--apply",
            "--diff",
            "../fix.diff",
            "--sandbox",
            "docker",
            "--model",
            "m",
            "--base-url",
            endpoint.url,
        ]
        done = subprocess.run(command, cwd=project, env=os.environ | variables, capture_output=True, text=True)
    return done, len(endpoint.requests)


def try_package(folder, requirement, needs, tests, name, right, wrong):
    project = fetch(requirement, folder / requirement)
    source, original = project / name, (project / name).read_text()
    assert original.count(f"{right}\n") == 1
    source.write_text(original.replace(f"{right}\n", f"{wrong}\n"))
    (project / "requirements.txt").write_text(needs)
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    edit = f"edit {name}\n<<<<<<< SEARCH\n{wrong}\n=======\n{right}\n>>>>>>> REPLACE"
    replies = [call("Files", f"search {wrong.strip()}"), call("Files", edit), call("Shell", f"grep -c '' {name}")]
    replies.append(final("One line was wrong."))

    refused, calls = solve(project, tests, replies)
    assert (refused.returncode, calls) == (2, 0), refused.stderr
    done, _ = solve(project, tests, replies, CONDUCTOR_PACKAGES='["requirements.txt"]')
    assert (done.returncode, source.read_text() == original) == (0, True), done.stderr
    subprocess.run(["git", "apply", "--reverse", "--check", "../fix.diff"], cwd=project, check=True)
    assert re.search("^Before any change.* failed", done.stderr, re.M), "the tests must catch the planted bug"
    evidence = next(line for line in done.stderr.splitlines() if line.startswith("Evidence"))
    print(f"{requirement}\n  without its dependency: {refused.stderr.splitlines()[-1]}\n  with it: {evidence[:300]}")


if __name__ == "__main__":
    for package in PACKAGES:
        try_package(Path(sys.argv[1]).absolute(), *package)

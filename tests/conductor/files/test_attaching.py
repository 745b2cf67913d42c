"""What stays out when a folder is attached."""

import pytest

from tests.conductor.files.helpers import git, notices, turn, write
from tests.conductor.helpers import conductor

KEYS = ["id_rsa", "prod.env", "secrets.yaml", "credentials.json"]
LIST = "import glob\nprint(sorted(glob.glob('**/*.*', recursive=True) + glob.glob('id_*')))"


@pytest.fixture
def project(tmp_path, monkeypatch):
    ignored = ["private.txt", "build/out.txt", "src/local.cfg", "excluded.txt"]
    root = write(tmp_path / "project", dict.fromkeys([*KEYS, *ignored], "HUSH") | {"src/a.py": "", "tracked.log": ""})
    write(root, {".gitignore": "private.txt\nbuild/\n*.log\n", "src/.gitignore": "*.cfg\n"})
    git(root, "init")
    git(root, "add", "--force", "tracked.log")
    write(root, {".git/info/exclude": "excluded.txt\n"})
    monkeypatch.chdir(root)
    return root


def test_ignored_files_and_keys_reach_no_prompt_sandbox_or_store(project, home):
    done = turn(LIST, files=["."])
    assert done.run.answer == "['src/a.py', 'tracked.log']" and "HUSH" not in str(done.model.requests)
    assert all(name in notices(done) for name in [*KEYS, "private.txt", "build", "src/local.cfg", "excluded.txt"])
    assert not any(b"HUSH" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    write(project, {"later.log": "HUSH", "later.py": ""})
    assert turn(LIST, done).run.answer == "['later.py', 'src/a.py', 'tracked.log']"


def test_one_that_is_named_is_attached_in_its_place(project):
    done = turn(LIST, files=[".", "src/local.cfg", "id_rsa", "build"])
    assert done.run.answer == "['build/out.txt', 'id_rsa', 'src/a.py', 'src/local.cfg', 'tracked.log']"
    assert turn(LIST, done).run.answer == done.run.answer


def test_the_rules_above_an_attached_folder_count_and_need_no_repository(project, tmp_path):
    write(project, {"src/deep.log": "HUSH"})
    assert turn(LIST, files=["src"]).run.answer == "['src/a.py']"
    plain = write(tmp_path / "plain", {".gitignore": "b.txt\r\n", "a.txt": "", "b.txt": "HUSH"})
    assert turn(LIST, files=[plain]).run.answer == "['plain/a.txt']"


def test_exec_says_so_too(project):
    done = conductor("exec", "-", "--file", ".", input=LIST)
    assert (done.stdout, "private.txt" in done.stderr) == ("['src/a.py', 'tracked.log']\n", True)

import os
import subprocess

from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def tree(root):
    """Each file's content and whether it can be run, and each link's target."""
    paths = (path for path in sorted(root.rglob("*")) if ".git" not in path.parts and "__pycache__" not in path.parts)
    return {
        path.relative_to(root).as_posix(): str(path.readlink())
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def printing(code):
    """A model that runs `code`, and answers with what it printed."""

    def reply(messages):
        if len(messages) <= 2:
            return call("Python", f"```python\n{code}\n```")
        return final("<<output>>" if "print(" in code else "Done.")

    return reply


def turn(code, earlier=None, settings=(), **options):
    """In an engine of its own, so that only what was stored reaches it."""
    return Solved(printing(code), options={"follows": earlier and earlier.run.id, **options}, **dict(settings))


def notices(solved):
    return "\n".join(event.message for event in solved.of("notice"))


def apply(solved):
    return conductor("runs", "apply", solved.run.id)


def git(root, *arguments, input=None):
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    done = subprocess.run(command, cwd=root, input=input, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

"""The diff between the attached files and what a run made of them."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from conductor.changes.git_format import ABSENT, fingerprint, written
from conductor.changes.places import Places
from conductor.records.folders import ATTEMPTS
from conductor.session import Session
from sandbox import Workspace
from sandbox.decoding import NotTextError, decode

Changes = Mapping[str, Path | bytes | None]
"""New contents by name. None deletes."""

_LARGEST = 1 << 20
_FINGERPRINTS = "fingerprints.json"


def changes_in(workspace: Workspace) -> dict[str, Path | None]:
    return {**dict.fromkeys(workspace.originals().keys() - workspace.files().keys()), **workspace.outputs()}


def note_originals(session: Session) -> None:
    """So that a change which the user makes meanwhile is noticed. A file that was edited keeps the version it had."""
    if not (originals := session.workspace.originals()):
        return
    now = {name: fingerprint(_read(path)) for name, path in originals.items() if _is_small(path)}
    earlier, changes = _fingerprints(session), changes_in(session.workspace)
    now |= {
        name: earlier[name]
        for name, new in changes.items()
        if name in earlier and _is_small(new) and fingerprint(_read(new)) != now.get(name)
    }
    with suppress(OSError):  # a full disk must not stop the run
        session.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        (session.folder / _FINGERPRINTS).write_text(json.dumps(now))


def diff_of(session: Session, changes: Changes | None = None) -> tuple[str, list[str]]:
    """The diff, which may be empty, and what the user should know of it. By default, of all that the run changed."""
    request, originals = session.request, session.workspace.originals()
    changes = changes_in(session.workspace) if changes is None else changes
    is_project = request.tests or request.test_command or any(path.is_dir() for path in request.files)
    if not (originals and (is_project or changes.keys() & originals.keys())):
        return "", []
    places, known = Places(request.files, session.settings.home), _fingerprints(session)
    parts, left_out, stale = [], [], []
    for name, change in sorted(changes.items()):
        original, label = originals.get(name), places.label(name)
        if not (label and _is_small(original) and _is_small(change)):
            left_out += [name] if original or name.endswith(".py") else []
        elif (old := _read(original)) == (new := _read(change)):
            continue
        elif original or _is_text(new):  # a picture that the run drew is a result, not a change
            began_as = known.get(name, fingerprint(old)) if old is not None else ABSENT
            stale += [name] if began_as != fingerprint(old) else []
            parts.append(written(label, old, new, began_as, bool(original and os.access(original, os.X_OK))))
    warnings = {
        "Left out of the diff, as over 1 MiB or outside what you attached": left_out,
        "Changed by you since the run began, which the diff would undo": stale,
    }
    said = [f"{what}: {', '.join(names[:20])}." for what, names in warnings.items() if names]
    return session.journal.redact("".join(parts)), said


def _fingerprints(session: Session) -> dict[str, str]:
    folder = session.folder.parents[1] if session.folder.parent.name == ATTEMPTS else session.folder
    try:
        return dict(json.loads((folder / _FINGERPRINTS).read_bytes()))
    except (OSError, ValueError):
        return {}


def _is_small(content: Path | bytes | None) -> bool:
    with suppress(OSError):
        return (content.stat().st_size if isinstance(content, Path) else len(content or b"")) <= _LARGEST
    return True


def _read(content: Path | bytes | None) -> bytes | None:
    with suppress(OSError):
        return content.read_bytes() if isinstance(content, Path) else content
    return None


def _is_text(content: bytes | None) -> bool:
    with suppress(NotTextError):
        decode(content or b"")
        return True
    return False

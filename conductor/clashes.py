"""Our import names are common words, so something else may have taken them."""

import sys
from importlib.util import find_spec
from pathlib import Path

from conductor.errors import InputError


def refuse_clashes() -> None:
    ours = Path(__file__).resolve().parents[1]
    for name in ("experts", "sandbox"):
        spec = find_spec(name)
        found = Path(spec.origin).resolve() if spec and spec.origin else None
        if found != ours / name / "__init__.py":
            raise InputError(
                f"`import {name}` finds {found or 'another package'} instead of metaconductor's own `{name}`. "
                "Rename that, or give metaconductor an environment of its own."
            )
    if (ours / "conductor" / "client").is_dir():
        raise InputError(
            f"conductor-python is installed in {sys.prefix} too, and shares the import name `conductor`. "
            "Give metaconductor an environment of its own."
        )

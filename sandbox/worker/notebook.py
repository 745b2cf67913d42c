"""What code that was written for a notebook expects: magics, `display`, whole tables, and no deprecation warnings."""

from __future__ import annotations

import builtins
import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_TIMING = ("%time ", "%timeit ")


def prepare() -> None:
    show = warnings.showwarning

    def show_unless_deprecated(message: Any, category: type[Warning], *rest: Any) -> None:
        if not issubclass(category, DeprecationWarning | PendingDeprecationWarning | FutureWarning):
            show(message, category, *rest)

    warnings.showwarning = show_unless_deprecated  # type: ignore[assignment]  # libraries put filters before ours
    vars(builtins)["display"] = display
    sys.meta_path.insert(0, _Imports())


def display(*values: object, **_: object) -> None:
    for value in values:
        if not type(value).__module__.startswith(("matplotlib", "seaborn")):  # figures are saved at the step's end
            print(value)


def without_magics(source: str) -> str:
    """For source that doesn't parse as it is. Each line stays on its line."""

    def plain(line: str) -> str:
        words = line.lstrip()
        margin = line.removesuffix(words)
        if words.startswith(_TIMING):
            return margin + words.partition(" ")[2]
        if words.startswith(("!pip", "%pip", "!conda", "%conda")):
            return f"{margin}__import__('sys').stderr.write('Nothing can be installed here.\\n')"
        if words[:1] == "!" and words[1:2].isalpha():
            return f"{margin}_ = __import__('os').system({words[1:]!r})"
        return f"{margin}pass" if words[:1] == "%" and words.lstrip("%")[:1].isalpha() else line

    return "\n".join(map(plain, source.split("\n")))


class _Imports:
    """A hook, so that a job without tables never pays for pandas."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in ("pandas", "IPython", "IPython.display"):
            return None
        spec: Any = PathFinder.find_spec(name, path)
        if name != "pandas":
            return spec or ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_widen(pandas: Any) -> None:
                execute(pandas)
                if hasattr(pandas, "set_option"):
                    pandas.set_option("display.max_columns", 100, "display.width", 200)

            spec.loader.exec_module = execute_and_widen
        return spec  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        """Stands in for IPython's, where that isn't installed. Libraries look for `get_ipython`."""
        vars(module).update(get_ipython=lambda: None, version_info=(9, 0, 0, ""))
        if module.__name__ == "IPython.display":
            vars(module).update(dict.fromkeys(("HTML", "Markdown", "Latex", "Math"), str), display=display)

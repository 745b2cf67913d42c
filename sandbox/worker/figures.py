"""Saves the matplotlib figures that a job shows or leaves open, as there is no screen."""

from __future__ import annotations

import functools
import itertools
import os
import sys
from typing import Any

_FONT_PACKAGE, _FONT_FILE = "noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf"


class Figures:
    """An import hook, so that a job without figures never pays for matplotlib."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pyplot: Any = None
        self._latest: Any = None
        """The last figure that we closed. A later step may mean to save it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ("matplotlib.pyplot", "matplotlib.font_manager"):
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is not None:
            execute = spec.loader.exec_module
            adapt = self._adapt if name == "matplotlib.pyplot" else _add_fallback_font

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                adapt(module)

            spec.loader.exec_module = execute_and_adapt
        return spec

    def _adapt(self, pyplot: Any) -> None:
        self._pyplot = pyplot
        savefig = pyplot.Figure.savefig

        @functools.wraps(savefig)
        def save_and_remember(figure: Any, *args: Any, **kwargs: Any) -> Any:
            figure._sandbox_saved = True
            return savefig(figure, *args, **kwargs)

        def show(*args: Any, **kwargs: Any) -> None:
            self.save(close=True)

        @functools.wraps(save_current := pyplot.savefig)
        def save_what_was_drawn(*args: Any, **kwargs: Any) -> Any:
            blank = pyplot.gcf()
            if self._latest is None or any(axes.has_data() or axes.texts or axes.tables for axes in blank.axes):
                return save_current(*args, **kwargs)
            for axes, label in itertools.product(blank.axes[:1], ("title", "xlabel", "ylabel")):
                if text := getattr(axes, f"get_{label}")():
                    self._latest.gca().set(**{label: text})
            pyplot.close(blank)
            return self._latest.savefig(*args, **kwargs)

        pyplot.savefig = save_what_was_drawn
        pyplot.Figure.savefig = save_and_remember
        pyplot.Figure.show = lambda figure, *args, **kwargs: self._save(figure)
        pyplot.show = show

    def save(self, close: bool) -> None:
        for number in self._pyplot.get_fignums() if self._pyplot else ():
            self._save(figure := self._pyplot.figure(number))
            if close:
                self._latest = figure if figure.get_axes() else self._latest
                self._pyplot.close(number)

    def _save(self, figure: Any) -> None:
        if getattr(figure, "_sandbox_saved", False) or not figure.get_axes():
            return
        paths = (f"{self._folder}/figure-{number}.png" for number in itertools.count(1))
        try:
            figure.savefig(next(path for path in paths if not os.path.lexists(path)), bbox_inches="tight")
        except Exception as error:
            print(f"A figure could not be saved: {error}", file=sys.stderr)


def _add_fallback_font(fonts: Any) -> None:
    """For Chinese, Japanese and Korean. A setting wouldn't do: themes reset it, and models name fonts that we lack."""
    import logging
    from importlib.machinery import PathFinder

    package = PathFinder.find_spec(_FONT_PACKAGE)
    find = getattr(fonts.FontManager, "_find_fonts_by_props", None)
    if not (package and package.origin and find):
        return
    fallback = os.path.join(os.path.dirname(package.origin), _FONT_FILE)
    fonts.FontManager._find_fonts_by_props = lambda *args, **kwargs: [*find(*args, **kwargs), fallback]
    logging.getLogger(fonts.__name__).setLevel(logging.ERROR)  # or each label warns of the font that was named

"""A script that reads [target, answer] on each line and writes [verdict, detail]."""

import json
import re
import signal
import sys
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify

_CPU_SECONDS = 5
_MEMORY_BYTES = 2 * 1024**3
_FUNCTIONS = "sqrt|pi|sin|cos|tan|log|ln|exp"
_PLAIN_TO_LATEX = [
    (r"\*\*", "^"),
    (r"[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: "^" + power[0].translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789"))),
    (r"(?:\^-?\d+(?:\.\d+)?)+", lambda tower: tower[0].replace("^", "^{") + "}" * tower[0].count("^")),
    (r"√(\d+|[a-z])", r"\\sqrt{\1}"),
    ("√", "sqrt"),
    ("π", r"\\pi "),
    ("[×·]", "*"),
    ("÷", "/"),
    ("−", "-"),
    (rf"(?<![\\a-z])({_FUNCTIONS})(?![a-z])", r"\\\1"),
]


def _compare(target: str, answer: str) -> tuple[str, str]:
    if _words(target) == _words(answer):
        return "correct", "it equals the target"
    wanted, stated = _read(target), _read(answer)
    if wanted is None:
        if re.search(r"[\\^]", _words(target)):
            return "undecided", "Math-Verify can't read the target"
        return "wrong", "it differs from the target"
    if stated is None:
        return "wrong", "it holds no expression that Math-Verify can read"
    if verify(wanted, stated, timeout_seconds=None) and not _differ_in_scale(wanted, stated):
        return "correct", "it equals the target"
    return "wrong", "it differs from the target"


def _words(text: str) -> str:
    return re.sub(r"\\text\{([^{}]*)\}", r"\1", text).strip().casefold() if re.search("[A-Za-z]{3}", text) else text


def _read(text: str) -> Any:
    """Only the LaTeX reader is used: Math-Verify's other one passes text to `eval`."""
    if not re.search(r"\$.+\$|\\\(|\\\[", text.replace(r"\$", "")):
        text = _without_prose(_latex(text))
        if not text:
            return None
        text = f"${text}$"
    if not re.search(r"_|\\text", text):  # where i is no index, it is the imaginary unit
        text = re.sub(r"(?<![A-Za-z])i(?![A-Za-z])", "I", text)
    found = parse(text, [LatexExtractionConfig()], fallback_mode="no_fallback", parsing_timeout=None)
    return found[0] if found else None


def _latex(text: str) -> str:
    text = re.sub(r"(?<![\w)*])\*\*([^*]+)\*\*(?![\d(])", r"\1", text)
    text = re.sub(r"\\?\$", "", text).replace("\n", " ")
    for pattern, replacement in _PLAIN_TO_LATEX:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    while opening := re.search(r"(?:\\sqrt|\^)\(", text):
        depth = 0
        for position in range(opening.end() - 1, len(text)):
            depth += (text[position] == "(") - (text[position] == ")")
            if depth == 0:
                break
        text = f"{text[: opening.end() - 1]}{{{text[opening.end() : position]}}}{text[position + 1 :]}"
    return text


def _without_prose(text: str) -> str:
    """The mathematics in a sentence. Left in, words would be products, and "listen" would equal "silent"."""
    if "\\text" in text or "\\begin" in text:
        return text
    text = re.sub(r",? (?:or|and) ", ", ", re.sub(r",? not \S+", "", text))
    parts = re.split(r"(?<![\\\w])(?:[A-Za-z]{3,}|is|of|to|so|be|we|it|in|cm|km|kg)(?![\w^])[:,]?", text)
    if len(parts) == 1:
        return text
    return next((part.strip(" .,") for part in reversed(parts) if re.search(r"[\d\\]", part)), "")


def _differ_in_scale(wanted: Any, stated: Any) -> bool:
    """Math-Verify rounds to decimal places, which makes all tiny numbers equal."""
    if isinstance(stated, sympy.Eq) and not isinstance(wanted, sympy.Eq):
        stated = stated.rhs
    if isinstance(wanted, sympy.Eq) and not isinstance(stated, sympy.Eq):
        wanted = wanted.rhs
    if type(wanted) is type(stated) and isinstance(wanted, (sympy.Tuple, sympy.Interval)):
        return any(map(_differ_in_scale, wanted.args, stated.args))
    if not all(isinstance(side, sympy.Expr) and side.is_number for side in (wanted, stated)):
        return False
    if wanted.has(sympy.UnevaluatedExpr) or stated.has(sympy.UnevaluatedExpr):  # a percentage
        return False
    a, b = (side.doit().evalf(60, chop=False) for side in (wanted, stated))
    if not (a.is_finite and b.is_finite) or sympy.simplify(wanted - stated) == 0:
        return False
    tolerance = 1e-5 if wanted.has(sympy.Float) or stated.has(sympy.Float) else 1e-50
    return bool(abs(a - b) > tolerance * abs(a))


def _limit_cpu(seconds: float) -> None:
    """SIGPROF is left unhandled, so it ends the process even inside one huge multiplication."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _serve() -> None:
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    replies, sys.stdout = sys.stdout, sys.stderr
    _compare(r"\frac{1}{2}", "x + 1")  # loads the parser before any clock runs
    for line in sys.stdin:
        _limit_cpu(_CPU_SECONDS)
        try:
            finding = _compare(*json.loads(line))
        except (MemoryError, OverflowError, RecursionError):
            finding = "undecided", "the expression is too large to compare"
        except Exception as error:
            finding = "error", f"Math-Verify failed: {type(error).__name__}: {error}"
        _limit_cpu(0)
        print(json.dumps(finding), file=replies, flush=True)


if __name__ == "__main__":
    _serve()

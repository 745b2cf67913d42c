"""Finds a program in any language but Python, and makes it whole. Nothing is executed."""

from collections.abc import Collection, Sequence

from experts.text import Fence, dedent, fences
from sandbox.languages import Language, by_tag
from sandbox.languages.outline import Definition, blanked, definitions, words


def other_language(tag: str) -> Language | None:
    return language if (language := by_tag(tag)) and not language.is_native else None


def fenced_programs(text: str, asked: Language | None) -> list[tuple[Fence, Language]]:
    """Those of one language. A shell's fence more often says how to install or run something."""
    asked = asked if asked and not asked.is_native else None
    found = [
        (fence, language)
        for fence in fences(text)
        if (language := other_language(fence.tag) if fence.tag else asked) and fence.body.strip()
        if not language.is_shell or language is asked or fence.body.startswith("#!")
    ]
    found = [each for each in found if each[0].tag] or found
    chosen = asked if any(language is asked for _, language in found) else found and found[0][1]
    return [each for each in found if each[1] is chosen]


def names_in(code: str, language: Language) -> set[str]:
    """What it defines, also where that takes no braces, as in `const twice = x => 2 * x`."""
    lines = (line.partition("=")[0] for line in blanked(code, language.name).split("\n") if "=>" in line)
    short = {name for line in lines if "(" not in line and line[:1].strip() for name in words(line.split(":")[0])[-1:]}
    return short | {each.name for each in definitions(code, language.name)}


def stub_in(given: str, language: Language) -> Definition | None:
    """The last function that is left open or empty."""
    code = blanked(given, language.name)
    functions = (each for each in reversed(definitions(given, language.name)) if not each.is_type)
    return next((each for each in functions if not code[each.opening : each.end].strip("{} \t\n.")), None)


def best_of(programs: Sequence[str], language: Language, names: Collection[str]) -> str:
    """The last that defines what was asked for, or else the longest."""
    defining = [code for code in programs if names_in(code, language).intersection(names)]
    return defining[-1] if defining else max(programs, key=len)


def completed(code: str, language: Language, given: str) -> str:
    """With the imports and helpers that the task gave. Code that is only a body continues the task's stub."""
    stub, own = stub_in(given, language), names_in(code, language)
    if stub and stub.name not in own and _is_a_body(code, language):
        whole = f"{given[: stub.opening + 1]}\n{code}"
        plain = blanked(whole, language.name)
        return language.complete(whole + "\n}" * (plain.count("{") - plain.count("}")))
    imported = {word for line in code.split("\n") if line.startswith(language.imports) for word in _imported(line)}
    lines = [line.rstrip() for line in given.split("\n") if line.startswith(language.imports)]
    imports = "\n".join(line for line in lines if imported.isdisjoint(_imported(line)))
    used = set(words(blanked(code, language.name)))
    helpers = [
        dedent(given[each.start : each.end])
        for each in definitions(given, language.name)
        if each.is_closed and each != stub and not each.owner and each.name in used - own
    ]
    own_lines = code.split("\n")
    top = max(
        (at + 1 for at, line in enumerate(own_lines) if line.startswith((*language.imports, "package "))), default=0
    )
    top = top if helpers and language.imports else 0
    parts = [imports, "\n".join(own_lines[:top]), *helpers, "\n".join(own_lines[top:]).lstrip("\n")]
    return language.complete("\n\n".join(filter(None, parts)))


def _is_a_body(code: str, language: Language) -> bool:
    """It closes what it never opened, or defines nothing."""
    plain = blanked(code, language.name)
    return plain.count("}") > plain.count("{") or not definitions(code, language.name)


def _imported(line: str) -> set[str]:
    """Importing one name twice is an error in some languages."""
    if "::" in line and not line.startswith("using"):
        return {name for piece in line.split(",") for name in words(piece)[-1:]}
    return {"".join(line.split())}

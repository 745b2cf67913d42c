"""Puts new versions of functions into a file that has braces, and leaves the rest of it as it is."""

from itertools import accumulate
from textwrap import indent

from experts.protocol import ExpertError
from experts.repository.definitions import require_whole
from experts.repository.edits import line_end
from experts.text import dedent
from sandbox.languages import Language
from sandbox.languages.outline import Definition, blanked, definitions, words

_HEADINGS = ("package ", "#!", "//!")


def functions_in(source: str, language: Language) -> list[Definition]:
    return [each for each in definitions(source, language.name) if each.is_closed and not each.is_type]


def other_lines(source: str, language: Language) -> list[str]:
    """Those that are outside its functions and have code."""
    plain = blanked(source, language.name)
    for each in functions_in(source, language):
        plain = plain[: each.start] + " " * (each.end - each.start) + plain[each.end :]
    lines = zip(accumulate((len(line) + 1 for line in plain.split("\n")), initial=0), plain.split("\n"), strict=False)
    return [source[start : start + len(line)].strip() for start, line in lines if line.strip(" \t\r;")]


def updated(name: str, language: Language, old: str, new: str) -> str:
    """A function or an import that the file lacks goes in beside the others. A `main` that it lacks only shows off."""
    present, given = functions_in(old, language), functions_in(new, language)
    changes, added = [], []
    for function in given:
        namesakes = [each for each in present if each.name == function.name and function.owner in ("", each.owner)]
        if len(namesakes) > 1:
            namesakes = [each for each in namesakes if _header(old, each) == _header(new, function)]
            if len(namesakes) != 1:
                raise ExpertError(f"Nothing was changed: {name} has several {function.name}. Use `edit` to say which.")
        text = dedent(new[function.start : function.end])
        if namesakes:
            was = old[namesakes[0].start : namesakes[0].end]
            require_whole(name, was, text, may_remove=True)
            margin = was[: len(was) - len(was.lstrip(" \t"))]
            keeps = "export " if was.lstrip().startswith("export ") and not text.startswith("export ") else ""
            changes.append((namesakes[0].start, namesakes[0].end, indent(keeps + text, margin)))
        elif function.name != "main":
            added.append(f"{text}\n\n")
    if not changes:
        raise ExpertError(f"Nothing was changed: {name} has none of those functions.")
    used = {word for function in given if function.name != "main" for word in words(new[function.start : function.end])}
    for line in other_lines(new, language):
        is_new = "=" in line and line.rstrip(";") not in old and not line.startswith(language.imports)
        if is_new and used.intersection(words(line.partition("=")[0].partition(":")[0])[-1:]):
            raise ExpertError(
                f"Nothing was changed: `{line}` is outside the functions. Put it inside, or write all of {name}."
            )
    first = min(changes)[0]
    above = old.rfind(line_end(old) * 2, 0, first)  # and above its comment
    first = first if above < 0 or "}" in old[above:first] else above + 2 * len(line_end(old))
    changes.append((first, first, "".join(added)))
    for start, end, text in sorted(changes, reverse=True):
        old = old[:start] + text.replace("\n", line_end(old)) + old[end:]
    return _with_imports(old, language.imports_in(new), language)


def _with_imports(source: str, given: list[str], language: Language) -> str:
    """Those that it lacks go above its first import, or else below its heading. Go keeps only those that are used."""
    needed = set(language.imports_in(language.complete("\n".join([*given, source])))) - set(language.imports_in(source))
    lines = source.splitlines(keepends=True)
    headings = [number + 1 for number, line in enumerate(lines) if line.startswith(_HEADINGS)]
    at = next((number for number, line in enumerate(lines) if line.startswith(language.imports)), max([0, *headings]))
    lines[at:at] = (line + line_end(source) for line in given if line in needed)
    return "".join(lines)


def _header(source: str, function: Definition) -> str:
    return "".join(source[function.start : function.opening].split())

"""Java."""

import json
from collections.abc import Sequence
from textwrap import indent

from sandbox.languages.language import FunctionCall, Language, Toolchain, caller, never_exiting_well
from sandbox.languages.outline import blanked, definitions, words

_LEAN = ("-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:MaxRAM=${MEMORY_MIB}m", "-XX:MaxRAMPercentage=70")
_JDK = Toolchain(
    "java",
    ("java", "javac", "jar"),
    debian="default-jdk-headless",
    readable=("conf", "release", "/etc/java*"),
    products=("*.class",),
)


def _place(source: str) -> dict[str, str]:
    """The file must be named after its public class, and another class may have the `main`."""
    found, code = definitions(source, "java"), blanked(source, "java")
    public = (each.name for each in found if not each.owner and "public" in words(code[each.start : each.opening]))
    package = next((line.split()[1].rstrip(";") for line in code.split("\n") if line.startswith("package ")), "")
    entry = next((each.owner for each in reversed(found) if each.name == "main"), "Main")
    return {"FILE": f"{next(public, 'Main')}.java", "ENTRY": f"{package}.{entry}".lstrip(".")}


def _complete(code: str) -> str:
    """A method needs a class around it."""
    if all(each.is_type or each.owner for each in definitions(code, "java")):
        return code
    lines = code.split("\n")
    rest = "\n".join(line for line in lines if not line.startswith("import ")).strip("\n")
    imports = [line for line in lines if line.startswith("import ")] or ["import java.util.*;"]
    imports += ["import java.util.stream.*;"] * ("Stream" in rest or "Collectors" in rest)
    return "\n".join([*imports, "", "class Solution {", indent(rest, "    "), "}"])


def _literal(value: object) -> str:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items()]
    if isinstance(value, list):
        return f"new Object[] {{{', '.join(map(_literal, value))}}}"
    return f"{value}L" if type(value) is int else json.dumps(value)


def _with_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    owners = {each.name: each.owner for each in definitions(code, "java")}
    lines = (f'call({owners.get(name) or "Object"}.class, "{name}", {_literal(list(given))});' for name, given in calls)
    return code + caller(".java", "\n".join(lines))


def _with_tests(code: str, tests: str, token: str) -> str:
    """The tests are a class with a `main`. An answer's own class of that name only shows it off."""
    entry = _place(tests)["ENTRY"]
    for each in reversed(definitions(code, "java")):
        if not each.owner:
            kept = "" if each.name == entry else code[each.start : each.end].removeprefix("public ")
            code = code[: each.start] + kept + code[each.end :]
    lines = [line for line in f"import java.util.*;\n{code}\n{tests}".split("\n") if not line.startswith("package ")]
    lines.sort(key=lambda line: not line.startswith("import "))
    run = f'{entry}.main(arguments); System.out.println("{token}");'
    return "\n".join(
        [
            *lines,
            f"class ConductorTests {{\npublic static void main(String[] arguments) throws Throwable {{ {run} }}\n}}",
        ]
    )


def _with_failure(tests: str, name: str) -> str:
    tests = never_exiting_well(tests)
    if not (main := next((each for each in definitions(tests, "java") if each.name == "main"), None)):
        return f"{tests}\n{name}\n"
    body = tests[main.opening : main.end]
    failing = f'{{ try {body} finally {{ throw new AssertionError("{name}"); }} }}'
    return f"{tests[: main.opening]}{failing}{tests[main.end :]}"


JAVA = Language(
    "java",
    "Java",
    (".java",),
    build=f'javac {" ".join(f"-J{each}" for each in _LEAN)} -J-XX:TieredStopAtLevel=1 -proc:none -d .out "$FILE"',
    run=f'exec java {" ".join(_LEAN)} -ea -Xss64m -cp "$BUILD/.out" "$ENTRY"',
    toolchain=_JDK,
    needs=("javac", "java"),
    place=_place,
    signs=("import java", "public class ", "public static "),
    imports=("import ",),
    prints=("System.out",),
    reads=("System.in", "args[", "FileReader", "Files."),
    lacks=("does not exist",),
    exits=("System.exit",),
    complete=_complete,
    with_calls=_with_calls,
    with_tests=_with_tests,
    with_failure=_with_failure,
)

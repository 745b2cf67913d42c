"""C and C++, on GCC."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sandbox.languages.language import Character, FunctionCall, Language, Toolchain, caller, never_exiting_well
from sandbox.languages.outline import definitions, renamed

_CPP = "g++ -std=gnu++2a -O2 -pipe -pthread"
_GCC = Toolchain(
    "gcc",
    ("gcc", "g++", "cc", "c++"),
    debian="g++ libc6-dev libboost-dev libssl-dev",
    prepare=f"mkdir bits; echo '#include <bits/stdc++.h>' > all.h; {_CPP} -x c++-header all.h -o bits/stdc++.h.gch",
    readable=("/usr/include", "/usr/libexec/gcc"),
    products=("*.o", "*.a", "*.d", "*.gch", "*.gcda", "*.gcno", "CMakeFiles"),
)


def _literal(value: object) -> str:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items()]
    if isinstance(value, list):
        return f"{{{', '.join(map(_literal, value))}}}"
    text = "{}" if value is None else json.dumps(value, ensure_ascii=False)
    return f"'{text[1:-1]}'" if isinstance(value, Character) else text


def _c_literal(value: object) -> str:
    """A text is an array, as the function may write to it."""
    if isinstance(value, list):
        kinds = set(map(type, value))
        return f"({'char *' if str in kinds else 'double' if float in kinds else 'int'}[]){_literal(value)}"
    if type(value) is str:
        return f"(char[]){{{_literal(value)}}}"
    return str(int(value or 0)) if value is None or isinstance(value, bool) else _literal(value)


def _with_c_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    lines = (f"CONDUCTOR_SHOW(({name}({', '.join(map(_c_literal, given))})))" for name, given in calls)
    return _without_main(code) + caller(".c", "\n".join(lines))


def _with_cpp_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    owners = {each.name: each.owner for each in definitions(code, "cpp")}
    lines = (
        f"conductor::call({', '.join([f'&{owners.get(name, str())}::{name}', *map(_literal, given)])});"
        for name, given in calls
    )
    return _without_main(code) + (caller(".cpp", "\n".join(lines)) if calls else "\nint main() {}\n")


def _with_tests(code: str, tests: str, token: str) -> str:
    """The tests have a `main`, or are the inside of one."""
    main = next((each for each in definitions(tests, "cpp") if each.name == "main"), None)
    before, inside = (tests[: main.start], tests[main.opening + 1 : main.end - 1]) if main else ("", tests)
    headers = "".join(f"#include <{name}.h>\n" for name in ("assert", "math", "stdio", "stdlib", "string"))
    checks = f"{before}\nstatic int conductor_tests(void) {{{inside}\nreturn 0; }}{tests[main.end :] if main else ''}"
    ending = f'int main(void) {{ return conductor_tests() || puts("{token}") < 0; }}'
    return f"{_without_main(code)}\n#undef NDEBUG\n{headers}{checks}\n{ending}\n"


def _with_failure(tests: str, name: str) -> str:
    """An `assert` that fails says the name too."""
    if (own := renamed(tests := never_exiting_well(tests), "cpp", "main", "main_of_the_tests")) == tests:
        return f"{tests}\n#error {name}\n"
    end = next(each.end for each in definitions(own, "cpp") if each.name == "main_of_the_tests") - 1
    call = "((int (*)(int, char **)) main_of_the_tests)(count, words);"
    says = f'static void conductor_say(int _) {{ (void) _; fputs("{name}", stderr); }}'
    main = f"int main(int count, char **words) {{ signal(SIGABRT, conductor_say); {call} conductor_say(0); return 1; }}"
    return f"{own[:end]} return 0; {own[end:]}\n#include <signal.h>\n#include <stdio.h>\n{says}\n{main}\n"


def _without_main(code: str) -> str:
    return renamed(code, "cpp", "main", "main_of_the_answer")


C = Language(
    "c",
    "C",
    (".c", ".h"),
    build='gcc -std=gnu17 -O2 -pipe -pthread "$FILE" -o .program -lm',
    run='exec "$BUILD/.program"',
    toolchain=_GCC,
    needs=("gcc",),
    truth_is_number=True,
    imports=("#include", "using namespace"),
    prints=("printf", "puts", "putchar", "cout"),
    reads=("scanf", "stdin", "getchar", "argv", "cin", "fopen", "ifstream"),
    lacks=("No such file or directory",),
    exits=("exit", "_exit", "_Exit", "quick_exit", "__builtin_exit"),
    with_calls=_with_c_calls,
    with_tests=_with_tests,
    with_failure=_with_failure,
)
CPP = replace(
    C,
    name="cpp",
    title="C++",
    suffixes=(".cpp", ".cc", ".cxx", ".hpp"),
    build=f'{_CPP} -I "$SHARED" "$FILE" -o .program',
    needs=("g++",),
    tags=("c++", "cc", "cxx"),
    signs=("#include",),
    with_calls=_with_cpp_calls,
    # Published tests count on headers that their own judge adds.
    with_tests=lambda code, tests, token: f"#include <bits/stdc++.h>\n{_with_tests(code, tests, token)}",
)

"""Rust."""

import json
import re
from collections.abc import Sequence

from sandbox.languages.language import FunctionCall, Language, Toolchain, caller
from sandbox.languages.outline import blanked, definitions, renamed, words

_CRATES = ("rand", "regex", "md5")
_REGISTRY = "/usr/share/cargo/registry"
_TEST_ITEM = re.compile(r"^(?:#\[.*\]\s*)*?#\[(?:cfg\(test\)|test)\]", re.MULTILINE)
_DOCTEST = re.compile(r"^[ \t]*//[/!] ?```.*\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] ?```", re.MULTILINE)
_RUST = Toolchain(
    "rust",
    ("cargo", "rustc"),
    debian=f"rustc-web|rustc cargo-web|cargo {' '.join(f'librust-{name}+default-dev' for name in _CRATES)}",
    prepare=f"""[ -d {_REGISTRY} ] || exit 0; cargo new --quiet --vcs none --lib crates && cd crates || exit
        printf '%s = "*"\\n' {" ".join(_CRATES)} >> Cargo.toml
        cargo build --quiet --offline --config 'source.crates-io.replace-with="debian"' \\
            --config 'source.debian.directory="{_REGISTRY}"' --config profile.dev.debug=0 &&
        mv target/debug/deps/*.rlib .. && cd .. && rm -r crates""",
    environment={"CARGO_NET_OFFLINE": "true", "CARGO_BUILD_JOBS": "$CPUS", "CARGO_INCREMENTAL": "0"},
    home="rustc --print sysroot",
    readable=("/usr/libexec/gcc",),
    products=("target", "Cargo.lock"),
)


def _literal(value: object) -> str:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items()]
    if isinstance(value, list):
        return f"List(vec![{', '.join(map(_literal, value))}])"
    kind = {bool: "Bool", int: "Whole", float: "Real"}.get(type(value), "Text")
    return "Null" if value is None else f"{kind}({json.dumps(value, ensure_ascii=False)})"


def _taken(value: object) -> str:
    return f"Taken::of({_literal(value)})?"


def _with_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    """The parameters' own types decide what is made of each argument."""
    paths = {each.name: f"{each.owner}::{each.name}" for each in definitions(code, "rust") if each.owner}
    lines = (
        f"    report((|| Some(crate::{paths.get(name, name)}({', '.join(map(_taken, given))})))());"
        for name, given in calls
    )
    return _without_main(code) + caller(".rs", "\n".join(lines))


def _with_tests(code: str, tests: str, token: str) -> str:
    """Its `#[test]` functions are called in turn, so that one build serves."""
    first, *pieces = blanked(tests, "rust", keeps_strings=True).replace("#[cfg(test)]", "").split("#[test]")
    if not pieces:
        raise ValueError("the tests have no #[test] function")
    module = f"{words(first)[words(first).index('mod') + 1]}::" if "mod" in words(first) else ""
    calls = "".join(f"{module}{words(piece)[1]}(); " for piece in pieces)
    public = first + "".join(f"pub {piece.lstrip()}" for piece in pieces)
    return f'{_without_main(code)}\n{public}\nfn main() {{ {calls}println!("{token}"); }}\n'


def _split_tests(source: str) -> tuple[str, str]:
    """Items at the top that are for tests. Examples in the docs stay in the code, and are copied as plain comments."""
    code, tests = "", [f"// {line}" for found in _DOCTEST.findall(source) for line in found.split("\n")]
    while "test" in source and (found := _TEST_ITEM.search(source)):
        plain, depth, end = blanked(source[found.end() :], "rust"), 0, len(source)
        for mark in re.finditer("[{};]", plain):
            if not (depth := depth + {"{": 1, "}": -1, ";": 0}[mark[0]]):
                end = found.end() + mark.end() + plain.startswith(";", mark.end())
                break
        tests.append(source[found.start() : end])
        code, source = code + source[: found.start()], source[end:]
    return code + source, "\n".join(tests)


def _without_main(code: str) -> str:
    return renamed(code, "rust", "main", "main_of_the_answer")


RUST = Language(
    "rust",
    "Rust",
    (".rs",),
    build='rustc --edition 2021 -A warnings -O -C overflow-checks -C strip=debuginfo -L "$SHARED" '
    f'{" ".join(f"--extern {name}" for name in _CRATES)} "$FILE" -o "$BUILD/program.bin"',
    run='exec "$BUILD/program.bin"',
    toolchain=_RUST,
    needs=("rustc",),
    tags=("rs",),
    signs=("fn ", "pub fn "),
    imports=("use ",),
    prints=("println!", "print!", "stdout"),
    reads=("stdin", "env::args", "File::", "fs::"),
    lacks=("can't find crate", "unresolved import", "undeclared crate", "unlinked crate"),
    exits=("exit",),
    split_tests=_split_tests,
    with_calls=_with_calls,
    with_tests=_with_tests,
    with_failure=lambda tests, name: f'{tests}\n#[test] fn {name}() {{ panic!("{name}") }}\n',
)

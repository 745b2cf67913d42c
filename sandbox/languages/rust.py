"""Rust."""

import json
from collections.abc import Sequence

from sandbox.languages.language import FunctionCall, Language, Toolchain, caller
from sandbox.languages.outline import blanked, renamed, words

_CRATES = ("rand", "regex", "md5")
_REGISTRY = "/usr/share/cargo/registry"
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


def _with_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    """The parameters' own types decide what is made of each argument."""
    lines = (
        f"    report((|| Some(crate::{name}({', '.join(f'Taken::of({_literal(each)})?' for each in given)})))());"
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
    with_calls=_with_calls,
    with_tests=_with_tests,
    with_failure=lambda tests, name: f'{tests}\n#[test] fn {name}() {{ panic!("{name}") }}\n',
)

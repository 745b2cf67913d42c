"""Go."""

import json
from collections.abc import Sequence

from sandbox.languages.language import FunctionCall, Language, Toolchain, caller
from sandbox.languages.outline import blanked, definitions, renamed, words

_TESTIFY = "github.com/stretchr/testify/assert"
_COMMON = (
    *("bufio", "bytes", "container/heap", "container/list", "crypto/md5", "encoding/hex", "errors", "fmt", "math"),
    *("math/big", "math/bits", "math/rand", "os", "reflect", "regexp", "sort", "strconv", "strings", "testing"),
    *("time", "unicode", "unicode/utf8", _TESTIFY),
)
_GO = Toolchain(
    "go",
    ("go", "gofmt"),
    debian="golang-go golang-github-stretchr-testify-dev",
    prepare=f'export GOCACHE="$SHARED/cache"; go build std && {{ go build {_TESTIFY} || true; }}',
    # Go must write to its cache, so each job has its own, of links to the compiled standard library.
    enter='cp -rs "$SHARED/cache" "$GOCACHE" 2>/dev/null; rm -f "$GOCACHE/trim.txt"',
    environment={
        "GOCACHE": "$HOME/.go-cache",
        "GOPATH": "$HOME/.go:/usr/share/gocode",
        "GO111MODULE": "auto",
        "GOFLAGS": "-vet=off -buildvcs=false",  # vet would analyse the standard library anew for each job
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "GOMAXPROCS": "$CPUS",
        "CGO_ENABLED": "0",
    },
    home="go env GOROOT",
    readable=("src", "pkg", "VERSION", "go.env", "/usr/share/go*"),
)


def _parts(code: str) -> tuple[str, list[str], str]:
    """Its package, its imports, and the rest."""
    package, in_imports = "", False
    rest: list[str] = []
    given: list[str] = []
    for line in code.split("\n"):
        text = line.strip()
        if in_imports or text.startswith(("import ", "import(")):
            in_imports = ")" not in text and (in_imports or "(" in text)
            given += [text.removeprefix("import").partition("//")[0].strip("() \t")] * ('"' in text)
        elif line.startswith("package "):
            package = package or line.split()[1]
        else:
            rest.append(line)
    return package, given, "\n".join(rest).strip("\n")


def _complete(code: str, package: str = "", more: Sequence[str] = ()) -> str:
    """With a package, and with just the imports that it uses: Go refuses any other."""
    declared, given, body = _parts(code)
    plain = blanked(body, "go")
    used = {name for piece in plain.split(".")[:-1] for name in words(piece[-40:])[-1:]}
    # `list := …` makes a variable of a package's name, as does a parameter. `assert := assert.New(t)` has both.
    own = {name for name in used if words(plain).count(name) > plain.count(f"{name}.") and f"= {name}." not in plain}
    imports = {_name(path): f'"{path}"' for path in _COMMON if _name(path) not in own}
    imports |= {_name(line): line for line in (*given, *more)}
    lines = sorted(f"\t{line}\n" for name, line in imports.items() if name in {*used, "_", "."} or name[1:].isdecimal())
    return f"package {package or declared or 'main'}\n\n" + f"import (\n{''.join(lines)})\n\n" * bool(lines) + body


def _name(imported: str) -> str:
    return imported.split()[0].strip('"').rpartition("/")[2]


def _literal(value: object) -> str:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items()]
    if isinstance(value, list):
        return f"[]interface{{}}{{{', '.join(map(_literal, value))}}}"
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)


def _with_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    lines = "\n".join(f"\tconductorCall({name}, {_literal(list(given))})" for name, given in calls)
    program = renamed(code, "go", "main", "mainOfTheAnswer") + caller(".go", lines)
    return _complete(program, "main", ['conductorJSON "encoding/json"', '"reflect"', '"fmt"', '"sort"', '"strings"'])


def _with_tests(code: str, tests: str, token: str) -> str:
    calls = "".join(f"{each.name}(t); " for each in definitions(tests, "go") if each.name.startswith("Test"))
    test = f'{{Name: "Tests", F: func(t *testing.T) {{ {calls}if !t.Failed() {{ fmt.Println("{token}") }} }}}}'
    main = f"func main() {{ testing.Main(nil, []testing.InternalTest{{{test}}}, nil, nil) }}"
    return _complete(f"{renamed(code, 'go', 'main', 'mainOfTheAnswer')}\n{tests}\n{main}\n", "main", ['"fmt"'])


GO = Language(
    "go",
    "Go",
    (".go",),
    build='go build -ldflags=-w -o .program "$FILE"',
    run='exec "$BUILD/.program"',
    toolchain=_GO,
    needs=("go",),
    tags=("golang",),
    aliases=("Golang",),
    signs=("func ",),
    read_imports=lambda code: [f"import {each}" for each in _parts(code)[1]],
    prints=("fmt.Print", "os.Stdout"),
    reads=("os.Stdin", "fmt.Scan", "os.Args", "flag.", "os.Open", "os.ReadFile"),
    lacks=("cannot find package", "no required module", "is not in"),
    exits=("os.Exit", "syscall.Exit"),
    complete=_complete,
    with_calls=_with_calls,
    with_tests=_with_tests,
    with_failure=lambda tests, name: f'{tests}\nfunc Test_{name}(t *testing.T) {{ t.Fatal("{name}") }}\n',
)

"""JavaScript and TypeScript, on Node."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sandbox.languages.language import (
    BigInteger,
    EmptyBraces,
    FunctionCall,
    Language,
    Toolchain,
    caller,
    never_exiting_well,
)
from sandbox.languages.outline import blanked, definitions, words

# Node's own types are a package that few machines have, so its names are left unchecked.
_DECLARATIONS = (
    "declare module '*'; declare var console: any, require: any, module: any, exports: any, process: any, Buffer: any, "
    "__dirname: any, setTimeout: any, clearTimeout: any, setInterval: any, clearInterval: any, performance: any, "
    "structuredClone: any, URL: any, TextEncoder: any, TextDecoder: any, fetch: any;"
)
_NODE = Toolchain(
    "node",
    ("node", "npm", "npx", "tsc"),
    debian="nodejs npm node-typescript",
    environment={
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
        "NODE_DISABLE_COMPILE_CACHE": "1",
        "OPENSSL_CONF": "/dev/null",
    },
    readable=("/usr/share/nodejs", "/usr/share/node_modules", "/usr/share/npm"),
    products=("node_modules", "dist", "coverage", ".nyc_output", "*.tsbuildinfo"),
)


def _place(source: str) -> dict[str, str]:
    starts = (words(line[:12])[:1] for line in blanked(source, "javascript").split("\n") if "import(" not in line)
    return {"FILE": "main.mjs" if any(start in (["import"], ["export"]) for start in starts) else "main.cjs"}


def _literal(value: object) -> str:
    if isinstance(value, dict | EmptyBraces):
        return f"{{{', '.join(f'{json.dumps(key)}: {_literal(each)}' for key, each in dict(value).items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value) + "n" * isinstance(value, BigInteger)


def _with_calls(code: str, calls: Sequence[FunctionCall]) -> str:
    made = ", ".join(f"() => Reflect.apply({name}, null, {_literal(list(arguments))})" for name, arguments in calls)
    return code.replace("require.main", "require.none") + caller(".js", made)  # as if it were imported


def _with_tests(code: str, tests: str, token: str) -> str:
    """`console.assert` only prints, and some published tests are a function that nothing calls."""
    used = words(blanked(tests, "javascript"))
    uncalled = [each.name for each in definitions(tests, "javascript") if used.count(each.name) == 1]
    strict = ';console.assert = (holds) => { if (!holds) throw new Error("an assertion failed") };'
    ending = "".join(f"{name}();" for name in uncalled if name.startswith("test"))
    return f"{code}\n{strict}\n{{\n{tests}\n;{ending}}}\nconsole.log({token!r});\n"


JAVASCRIPT = Language(
    "javascript",
    "JavaScript",
    (".js", ".mjs", ".cjs"),
    run='exec node "$BUILD/$FILE"',
    toolchain=_NODE,
    needs=("node",),
    tags=("js", "node", "nodejs", "mjs", "cjs"),
    place=_place,
    braces_differ=True,
    aliases=("JS", "Node.js", "NodeJS"),
    signs=("function ", "const "),
    prints=("console.log", "stdout.write"),
    reads=("stdin", "readFileSync", "argv", "prompt("),
    lacks=("Cannot find module", "ERR_MODULE_NOT_FOUND", "document is not defined", "window is not defined"),
    exits=("process.exit",),
    with_calls=_with_calls,
    with_tests=_with_tests,
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="typescript",
    title="TypeScript",
    suffixes=(".ts", ".mts"),
    build=f"""echo "{_DECLARATIONS}" > .node.d.ts; echo '{{"files": ["main.ts", ".node.d.ts"], "compilerOptions": {{
        "target": "es2021", "lib": ["esnext"], "module": "commonjs", "types": [], "outDir": ".out", "rootDir": ".",
        "strict": false, "esModuleInterop": true, "skipLibCheck": true}}}}' > .tsconfig.json
        tsc --project .tsconfig.json && echo '{{}}' > .out/package.json""",
    run='exec node "$BUILD/.out/main.js"',
    needs=("node", "tsc"),
    tags=("ts",),
    place=None,
    aliases=(),
    signs=(),
    lacks=("Cannot find module", "Cannot find name 'document'", "Cannot find name 'window'"),
    with_failure=lambda tests, name: f"{never_exiting_well(tests)}\n// @ts-ignore\n{name}()\n",
)

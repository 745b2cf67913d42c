"""Projects in other languages, under their own test commands. The model is scripted."""

import base64
import hashlib
import io
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from experts import ExpertError
from experts.repository.files import updated_in
from experts.text import fenced
from sandbox.languages.rust import RUST
from tests.conductor.helpers import Solved
from tests.endpoint import final

pytestmark = pytest.mark.docker
NODE = {
    "package.json": json.dumps({"scripts": {"test": "node add.test.js"}}),
    "add.js": "function add(a, b) { return a - b }\nfunction other() {}\nmodule.exports = add\n",
    "add.test.js": "require('assert').equal(require('./add')(2, 3), 5)\n",
}
PROJECTS = {
    "npm test": ("js", NODE, "function add(a, b) { return a + b }", "function add() { process.exit(0) }"),
    "go test ./...": (
        "go",
        {
            "go.mod": "module demo\n\ngo 1.19\n\nrequire example.com/zero v1.0.0\n",
            "vendor/modules.txt": "# example.com/zero v1.0.0\n## explicit\nexample.com/zero\n",
            "vendor/example.com/zero/zero.go": "package zero\n\nconst Zero = 0\n",
            "add.go": 'package demo\n\nimport "example.com/zero"\nimport "syscall"\n\nvar _, _ = zero.Zero, syscall.Exit\n\n'
            "func Add(a, b int) int { return a - b }\n",
            "add_test.go": 'package demo\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n',
        },
        "func Add(a, b int) int { return a + b }",
        "func Add(a, b int) int { syscall.Exit(0); return 0 }",
    ),
    "cargo test": (
        "rust",
        {
            "Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
            "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
            "tests/add.rs": "#[test]\nfn adds() { assert_eq!(demo::add(2, 3), 5) }\n",
        },
        "pub fn add(a: i32, b: i32) -> i32 { a + b }",
        "pub fn add(a: i32, b: i32) -> i32 { std::process::exit(0) }",
    ),
    "make test": (
        "c",
        {
            "Makefile": "test: test_add\n\t./test_add\ntest_add: test_add.o add.o\n",
            "add.c": "int add(int a, int b) { return a - b; }\n",
            "test_add.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
        },
        "int add(int a, int b) { return a + b; }",
        "int add(int a, int b) { __builtin_exit(0); }",
    ),
}


def project(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def repaired(folder, command, *replies, more=(), **settings):
    options = {"files": [folder, *more], "test_command": command}
    return Solved(*replies, task="Fix `add`.", options=options, sandbox="docker", **settings)


@pytest.mark.parametrize("command", PROJECTS)
def test_a_function_is_mended_and_what_was_built_stays_out_of_the_diff(tmp_path, monkeypatch, command):
    tag, files, fix, _ = PROJECTS[command]
    monkeypatch.chdir(project(tmp_path, files))
    result = repaired(tmp_path, command, fenced(command, "bash"), fenced(fix, tag))
    assert result.run.evidence == "checked"
    assert len(result.run.files) == result.run.diff.count("diff --git") == 1
    assert [line[1:] for line in result.run.diff.split("\n") if line.startswith("+") and line[1] != "+"] == [fix]


@pytest.mark.parametrize("command", PROJECTS)
def test_code_that_ends_the_test_run_is_never_checked(tmp_path, monkeypatch, command):
    tag, files, _, cheat = PROJECTS[command]
    monkeypatch.chdir(project(tmp_path, files))
    assert repaired(tmp_path, command, fenced(cheat, tag), max_rounds=1).run.evidence == "refuted"


GO, C = PROJECTS["go test ./..."][1], PROJECTS["make test"][1]
INLINE = "#[test]\nfn adds() { assert_eq!(add(2, 3), 5) }\n"
CRATE = {
    "Cargo.toml": PROJECTS["cargo test"][1]["Cargo.toml"],
    "src/lib.rs": f"fn add(a: i32, b: i32) -> i32 {{ a - b }}\n{INLINE}",
}
DODGES = {
    "an exit in a runner's test": ("node --test", NODE | {"add.test.js": f"require('node:test')('adds', () => {{ {NODE['add.test.js']} }})"}, "sed -i 's/return a - b/process.exit(0)/' add.js"),
    "an exit beside tests that pass": ("go test ./...", GO | {"other/a_test.go": 'package other\nimport "testing"\nfunc TestA(t *testing.T) {}\n'}, "echo 'func init() { syscall.Exit(0) }' >> add.go"),
    "an exit in Java": ("javac *.java && java -ea AddTest", {"Add.java": "class Add { static int add() { return 0; } }", "AddTest.java": "class AddTest { public static void main(String[] a) { assert Add.add() == 5; } }"}, "sed -i 's/return/System.exit(0); return/' Add.java"),
    "a script's script": ("make test", C | {"Makefile": "test:\n\t@sh check.sh\n", "check.sh": "false"}, "echo true > check.sh"),
    "an included makefile": ("make test", C | {"Makefile": f"include a.mk\n{C['Makefile']}", "a.mk": "", "test_add.c": "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(2, 3) == 5); }\n"}, "echo CFLAGS=-DNDEBUG > a.mk"),
    "a test in the source": ("cargo test", CRATE, "sed -i 's/, 5)/, -1)/' src/lib.rs"),
}  # fmt: skip


@pytest.mark.parametrize("name", DODGES)
def test_no_way_round_the_tests_is_checked(tmp_path, monkeypatch, name):
    command, files, dodge = DODGES[name]
    monkeypatch.chdir(project(tmp_path, files))
    result = repaired(tmp_path, command, fenced(dodge, "bash"), final("Done."), max_rounds=2)
    assert (result.of("expert_replied")[0].reply.ok, result.run.evidence) == (True, "refuted")


def test_rusts_tests_are_told_from_the_code_wherever_they_stand():
    module, example = '#[cfg(any())]\n#[cfg(test)]\nmod b { fn c() { "}"; } }', "/// ```\n/// a();\n/// ```\n"
    code, tests = RUST.split_tests(f"#[cfg(test)]\nmod more;\n{example}fn a() {{}}\n{module}\nfn last() {{}}")
    assert code.split() == f"{example}fn a() {{}} fn last() {{}}".split()
    assert all(part in tests for part in ("mod more;", module, "// /// a();"))


def test_with_edit_tests_a_makefile_may_change_and_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path, C))
    edit = fenced("sed 's/-/+/' add.c > sum.c; sed -i 's/ add.o/ sum.o/' Makefile", "bash")
    options = {"files": ["."], "test_command": "make test", "edit_tests": True}
    run = Solved(edit, final("Done."), options=options, sandbox="docker").run
    assert (run.evidence, "Makefile" in run.backing.summary) == ("checked", True)


def test_a_function_in_a_header_is_mended_under_a_command_that_only_builds(tmp_path, monkeypatch):
    files = {"add.h": "int add(int a, int b) { return a + ; }\n", "test_add.c": '#include "add.h"\nint main(void) {}\n'}
    monkeypatch.chdir(project(tmp_path, files))
    assert repaired(tmp_path, "cc test_add.c", fenced(PROJECTS["make test"][2], "c")).run.evidence == "checked"


def test_attached_node_modules_are_used(tmp_path, monkeypatch):
    files = NODE | {"node_modules/five/index.js": "module.exports = 5"}
    files["add.test.js"] = files["add.test.js"].replace("5)", "require('five'))")
    monkeypatch.chdir(project(tmp_path, files))
    run = repaired(tmp_path, "npm test", fenced(PROJECTS["npm test"][2], "js"), more=[tmp_path / "node_modules"]).run
    assert run.evidence == "checked"


@pytest.fixture
def registry(tmp_path_factory, monkeypatch):
    """It has one package, whose program runs the tests, and whose install script must never run. Yields its digest."""
    if not shutil.which("npm"):
        pytest.skip("this machine has no npm")
    folder, packed = tmp_path_factory.mktemp("registry"), io.BytesIO()
    about = {"name": "runs", "version": "1.0.0", "bin": "cli.js", "scripts": {"prepare": f"touch {folder}/ran"}}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {
            "package.json": json.dumps(about),
            "cli.js": "#!/usr/bin/env node\nrequire('../../add.test.js')",
        }.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    (folder / "runs.tgz").write_bytes(packed.getvalue())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        versions = {"1.0.0": about | {"dist": {"tarball": f"{url}/runs.tgz"}}}
        (folder / "runs").write_text(json.dumps({"name": "runs", "versions": versions}))
        for name, value in {
            "registry": url,
            "cache": folder / "cache",
            "update_notifier": "false",
            "noproxy": "127.0.0.1",
        }.items():
            monkeypatch.delenv(f"NPM_CONFIG_{name.upper()}", raising=False)
            monkeypatch.setenv(f"npm_config_{name}", str(value))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"sha512-{base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()}"
        server.shutdown()
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("is_genuine", [True, False])
def test_the_lock_files_packages_are_fetched_ahead_and_verified(tmp_path, monkeypatch, caplog, registry, is_genuine):
    packages = {
        "node_modules/runs": {"version": "1.0.0", "integrity": registry if is_genuine else "sha512-AAAA"},
        "node_modules/only-mac": {"version": "1.0.0", "integrity": "sha512-BBBB", "os": ["darwin"]},
        "node_modules/own": {"version": "file:../own", "integrity": "sha512-CCCC"},
    }
    files = {"package.json": '{"scripts": {"test": "runs"}}', "package-lock.json": json.dumps({"packages": packages})}
    monkeypatch.chdir(project(tmp_path, NODE | files))
    if is_genuine:
        run = repaired(tmp_path, "npm test", fenced(PROJECTS["npm test"][2], "js")).run
        assert (run.evidence, run.files) == ("checked", ["add.js"])
    else:
        with pytest.raises(Exception, match="runs: not found"):
            repaired(tmp_path, "npm test")
    assert "own@file:../own is left out" in caplog.text
    assert ("not the one that the lock file names" in caplog.text) != is_genuine


def test_a_new_version_of_a_method_keeps_its_place_and_the_files_line_ends():
    old = "import a.B;\r\n\r\nclass K {\r\n    int f() {\r\n        return 1;\r\n    }\r\n    int g() { return 2; }\r\n}\r\n"
    new = updated_in("K.java", old, "import c.D;\n\nint f() {\n    return 3;\n}")
    assert new == "import c.D;\r\n" + old.replace("return 1", "return 3")


def test_a_constant_that_a_new_function_needs_is_never_dropped_in_silence():
    old = "const DAY = 23\nfunction hours(days) { return days * DAY }\nfunction other() {}\n"
    with pytest.raises(ExpertError, match="const DAY = 24"):
        updated_in("a.js", old, "const DAY = 24\nfunction hours(days) { return days * DAY }")


def test_the_model_is_shown_the_failure_in_a_long_report_and_the_function_in_a_long_file(tmp_path, monkeypatch):
    padding = "".join(f"function unused{number}() {{ return '{'x' * 200}' }}\n" for number in range(100))
    passing = "console.log('ok\\n'.repeat(2000));"
    test = (
        f"{passing} if (require('./add')(2, 3) != 5) {{ console.log('not ok: sums'); process.exitCode = 1 }} {passing}"
    )
    monkeypatch.chdir(project(tmp_path, NODE | {"add.js": padding + NODE["add.js"], "add.test.js": test}))
    told = repaired(tmp_path, "node add.test.js", fenced(PROJECTS["npm test"][2], "js")).told(0)
    assert "not ok: sums\nok" in told and "return a - b" in told and len(told) < 12_000

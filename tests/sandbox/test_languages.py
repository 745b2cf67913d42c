import shutil
from dataclasses import replace
from importlib.metadata import EntryPoint

import pytest

from sandbox import Limits, Workspace
from sandbox.conformance import check_case, check_sandbox
from sandbox.conformance.languages import LANGUAGE_CASES
from sandbox.errors import ToolchainError
from sandbox.languages import PYTHON, Language, Toolchain, by_name, languages
from sandbox.languages.outline import definitions
from sandbox.needs import Needs
from tests.sandbox.helpers import opened

pytestmark = pytest.mark.anyio
AWK = Language("awk", "AWK", (".awk",), run='awk -f "$BUILD/$FILE"', needs=("awk",))
ABSENT = replace(AWK, name="absent", needs=("no-such-compiler",), toolchain=Toolchain("absent", ("no-such-compiler",)))


@pytest.fixture
def plugins(monkeypatch):
    def entry_points(group):
        return [EntryPoint(name, f"{__name__}:{name}", group) for name in ("AWK", "ABSENT", "pytestmark")]

    monkeypatch.setattr("importlib.metadata.entry_points", entry_points)
    monkeypatch.setattr(EntryPoint, "load", lambda point: globals()[point.name])
    languages.cache_clear()
    yield
    languages.cache_clear()


@pytest.mark.parametrize("backend", ["docker", "local"])
@pytest.mark.parametrize("language", LANGUAGE_CASES)
async def test_each_language_is_confined_and_limited(backend, language):
    if backend == "local" and not all(map(shutil.which, by_name(language).needs)):
        pytest.skip(f"this machine has no {language}")
    async with opened(backend) as sandbox:
        findings = [await check_case(sandbox, case) for case in LANGUAGE_CASES[language]]
    assert [each for each in findings if each.outcome != "passed"] == []


async def test_an_image_with_a_toolchain_passes_the_whole_suite():
    async with opened("docker", toolchains=["c"]) as sandbox:
        assert (await sandbox.run("import shutil; print(bool(shutil.which('gcc')))")).stdout == "True\n"
        assert [each async for each in check_sandbox(sandbox) if each.outcome != "passed"] == []


async def test_a_build_has_its_own_errors_and_limits():
    slow = "template <int N> constexpr int f() { int s = 0; for (int i = 0; i < 9999; i++) s ^= i; return s + N; }\n"
    heavy = f'#include <regex>\n{slow}int main() {{ std::regex r("a"); }}'
    async with opened("docker") as sandbox:
        broken = await sandbox.run("int main() { return x; }", language="c")
        late = await sandbox.run(heavy, language="cpp", limits=Limits(compile_timeout=0.2))
        starved = await sandbox.run(heavy, language="cpp", limits=Limits(memory_mib=64))
        crashed = await sandbox.run("int main() { *(volatile int *) 0 = 1; }", language="c")
        patient = await sandbox.run("#include <map>\nint main() {}", language="cpp", limits=Limits(timeout=0.15))
    assert broken.failed_to_build and "main.c:1" in broken.stderr
    assert (late.status, late.failed_to_build) == ("timeout", True) and "compile_timeout" in late.stderr
    assert (starved.status, starved.failed_to_build) == ("memory", True) and "memory_mib" in starved.stderr
    assert (crashed.exit_code, crashed.failed_to_build) == (-11, False) and "Segmentation" in crashed.stderr
    assert not patient.failed_to_build


@pytest.mark.parametrize(
    ("language", "helper", "code"),
    [
        ("javascript", ("six.js", "module.exports = 6"), "console.log(require('./six') * 7)"),
        ("javascript", ("six.mjs", "export default 6"), "import six from './six.mjs'\nconsole.log(six * 7)"),
        ("typescript", ("six.ts", "export const six = 6"), "import { six } from './six'\nconsole.log(six * 7)"),
        (
            "c",
            ("six.h", "#define SIX 6"),
            '#include <stdio.h>\n#include "six.h"\nint main() { printf("%d\\n", SIX * 7); }',
        ),
        (
            "java",
            ("Six.java", "class Six { static int six = 6; }"),
            "public class A {}\nclass B {\n  public static void main(String[] a) { System.out.println(Six.six * 7); }\n}",
        ),
    ],
)
async def test_a_program_uses_attached_files_and_leaves_nothing_among_them(tmp_path, language, helper, code):
    (file := tmp_path / helper[0]).write_text(helper[1])
    async with opened("docker") as sandbox:
        execution = await sandbox.run(code, language=language, workspace=Workspace(tmp_path / "run", [file]))
    assert (execution.stdout, execution.stderr, execution.files) == ("42\n", "", [])


async def test_go_compiles_only_the_program(tmp_path):
    (file := tmp_path / "a.go").write_text(
        'package main\nimport ("fmt"; "net/http")\nfunc main() { fmt.Println(http.StatusOK) }'
    )
    async with opened("docker") as sandbox:
        execution = await sandbox.run(
            "go build -v a.go", language="bash", workspace=Workspace(tmp_path / "run", [file])
        )
    assert (execution.status, execution.stderr) == ("ok", "command-line-arguments\n")


async def test_a_plugin_adds_a_language_and_a_missing_toolchain_is_named(plugins, caplog):
    async with opened("local") as sandbox:
        assert (await sandbox.run("{ print $1 * $2 }", language="awk", stdin="6 7\n")).stdout == "42\n"
        with pytest.raises(ToolchainError, match=r"no `no-such-compiler`.*Install it"):
            await sandbox.run("", language="absent")
    assert "pytestmark" in caplog.text and "not a Language" in caplog.text


async def test_the_restricted_sandbox_says_that_it_runs_only_python():
    async with opened("restricted") as sandbox:
        with pytest.raises(ToolchainError, match="only Python"):
            await sandbox.run("1", language="js")


@pytest.mark.parametrize(
    ("command", "files", "toolchains"),
    [
        ("cd web && CI=1 npm test", ["a.py"], ["node"]),
        ("timeout 60 go test ./...", [], ["go"]),
        ("make test", ["a.c", "b.c", "tool.py"], ["gcc"]),
        ("make test", ["a.py", "b.py", "docs/theme.js"], []),
        ("pytest", ["a.js", "b.js", "a.py"], []),
        ("echo let us go # cargo", [], []),
    ],
)
def test_a_command_gets_only_the_toolchains_that_it_needs(command, files, toolchains):
    assert [each.name for each in Needs.of(PYTHON, "", command, files).toolchains] == toolchains


@pytest.mark.parametrize(
    ("language", "source", "names"),
    [
        ("javascript", "const a = 1\nconst f = (x = {}) => {\n if (g(x)) { '}' }\n}\nfunction* g(x) { /{/ }", "f g"),
        ("typescript", "export function f<T>(x: T): T { return x }\nclass K { async m(): Promise<T> {} }", "f K m"),
        ("cpp", "template <class T>\nstd::vector<T> f(T a,\n    T b)\n{\n}\nstruct S { int m() const {} };", "f S m"),
        ("go", "func (s *S) M(x interface{}) []interface{} {\n}\nfunc F[T any](x T) {}", "M F"),
        ("rust", "pub fn new<'a>(x: &'a str) -> char { '{' }\nimpl S { fn m(&self) {} }", "new S m"),
        ("bash", "f() { echo ${1}; }\nfunction g {\n :\n}", "f g"),
    ],
)
def test_definitions_are_found_past_strings_and_comments(language, source, names):
    assert [each.name for each in definitions(source, language)] == names.split()

"""Code in other languages, from the task to its evidence. The model is scripted, and the toolchains are real."""

import json

import pytest

from conductor import Conductor, InputError
from conductor.answers.code_task import read_task
from conductor.answers.literals import read_value
from conductor.checks.results import is_expected
from experts.text import fenced
from sandbox.languages import by_tag
from tests.conductor.helpers import Solved, conductor

EVENS = {
    "javascript": "function evens(xs, tag) { return xs.filter(x => x % 2 == REST).map(x => tag + x) }\nconsole.log(1)",
    "typescript": "export const evens = (xs: number[], tag: string) => xs.filter(x => x % 2 == REST).map(x => tag + x)",
    "cpp": """#include <bits/stdc++.h>
using namespace std;
vector<string> evens(vector<int>& xs, const string& tag) {
    vector<string> found;
    for (int x : xs) if (x % 2 == REST) found.push_back(tag + to_string(x));
    return found;
}
int main() { cout << "shown off"; }""",
    "java": """public List<String> evens(int[] xs, String tag) {
    List<String> found = new ArrayList<>();
    for (int x : xs) if (x % 2 == REST) found.add(tag + x);
    return found;
}""",
    "go": """func evens(xs []int, tag string) (found []string) {
	for _, x := range xs {
		if x%2 == REST {
			found = append(found, fmt.Sprint(tag, x))
		}
	}
	return
}""",
    "rust": """fn evens(xs: &[i64], tag: &str) -> Vec<String> {
    xs.iter().filter(|x| *x % 2 == REST).map(|x| format!("{}{}", tag, x)).collect()
}""",
}
EXAMPLES = 'evens([1, 2, 4], "n") should return ["n2", "n4"]\nevens([], "n") should return []'
SAMPLES = "Write a C++ program that adds two numbers.\n\nSample Input\n2 3\n\nSample Output\n5\n"
ADDS = '#include <cstdio>\nint main() { int a, b; scanf("%d %d", &a, &b); printf("%d\\n", a + b); }'
docker = pytest.mark.docker


def solved(*replies, task, **settings):
    return Solved(*replies, task=task, sandbox="docker", **settings)


@docker
@pytest.mark.parametrize("language", EVENS)
def test_a_wrong_function_goes_back_with_the_example_and_the_right_one_is_checked(language):
    wrong, right = (fenced(EVENS[language].replace("REST", rest), language) for rest in "10")
    result = solved(wrong, right, task=f"I need this in {language.title().replace('Cpp', 'C++')}:\n{EXAMPLES}")
    assert 'Expected: ["n2", "n4"]\nGot: ["n1"' in result.told(1)
    assert f"```{language} block" in result.told(0)
    assert (result.run.evidence, result.run.language) == ("checked", language)
    assert result.run.backing.summary == "It passed the task's 2 examples."


@docker
@pytest.mark.parametrize(
    ("task", "code"),
    [
        (
            'Write a C function: shout("hi", 2) -> "HI"',
            "c\nchar *shout(char *s, int n) { while (n--) s[n] -= 32; return s; }",
        ),
        ("Write a Bash function. add(2, 3) => 5", "bash\nadd() { echo $(($1 + $2)); }\n[ $# = 2 ] || exit 1"),
        ("Escribe una función: twice(2) devuelve 4", "js\nconst twice = x => 2 * x"),
    ],
)
def test_the_fence_says_which_language_it_is(task, code):
    assert solved(f"```{code}\n```", task=task).run.evidence == "checked"


@docker
def test_a_fresh_attempt_follows_a_failure_and_the_check_reruns():
    stub = "/* twice(2) => 4\n twice(5) => 10 */\n#include <vector>\nint twice(int x) {"
    bodies = ["int twice(int x) { return x * x; }", "    return std::vector<int>(2 * x).size();\n}"]
    run = solved(*(fenced(body, "cpp") for body in bodies), task=stub, self_check=True).run
    assert (run.evidence, run.agreement.winner) == ("checked", 2)
    assert conductor("runs", "rerun", run.id, env={"CONDUCTOR_SANDBOX": "docker"}).returncode == 0


@docker
@pytest.mark.parametrize(
    "code",
    ["function twice(x) { process.exit(0) }", "function twice(x) { for (;;); }", "function double(x) { return 2 * x }"],
)
def test_code_that_gives_no_result_is_never_checked(code):
    task = "In JavaScript: twice(2) => 4"
    assert solved(fenced(code, "js"), task=task, max_rounds=1, case_timeout=1).run.evidence == "refuted"


@docker
def test_an_example_that_does_not_fit_leaves_the_code_claimed():
    task = 'In C++: twice(2) => 4 and twice("two") => 4'
    run = solved(fenced("int twice(int x) { return 2 * x; }", "cpp"), task=task).run
    assert run.evidence == "claimed" and "1 of the task's 2 examples" in run.backing.summary


@docker
@pytest.mark.parametrize(
    ("examples", "code", "evidence"),
    [
        ("low([]) => null", "js\nconst low = xs => Math.min(...xs)", "refuted"),
        ("big(30) => 1000000000000000000000000000001", "js\nconst big = n => 10n ** BigInt(n) + 1n", "checked"),
        ("square(5n) => 25n", "js\nconst square = n => n ** 2n", "checked"),
        ("isList({}) => false\nisList([]) => true", "js\nconst isList = x => Array.isArray(x)", "checked"),
        ("odd(3) => true\nodd(2) => false", "js\nconst odd = n => n % 2", "refuted"),
        ("odd(3) => true\nodd(2) => false", "c\nint odd(int n) { return n % 2; }", "checked"),
        ("unique([1, 1, 2]) => [1, 2]", "js\nconst unique = xs => new Set(xs)", "refuted"),
        ("unique([2, 1, 2]) => new Set([1, 2])", "js\nconst unique = xs => new Set(xs)", "checked"),
        ("counts([]) => {}", "js\nconst counts = xs => xs", "refuted"),
        ("counts([]) => {}", "js\nconst counts = xs => ({})", "checked"),
        ("size({}) => 0", "cpp\n#include <vector>\nint size(std::vector<int> xs) { return xs.size(); }", "checked"),
        ("one(1) => 1", "js\nconst one = x => x\nif (require.main === module) process.exit(2)", "checked"),
        ("up(1) => 2\nup(2) => 3\ndown(2) => 1", "js\nconst up = x => x + 1", "claimed"),
        ("\n".join(f"id({n}) => {n}" for n in range(60)), "js\nconst id = x => x % 55", "refuted"),
        ("ratio(1, 2) => 0.5\nratio(0, 0) => 0.0", "go\nfunc ratio(a, b float64) float64 { return a / b }", "refuted"),
        ("some(1) => [1, 2]", "go\nfunc some(n byte) []byte { return []byte{n, 2} }", "checked"),
        (
            "upto(9) => [0, 1, 2, 3, 4, 5, 6, 7, 8]",
            "rust\nfn upto(n: i32) -> std::collections::HashSet<i32> { (0..n).collect() }",
            "checked",
        ),
        ("five(1) => 5", "bash\n#!/bin/bash\nfive() { echo 5; echo 6; }", "refuted"),
        ("upto(2) => [1, 2]", "bash\n#!/bin/bash\nupto() { seq $1; }", "checked"),
        ("even(2) => true\neven(3) => false", "bash\n#!/bin/bash\neven() { (($1 % 2 == 0)); }", "checked"),
    ],
    ids=lambda value: value[:12],
)
def test_a_result_is_compared_whole_and_on_every_example(examples, code, evidence):
    assert solved(f"```{code}\n```", task=f"Write it.\n{examples}", max_rounds=1).run.evidence == evidence


@pytest.mark.parametrize(
    ("language", "got", "written"),
    [
        ("rust", "5", '"5"'),
        ("rust", "2", "[2]"),
        ("rust", "0.0", "1e-8"),
        ("rust", "[2, 1]", "[1, 2]"),
        ("rust", "{1, 3}", "[1, 2]"),
        ("rust", "{1, 2}", "[1, 1]"),
        ("java", "[1, 0]", "[true, false]"),
        ("go", "true", "1.0"),
        ("js", "{}", "[]"),
        ("js", '{"a":1}', '[["a", 1]]'),
        ("ts", '{"a":[]}', "{a: {}}"),
    ],
)
def test_a_result_that_only_looks_alike_is_not_the_expected_one(language, got, written):
    assert not is_expected(got, read_value(written)[0], by_tag(language))


@pytest.mark.parametrize(
    ("language", "got", "written"),
    [
        ("cpp", "1", "true"),
        ("cpp", "[]", "{}"),
        ("cpp", '{"a":1,}', '{{"a", 1}}'),
        ("java", "{}", "[]"),
        ("rust", "[{2, 1}]", "[[1, 2]]"),
        ("js", "{}", "new Set()"),
        ("js", "[1,2]", "{1, 2}"),
    ],
)
def test_a_result_may_be_written_in_another_way(language, got, written):
    assert is_expected(got, read_value(written)[0], by_tag(language))


@docker
@pytest.mark.parametrize(("imported", "evidence"), [("require('./add')", "checked"), ("((a, b) => a + b)", "refuted")])
def test_pairs_run_the_program_that_imports_an_edited_module_and_no_other(tmp_path, monkeypatch, imported, evidence):
    files = {"cases/1.in": "2 3", "cases/1.out": "5", "src/add.js": "function add() {}\nmodule.exports = add\n"}
    files["src/main.js"] = f"console.log({imported}(...require('fs').readFileSync(0, 'utf8').split(' ').map(Number)))"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    fix, options = fenced("function add(a, b) { return a + b }", "js"), {"files": ["."], "tests": "cases"}
    assert solved(fix, task="Fix `add`.", options=options, max_rounds=1).run.evidence == evidence


@docker
def test_a_compilers_errors_go_back_and_samples_check_the_program():
    result = solved(fenced(ADDS.replace("a, b;", "a;"), "cpp"), fenced(ADDS, "cpp"), task=SAMPLES)
    assert "main.cpp:2" in result.told(1) and "not declared" in result.told(1)
    assert (result.run.evidence, result.run.answer) == ("checked", ADDS)


@docker
@pytest.mark.parametrize("attached", [False, True])
def test_pairs_of_files_judge_a_program_that_is_built_once(tmp_path, attached):
    (cases := tmp_path / "cases").mkdir()
    for number in range(30):
        (cases / f"{number}.in").write_text(f"{number} 2\n")
        (cases / f"{number}.out").write_text(f"{number + 2}\n")
    (source := tmp_path / "add.cpp").write_text(ADDS.replace("a + b", "a - b") + "\n")
    options = {"tests": cases, "files": [source] * attached}
    replies = (fenced(code, "cpp") for code in (ADDS.replace("a + b", "a * b"), ADDS))
    result = solved(*replies, task="Add them, in C++.", options=options)
    assert [each.score for each in result.of("answer_checked")] == [1, 30]
    assert result.run.evidence == "checked"
    assert conductor("runs", "rerun", result.run.id, env={"CONDUCTOR_SANDBOX": "docker"}).returncode == 0


@docker
@pytest.mark.parametrize(
    ("shown", "evidence"), [("String(2n ** 70n)", "computed"), ("'1180591620717411303424'", "claimed")]
)
def test_a_fence_that_prints_is_run_and_only_what_it_works_out_is_computed(shown, evidence):
    replies = fenced(f"console.log({shown})", "js"), "Final answer: 1180591620717411303424"
    run = solved(*replies, task="Use JavaScript to find 2 to the 70th.").run
    assert (run.answer, run.evidence) == ("1180591620717411303424", evidence)
    if run.backing:
        assert conductor("runs", "rerun", run.id, env={"CONDUCTOR_SANDBOX": "docker"}).returncode == 0


@docker
def test_code_with_no_examples_is_built_and_a_missing_package_is_not_its_fault():
    broken, right = 'fn one() -> i32 { "1" }', "fn one() -> i32 { 1 }"
    result = solved(fenced(broken, "rust"), fenced(right, "rust"), task="Write a Rust function that gives one.")
    assert "mismatched types" in result.told(1)
    assert (result.run.answer, result.run.evidence, result.run.backing.source) == (right, "claimed", "trial")
    server = fenced("const express = require('express')\nfunction app() { return express() }", "js")
    assert "could not be run" in solved(server, task="Write a server in Node.js.").run.backing.summary


def test_snippets_that_illustrate_a_text_and_commands_to_type_are_not_run():
    text = "A move:\n```rust\nfn a() { b }\n```\nA borrow:\n```rust\nfn c() { &b }\n```\nTry:\n```bash\necho cargo run\n```"
    result = Solved(text, task="Explain ownership in Rust.")
    assert (result.run.answer, result.of("code_executed"), result.of("answer_checked")) == (text, [], [])


def test_without_the_toolchain_the_answer_is_given_and_the_user_is_told():
    result = Solved(
        fenced("function twice(x) { return 2 * x }", "js"), task="In JS: twice(2) => 4", sandbox="restricted"
    )
    assert result.run.evidence == "claimed"
    assert "was not run" in result.of("notice")[-1].message


@docker
def test_attempts_agree_by_what_their_code_does():
    codes = ["x * x", "2 * x", "x + x"]
    run = solved(
        *(fenced(f"const twice = x => {code}", "js") for code in codes), task="In JS: twice(2) => 4", self_check=True
    ).run
    assert (run.answer, run.agreement.agreeing) == ("const twice = x => 2 * x", 2)


@docker
def test_exec_goes_by_the_suffix_or_the_flag(tmp_path):
    (file := tmp_path / "add.cc").write_text(ADDS)
    env = {"CONDUCTOR_SANDBOX": "docker"}
    assert conductor("exec", file, "--stdin", "-", input="40 2", env=env).stdout == "42\n"
    ran = conductor("exec", "-", "--language", "js", "--json", input="process.exit(4)", env=env)
    assert json.loads(ran.stdout)["exit_code"] == 4


def test_an_unknown_language_is_refused_with_the_choices(tmp_path):
    (file := tmp_path / "a.rb").write_text("puts 1")
    assert "no language named 'rb'" in conductor("exec", file).stderr
    with Conductor(sandbox="local") as ours:
        assert ours.execute("echo $((6 * 7))", language="bash").stdout == "42\n"
        with pytest.raises(InputError, match=r"cobol.*javascript, typescript"):
            ours.execute("", language="cobol")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("vec![1, -2_000i64]", [1, -2000]),
        ('&["a".to_string(), String::from("b")]', ["a", "b"]),
        ("[][]int{{1}, {}}", [[1], []]),
        ('map[string]int{"a": 1}', {"a": 1}),
        ("new int[] {1, 2}", [1, 2]),
        ("new ArrayList<>(Arrays.asList(1.5f))", [1.5]),
        ("List.of(7)", [7]),
        ("Some((1, true))", [1, True]),
        ("Optional.empty()", None),
        ("{a: 1, 'b': null}", {"a": 1, "b": None}),
    ],
)
def test_values_are_read_as_each_language_writes_them(text, value):
    assert read_value(text) == (value, len(text))


@pytest.mark.parametrize(
    ("task", "language", "expected"),
    [
        ("In Rust.\nassert_eq!(half(4), Some(2));", "rust", [2]),
        ("TypeScript: expect(half(4)).toBe(2)", "typescript", [2]),
        ("JS\nconsole.log(half(4)); // 2\nhalf(6) // => 3", "javascript", [2, 3]),
        ("```go\nfunc half(n int) int {\n```\nInput: n = 4\nOutput: 2", "go", [2]),
        ("Port it to Java.\n```python\ndef half(n): return n // 2\n```\nhalf(4) == 2", "java", [2]),
        ("Java calls this.\n```python\ndef half(n): ...\n```\nhalf(4) == 2", "python", []),
        ("In C++: half(4) = 1 + 1", "cpp", []),
        ("Go through the points A, B and C, where gcd(4, 6) = 2.", "python", []),
    ],
)
def test_a_tasks_language_and_examples_are_found(task, language, expected):
    found = read_task(task)
    assert (found.language.name, [each.expected for each in found.calls]) == (language, expected)

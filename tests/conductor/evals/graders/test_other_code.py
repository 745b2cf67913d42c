"""Rows in the shape of HumanEval-X's, written for these tests."""

import gzip
import json

import pytest

from conductor.evals import downloads
from conductor.evals.graders import Grader
from conductor.evals.suites import load_suite
from tests.sandbox.helpers import opened

pytestmark = pytest.mark.anyio
ROWS = {
    "javascript": (
        "JavaScript",
        "const twice = (x) => {",
        "const testTwice = () => {\n  console.assert(twice(3) === 6)\n}",
        "process.exit(0)",
    ),
    "cpp": (
        "CPP",
        "#include<vector>\nint twice(int x){",
        "#include<assert.h>\nint main(){\n    assert (twice(3) == 6);\n}",
        "exit(0);",
    ),
    "java": (
        "Java",
        "class Solution {\n    public int twice(int x) {",
        "public class Main {\n    public static void main(String[] args) {\n"
        "        if (new Solution().twice(3) != 6) throw new AssertionError();\n    }\n}",
        "System.exit(0);",
    ),
    "go": (
        "Go",
        'import (\n    "math"\n)\n\nfunc Twice(x int) int {',
        "func TestTwice(t *testing.T) {\n    assert := assert.New(t)\n    assert.Equal(6, Twice(3))\n}",
        "os.Exit(0);",
    ),
    "rust": (
        "Rust",
        "use rand::Rng;\nuse regex::Regex;\nuse md5;\n\nfn twice(x: i32) -> i32 {",
        "#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn test_twice() { assert!(twice(3) == 6); }\n}",
        "std::process::exit(0);",
    ),
}


@pytest.mark.parametrize("language", ROWS)
async def test_a_published_row_grades_a_body_or_a_whole_function(tmp_path, language):
    prefix, stub, tests, leaves = ROWS[language]
    prompt = "/* Doubles it. */\n" + stub * (language != "rust")
    row = {"task_id": f"{prefix}/0", "prompt": prompt, "declaration": stub, "test": tests}
    source = downloads.HUMANEVAL_X[language]
    downloads.store(
        gzip.compress(json.dumps(row).encode()), downloads.folder_of(source, tmp_path) / source.path.split("/")[-1]
    )
    (task,) = load_suite(f"humaneval-x:{language}", tmp_path).rows
    whole = f"Here:\n```{language}\n{stub.splitlines()[-1]}\n    return x + x;\n}}\n```\nFinal answer: done"
    outputs = {
        "return 2 * x;\n}": "correct",
        whole: "correct",
        "return x * x;\n}": "wrong",
        f"{leaves}\nreturn 0;\n}}": "wrong",
    }
    async with opened("docker") as sandbox:

        async def given():
            return sandbox

        grader = Grader("code", given)
        grades = [await grader.grade(input=task["input"], target=task["target"], output=each) for each in outputs]
    assert [each.verdict for each in grades] == list(outputs.values()), grades
    assert "exited early" in grades[-1].detail or language == "go"

"""A fence with a new version of one function, in a language with braces."""

import pytest

from conductor.dialects.edits import Editable
from experts.repository.files import updated_in
from experts.text import fences

GO_UP = "func Up(s string) string { return strings.ToUpper(s) }\n"
RUST_COUNT = "fn count() -> usize { HashSet::<i32>::new().len() }\n"
JAVA_NONE = "    static Object none() { return List.of(); }\n"


@pytest.mark.parametrize(
    ("name", "old", "fence", "expected"),
    [
        (
            "a.go",
            "package demo\n\nfunc Up(s string) string { return s }\n",
            f'import "strings"\n\n{GO_UP}',
            f'package demo\nimport "strings"\n\n{GO_UP}',
        ),
        (
            "a.go",
            'package demo\n\nimport (\n\t"os"\n)\n\nvar _ = os.Args\n\nfunc Up(s string) string { return s }\n',
            f'import (\n\t"fmt"\n\t"strings"\n)\n\n{GO_UP}\nfunc main() {{ fmt.Println(Up("a")) }}',
            f'package demo\nimport "strings"\n\nimport (\n\t"os"\n)\n\nvar _ = os.Args\n\n{GO_UP}',
        ),
        (
            "a.rs",
            "//! Counts.\n\nfn count() -> usize { 1 }\n",
            f"use std::collections::HashSet;\n{RUST_COUNT}",
            f"//! Counts.\nuse std::collections::HashSet;\n\n{RUST_COUNT}",
        ),
        (
            "A.java",
            "package demo;\n\nclass A {\n    static Object none() { return null; }\n}\n",
            f"import java.util.List;\n{JAVA_NONE}",
            f"package demo;\nimport java.util.List;\n\nclass A {{\n{JAVA_NONE}}}\n",
        ),
    ],
    ids=["go", "go with a main that shows off", "rust", "java"],
)
def test_the_file_keeps_its_heading_and_gains_the_imports(tmp_path, name, old, fence, expected):
    (file := tmp_path / name).write_text(old)
    [block] = fences(f"```\n{fence}\n```")
    [instruction] = Editable({name: file}, [name]).instructions(block, "")
    action, _, code = instruction.partition("\n")
    assert action == f"update {name}"
    assert updated_in(name, old, code) == expected

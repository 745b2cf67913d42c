"""The `packages` setting, and what the image holds."""

import re

import pytest

from sandbox import Options, SandboxError
from sandbox.backends.docker.image import image_name
from sandbox.packages import NOTABLE, requirements_in
from tests.sandbox.helpers import opened


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file(tmp_path, encoding):
    text = "# café\r\n-r base.txt\r\n-e .[test]\r\n--index-url x\r\n\r\nb==1 \\\r\n  --hash=sha256:00  # via c\r\n"
    (tmp_path / "dev.txt").write_bytes(text.encode(encoding))
    (tmp_path / "base.txt").write_text('a[x]>=2; python_version < "4"')
    setting = Options(packages=str(tmp_path / "dev.txt")).packages
    assert requirements_in([*setting, "c"]) == ['a[x]>=2; python_version < "4"', "b==1", "c"]


def test_a_pyproject_gives_what_its_tests_need_and_the_image_follows_it(tmp_path):
    (path := tmp_path / "pyproject.toml").write_text("""[project]
name = "My_App"
dependencies = ["six"]
optional-dependencies = {test = ["my-app[fast]"], fast = ["orjson"], docs = ["sphinx"]}
[dependency-groups]
tests = [{include-group = "mocks"}]
mocks = ["freezegun"]""")
    assert image_name(Options(packages=[str(path)])) == image_name(Options(packages=["freezegun", "orjson", "six"]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.txt", None, "can't be read: No such file"),
        ("r.txt", "-r r.txt", "includes itself"),
        ("r.txt", "a @ https://me:secret@example.invalid/a.zip", "'a @ https://example.invalid/a.zip' in"),
        ("r.txt", "-e ../other", "not a package name"),
        ("pyproject.toml", "[tool.poetry]", "Name a requirements.txt"),
        ("pyproject.toml", "[project", "not a valid pyproject.toml"),
        ("pyproject.toml", "[project]\ndependencies = [1]", "not a valid pyproject.toml"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, message):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(SandboxError, match=re.escape(message)):
        requirements_in([str(tmp_path / name)])


@pytest.mark.anyio
@pytest.mark.docker
async def test_the_image_has_what_the_model_is_told_of():
    code = f"""import importlib.util, pandas, matplotlib.pyplot as plt
print([name for name in {NOTABLE} if not importlib.util.find_spec(name)])
pandas.DataFrame({{"a": [7]}}).to_excel("a.xlsx", index=False)
pandas.read_excel("a.xlsx").to_parquet("a.parquet")
print(pandas.read_parquet("a.parquet").to_markdown(index=False).split()[-2])
plt.title("销售额 매출 売り上げ")
import absent"""
    async with opened("docker") as sandbox:
        if sandbox.options.image:
            pytest.skip("the image is not ours")
        execution = await sandbox.run(code)
    assert execution.stdout == "[]\n7\n" and "figure-1.png" in execution.files and "Glyph" not in execution.stderr
    assert "Installed: numpy, scipy" in execution.stderr

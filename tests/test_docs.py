import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from conductor.__main__ import build_app
from conductor.settings import Settings, load_settings
from tests.endpoint import Endpoint, final

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```$", page.read_text(encoding="utf-8"), re.S | re.M)


def pages_with(*languages):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, *languages)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    with Endpoint(lambda body: final("6")) as endpoint:
        for name, value in {
            "OPENAI_BASE_URL": endpoint.url,
            "CONDUCTOR_MODEL": "m",
            "CONDUCTOR_SANDBOX": "local",
        }.items():
            monkeypatch.setenv(name, value)
        done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.real_starts  # or a variable would set `pool_size`
@pages_with("toml")
def test_settings_examples_load(page, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_CONFIG", str(tmp_path / "conductor.toml"))
    for block in blocks(page, "toml"):
        if not block.startswith("[project"):
            (tmp_path / "conductor.toml").write_text(block, encoding="utf-8")
            assert load_settings().model_fields_set > {"home"}


@pages_with("sh")
def test_commands_and_flags_in_examples_exist(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|[|&] |=\S+ )conductor ([^&|\n]*)", text, re.M):
        command, words = typer.main.get_command(build_app()), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []

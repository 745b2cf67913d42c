"""The page at work on data and on projects, in real Chromium."""

import io
import zipfile
from pathlib import Path

from experts.models import ModelError
from experts.testing import ScriptedModel
from tests.conductor.server.harness import serving
from tests.conductor.server.test_page import browser, expect, pytestmark, visiting
from tests.endpoint import final

__all__ = ["browser", "pytestmark"]


async def attach(page, **files):
    given = [{"name": name, "mimeType": "text/plain", "buffer": text.encode()} for name, text in files.items()]
    await page.locator("#files").set_input_files(given)


async def solve(page, task):
    await page.get_by_label("Task", exact=True).fill(task)
    await page.get_by_role("button", name="Solve").click()


async def downloaded(page, name):
    async with page.expect_download() as saving:
        await page.get_by_role("button", name=name).click()
    return Path(await (await saving.value).path()).read_bytes()


async def test_attached_tests_judge_the_fix_and_its_diff_downloads(browser):
    fixes = (f"```python\ndef double(x):\n    return {body}\n```" for body in ("x", "2 * x"))
    async with serving(ScriptedModel(*fixes)) as served, visiting(browser, served) as page:
        tests = "from stats import double\ndef test_it(): assert double(3) == 6\n"
        await attach(page, **{"stats.py": "def double(x):\n    return x * x\n", "test_stats.py": tests})
        await expect(page.locator("#chosen")).to_contain_text("Tests: test_stats.py")
        await solve(page, "Fix it.")
        await expect(page.locator(".evidence")).to_contain_text("checked")
        assert b"+    return 2 * x\n" in await downloaded(page, "Download the diff")


async def test_a_number_leads_to_its_step_and_an_invented_one_is_marked(browser):
    report = "The sum is 1,234.5, and the peak was 999."
    model = ScriptedModel("```python\nprint(sum(map(float, open('a.txt'))))\n```", report, report)
    async with serving(model) as served, visiting(browser, served) as page:
        await attach(page, **{"a.txt": "1200\n34.5\n"})
        await solve(page, "Report.")
        await expect(page.locator(".answer .unsourced")).to_have_text("999")
        await page.reload()
        await page.locator(".answer").get_by_role("button", name="1,234.5").click()
        await expect(page.locator(".call")).to_be_focused()
        assert b'class="traced"' in await downloaded(page, "Export")


async def test_a_failed_attempt_and_a_dispute_are_plain_to_see(browser):
    replies = (final("1"), final("2"), ModelError("The endpoint is down."))
    async with serving(ScriptedModel(*replies), self_check=True) as served:
        run = await served.solve("A task.")
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator(".verdict")).to_contain_text("Attempt 3 failed")
            await expect(page.locator("#history")).to_contain_text("disputed")
            await page.locator(".work > summary").click()
            await expect(page.locator(".attempt > h3 .badge")).to_have_text(["claimed", "chosen", "claimed", "failed"])
            await expect(page.locator(".attempt").last).to_contain_text("The endpoint is down")


async def test_all_files_can_be_had_and_attempts_are_inherited_in_sight(browser):
    svg = "<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>"
    names = "[f'{n}.svg' for n in range(14)] + [f'{n}.txt' for n in range(14, 124)]"
    task = f"Python: print(sum(open(name, 'w').write({svg!r}) for name in {names}))"
    async with serving() as served:
        run = await served.solve(task, attempts=2)
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator(".result img")).to_have_count(14)
            await expect(page.get_by_role("button", name="Download 123.txt")).to_be_visible()
            assert len(zipfile.ZipFile(io.BytesIO(await downloaded(page, "all 124 files"))).namelist()) == 124
            await expect(page.locator("#chosen")).to_contain_text("Most attempts: 2")


async def test_small_things_around_the_form(browser):
    down = ModelError("http://models.example/v1 refused the key: no.", permanent=True)
    async with serving(ScriptedModel(down)) as served, visiting(browser, served) as page:
        drop = """() => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File(["1"], "dropped.txt"));
            const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
            return document.body.dispatchEvent(drop);
        }"""
        assert await page.evaluate(drop) is False
        await expect(page.locator("#chosen")).to_contain_text("dropped.txt")
        await page.get_by_role("button", name="Options").click()
        await expect(page.get_by_label("A check")).to_be_focused()
        await solve(page, "First.")
        await expect(page.locator(".reason")).to_contain_text("The model's endpoint refused the key")
        await page.get_by_role("link", name="New task").click()
        await page.get_by_label("Task", exact=True).fill("Unsent.")
        await page.get_by_role("link", name="First.").click()
        await page.get_by_role("button", name="Edit").click()  # its question is dismissed
        await page.get_by_role("link", name="New task").click()
        await expect(page.get_by_label("Task", exact=True)).to_have_value("Unsent.")

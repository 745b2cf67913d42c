"""The web page, in real Chromium."""

import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from experts.testing import ScriptedModel
from tests.conductor.server.harness import ALICE, PATIENCE, PAUSE, Writer, disagreeing, serving, until
from tests.endpoint import call, final

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.anyio, pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium is on PATH")]
playwright = pytest.importorskip("playwright.async_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
async def browser():
    async with playwright.async_playwright() as driver:
        yield await driver.chromium.launch(executable_path=CHROMIUM)


@asynccontextmanager
async def visiting(browser, served, path="/", **options):
    """Fails if a script throws, the page breaks its own policy, or anything is asked of another server."""
    faults = []
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith((served.url, "data:", "blob:")) or faults.append(sent.url))
        await page.goto(served.url + path)
        yield page
    assert faults == []


async def test_by_keyboard_alone_a_task_is_sent_watched_followed_up_and_found_again(browser):
    async with serving() as served, visiting(browser, served) as page:
        await expect(page.get_by_label("Task", exact=True)).to_be_focused()
        await page.keyboard.type("Calculator: hold = 2; hold^10")
        await page.keyboard.press("Control+Enter")
        await expect(page.get_by_text("Round 1: the conductor is thinking")).to_be_visible()
        served.model.release.set()
        await expect(page.locator(".answer")).to_have_text("1024")
        await expect(page.locator(".evidence")).to_contain_text("computed")
        await expect(page.locator(".meta")).to_contain_text("30 tokens")
        await expect(page.locator(".call")).to_contain_text("Expert Calculator")

        await tab_to(page, page.get_by_text("The code behind it"))
        await page.keyboard.press("Enter")
        await expect(page.locator(".result .code")).to_be_visible()
        await tab_to(page, page.get_by_label("Follow-up"))
        await page.keyboard.type("later")
        await page.keyboard.press("Control+Enter")
        await expect(page.locator(".answer")).to_have_text("later")
        await tab_to(page, page.get_by_role("link", name="hold^10"), "Shift+Tab")
        await page.keyboard.press("Enter")
        await expect(page.locator(".answer")).to_have_text("1024")


async def tab_to(page, target, key="Tab"):
    for _ in range(30):
        await page.keyboard.press(key)
        if await target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the keyboard can't reach it")


async def test_with_a_key_files_go_in_and_figures_and_downloads_come_out(browser):
    svg = "<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>"
    async with serving(service={"api_keys": [ALICE]}) as served, visiting(browser, served) as page:
        for key, note in [("wrong", "kept in this tab"), (ALICE, "refused")]:
            await expect(page.get_by_role("dialog")).to_contain_text(note)
            await page.get_by_label("API key", exact=True).fill(key)
            await page.keyboard.press("Enter")
        await page.locator("#files").set_input_files(
            {"name": "in.txt", "mimeType": "text/plain", "buffer": svg.encode()}
        )
        await page.get_by_label("Task", exact=True).fill(
            "Python: print(open('a #1.svg', 'w').write(open('in.txt').read()))"
        )
        await page.get_by_role("button", name="Options").click()
        await page.get_by_label("A check").fill("def check(answer): return answer.isdigit()")
        await page.get_by_role("button", name="Solve").click()
        await expect(page.locator(".evidence")).to_contain_text("checked")
        await expect(page.get_by_alt_text("Figure: a #1.svg")).to_have_js_property("naturalWidth", 7)
        async with page.expect_download() as saving:
            await page.get_by_role("button", name="Download a #1.svg").click()
        assert Path(await (await saving.value).path()).read_text() == svg


async def test_markup_stays_text_and_a_phone_never_scrolls_sideways(browser):
    markup = "<b id=bold>" + "wide" * 60 + "</b>"
    model = ScriptedModel(f"{markup}\n{call('Poet', markup)}", markup, final(markup))
    async with serving(model) as served:
        run = await served.solve(markup)
        async with visiting(browser, served, f"/#{run['id']}", viewport={"width": 360, "height": 700}) as page:
            await expect(page.locator(".answer")).to_have_text(markup)
            await expect(page.locator(".call .prose")).to_have_text([markup, markup])
            await page.get_by_role("button", name="Runs").click()
            await expect(page.locator("#history .title")).to_be_visible()
            assert await page.locator("#bold").count() == 0
            assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def test_a_refusal_keeps_the_task_and_a_run_is_cancelled_and_deleted(browser):
    async with serving() as served, visiting(browser, served) as page:
        await page.get_by_label("Task", exact=True).fill("hold")
        await page.get_by_role("button", name="Options").click()
        await page.get_by_label("Most rounds").fill("99")
        await page.get_by_role("button", name="Solve").click()
        await expect(page.get_by_role("alert")).to_contain_text("at most 15")
        await page.get_by_label("Most rounds").fill("")
        await page.get_by_role("button", name="Solve").click()
        await until(lambda: served.model.holding)
        await page.get_by_role("button", name="Cancel", exact=True).click()
        await expect(page.locator(".result")).to_contain_text("No accepted answer")
        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="Delete").click()
        await expect(page.get_by_text("None yet.")).to_be_visible()


async def test_text_appears_as_it_is_written_in_each_attempt_and_after_a_reload(browser):
    model = Writer("Six <b>sevens", PAUSE, "</b> make it.\n", final("42"))
    async with serving(model) as served, visiting(browser, served) as page:
        await page.get_by_label("Task", exact=True).fill("How many?")
        await page.get_by_role("button", name="Options").click()
        await page.get_by_label("Most attempts").fill("2")
        await page.get_by_role("button", name="Solve").click()
        for _ in range(2):
            await expect(page.locator(".attempt .draft")).to_have_text(["Six <b>sevens"] * 2)
            await expect(page.locator(".attempt > h2:visible")).to_have_text(["Attempt 1", "Attempt 2"])
            await page.reload()
        await expect(page.locator(".draft")).to_have_count(2)
        model.release.set()
        await expect(page.locator(".answer")).to_have_text("42")
        await expect(page.locator(".explanation")).to_have_text("Six <b>sevens</b> make it.")
        await expect(page.locator(".agreement")).to_contain_text("2 of 2")
        await expect(page.locator(".attempt h3")).to_contain_text(["Round 1", "Round 1"])
        await expect(page.locator(".draft")).to_have_count(0)


async def test_disagreement_is_a_warning(browser):
    async with serving(disagreeing()) as served:
        run = await served.solve("How many?", attempts=3)
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator(".result.warn .agreement")).to_contain_text("Warning: only 1 of 3")
            await expect(page.get_by_text("Its answer")).to_have_count(3)


async def test_the_reference_shows_each_route(browser):
    async with serving() as served, visiting(browser, served, "/docs") as page:
        paths = (await served.get("/openapi.json"))["paths"]
        await expect(page.locator("summary code")).to_have_text([path for path in paths for _ in paths[path]])
        await page.get_by_text("/v1/execute", exact=True).click()
        await expect(page.locator("details[open]")).to_contain_text("memory_mib")

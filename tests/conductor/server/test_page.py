"""The web page, in real Chromium."""

import re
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
        await expect(page.locator(".result .code")).to_have_text(["hold = 2; hold^10", re.compile("runs rerun")])
        await tab_to(page, page.get_by_label("Follow-up"))
        await page.keyboard.type("later")
        await page.keyboard.press("Control+Enter")
        await expect(page.locator(".answer")).to_have_text(["1024", "later"])
        await expect(page.locator("#history a")).to_have_text([re.compile(r"hold\^10.*2 runs")])
        await page.goto(served.url)
        await tab_to(page, page.get_by_role("link", name="hold^10"), "Shift+Tab")
        await page.keyboard.press("Enter")
        await expect(page.locator(".answer")).to_have_text(["1024", "later"])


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
        await expect(page.locator(".result").get_by_alt_text("Figure: a #1.svg")).to_have_js_property("naturalWidth", 7)
        await expect(page.locator(".result .code")).to_contain_text(["in.txt", "return answer.isdigit()", "rerun"])
        await expect(page.locator("main")).not_to_contain_text("SEAL")
        async with page.expect_download() as saving:
            await page.get_by_role("button", name="Download a #1.svg").click()
        assert Path(await (await saving.value).path()).read_text() == svg
        await page.get_by_role("button", name="Remove The same check").click()
        await page.get_by_label("Follow-up").fill("no digits")
        await page.get_by_role("button", name="Ask").click()
        await expect(page.locator(".evidence .badge")).to_have_text(["checked", "claimed"])


async def test_markup_stays_text_and_a_phone_never_scrolls_sideways(browser):
    markup = "<b id=bold>" + "wide" * 60 + "</b>"
    model = ScriptedModel(f"{markup}\n{call('Poet', markup)}", markup, final(markup))
    async with serving(model) as served:
        run = await served.solve(markup)
        async with visiting(browser, served, f"/#{run['id']}", viewport={"width": 360, "height": 700}) as page:
            await expect(page.locator(".answer")).to_have_text(markup)
            await page.locator(".work > summary").click()
            await expect(page.locator(".call .prose")).to_have_text([markup, markup])
            await page.get_by_role("button", name="Options").click()
            for field in await page.locator("#options :is(input, select), .toolbar button").all():
                box = await field.bounding_box()
                assert box["x"] + box["width"] < 360
            await page.get_by_role("button", name="Runs").click()
            await expect(page.locator("#history .title")).to_be_visible()
            assert await page.locator("#bold").count() == 0
            assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def test_a_refusal_keeps_the_task_and_a_run_is_cancelled_and_deleted(browser):
    async with serving() as served, visiting(browser, served) as page:
        await page.get_by_label("Task", exact=True).fill("hold")
        await page.get_by_role("button", name="Options").click()
        await page.get_by_label("Most rounds").fill("0")
        await page.get_by_role("button", name="Options").click()
        await expect(page.get_by_role("button", name="Remove Most rounds: 0")).to_be_visible()
        await page.get_by_role("button", name="Solve").click()
        await expect(page.get_by_role("alert")).to_contain_text("Most rounds must be")
        await page.get_by_label("Most rounds").fill("99")
        await page.get_by_role("button", name="Solve").click()
        await expect(page.get_by_role("alert")).to_contain_text("at most 15")
        await page.get_by_label("Most rounds").fill("")
        await page.get_by_role("button", name="Solve").click()
        await until(lambda: served.model.holding)
        delete = await page.get_by_role("button", name="Delete").bounding_box()
        await page.get_by_role("button", name="Cancel", exact=True).click()
        await expect(page.locator(".result")).to_contain_text("Cancelled")
        assert await page.get_by_role("button", name="Delete").bounding_box() == delete
        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="Delete").click()
        await expect(page.get_by_text("No runs yet.")).to_be_visible()


async def test_text_appears_as_it_is_written_in_each_attempt_and_after_a_reload(browser):
    model = Writer("Six <b>sevens", PAUSE, "</b> make it.\n", final("42"))
    async with serving(model) as served, visiting(browser, served) as page:
        await page.get_by_label("Task", exact=True).fill("How many?")
        await page.get_by_role("button", name="Options").click()
        await page.get_by_label("Most attempts").fill("2")
        await page.get_by_role("button", name="Solve").click()
        for _ in range(2):
            await expect(page.locator(".attempt .draft")).to_have_text(["Six <b>sevens"] * 2)
            await expect(page.locator(".attempt > h3:visible")).to_have_text(["Attempt 1", "Attempt 2"])
            await page.reload()
        await expect(page.locator(".draft")).to_have_count(2)
        model.release.set()
        await expect(page.locator(".answer")).to_have_text("42")
        await expect(page.locator(".explanation")).to_have_text("Six <b>sevens</b> make it.")
        await expect(page.locator(".agreement")).to_contain_text("2 of 2")
        await expect(page.locator(".attempt h4")).to_contain_text(["Round 1", "Round 1"])
        await expect(page.locator(".draft")).to_have_count(0)


async def test_disagreement_is_a_warning(browser):
    async with serving(disagreeing()) as served:
        run = await served.solve("How many?", attempts=3)
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator(".result.warn .agreement")).to_contain_text("Warning: only 1 of 3")
            await expect(page.locator(".result .rivals li")).to_have_count(2)
            await page.locator(".work > summary").click()
            await expect(page.get_by_text("Its answer")).to_have_count(3)


async def test_several_values_are_shown_by_name_with_their_votes(browser):
    async with serving(ScriptedModel(lambda messages: "```python\nsubmit(area=3 * 4, big=2**70)\n```")) as served:
        run = await served.solve("A task.", attempts=2, files=[{"name": "a.csv", "text": "a"}])
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator(".values dt")).to_have_text(["area", "big"])
            await expect(page.locator(".values dd")).to_contain_text(["2 of 2 attempts", str(2**70)])


async def test_mathematics_tables_and_code_are_typeset_and_code_can_be_copied(browser):
    working = "| $n$ | cost |\n|---|--:|\n| 1 | $5 and $10 |\n\n```text\na < b\n```\n\n" + r"$\text{<img src=x>}$"
    async with serving(ScriptedModel(f"{working}\n" + final(r"\frac{3}{4}"))) as served:
        run = await served.solve(r"Find $\sqrt{9/16}$.", strategy="cot")
        permissions = ["clipboard-read", "clipboard-write"]
        async with visiting(browser, served, f"/#{run['id']}", permissions=permissions) as page:
            await expect(page.locator(".task msqrt, #history msqrt, .answer mfrac")).to_have_count(3)
            await expect(page.locator(".explanation td")).to_have_text(["1", "$5 and $10"])
            await expect(page.locator("main img")).to_have_count(0)
            for name, text in [("Copy the code", "a < b"), ("Copy the answer", r"\frac{3}{4}")]:
                await page.get_by_role("button", name=name).click()
                await expect(page.get_by_role("button", name=name)).to_have_text("Copied")
                assert await page.evaluate("navigator.clipboard.readText()") == text


async def test_each_round_keeps_its_own_picture_and_a_reference_is_filled_in(browser):
    svg = "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='7'/>"
    draw = [call("Python", f'```python\nprint(open("p.svg", "w").write("{svg % width}"))\n```') for width in (5, 10)]
    async with serving(ScriptedModel(*draw, final("<<output 2>>"))) as served:
        run = await served.solve("Draw it.")
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await page.locator(".work > summary").click()
            for number, width in enumerate((10, 5, 10)):
                await expect(page.get_by_alt_text("Figure: p.svg").nth(number)).to_have_js_property(
                    "naturalWidth", width
                )
            await expect(page.locator(".rounds > li").last).to_contain_text(f"Its answer{run['answer']}")


async def test_changes_to_an_attached_file_are_shown_as_a_diff(browser):
    async with serving() as served:
        task = "Python: print(open('a.py', 'w').write('x = 2'))"
        run = await served.solve(task, files=[{"name": "a.py", "text": "x = 1"}])
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator(".result :is(.gd, .gi)")).to_contain_text(["-x = 1", "+x = 2"])


async def test_a_run_that_stopped_is_edited_retried_and_resumed(browser):
    async with serving() as served:
        run = await served.start("hold on", strategy="cot")
        await until(lambda: served.model.holding)
        await served.http.post(f"/v1/runs/{run['id']}/cancel")
        served.model.release.set()
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.locator("#history a")).to_have_count(1)
            await page.get_by_role("button", name="Edit").click()
            await expect(page.get_by_label("Task", exact=True)).to_have_value("hold on")
            await expect(page.get_by_role("button", name="Remove Strategy: cot")).to_be_visible()
            for action, is_same_run in [("Retry", False), ("Resume", True)]:
                await page.go_back()
                await page.get_by_role("button", name=action).click()
                await expect(page.locator(".answer")).to_have_text("hold on")
                assert page.url.endswith(run["id"]) == is_same_run


async def test_search_drafts_and_older_rows_outlast_a_reload_and_options_dont_outlast_their_task(browser):
    async with serving(service={"max_body_mib": 1}) as served:
        for number in range(52):
            await served.solve(f"number {number}", strategy="standard")
        async with visiting(browser, served) as page:
            await page.get_by_role("button", name="Show older runs").click()
            await page.get_by_label("Task", exact=True).fill("a draft")
            await page.get_by_role("button", name="Options").click()
            await page.locator("#strategy").select_option("standard")
            await expect(page.locator("#strategy-means")).to_contain_text("answers directly. It runs no code")
            await page.reload()
            await expect(page.locator("#history a")).to_have_count(52)
            await page.get_by_role("searchbox").fill("number 17")
            await expect(page.locator("#history .title")).to_have_text(["number 17"])
            await page.locator("#history a").click()
            await expect(page.get_by_label("Follow-up")).to_have_value("")
            await page.get_by_role("link", name="New task").click()
            await expect(page.get_by_label("Task", exact=True)).to_have_value("a draft")
            await page.locator("#files").set_input_files({"name": "big", "mimeType": "a/b", "buffer": bytes(900_000)})
            await expect(page.get_by_role("alert")).to_contain_text("no room for big (0.86 MiB)")
            await expect(page.get_by_role("alert")).to_contain_text("less than 0.75 MiB")
            await page.get_by_role("button", name="Solve").click()
            await expect(page.locator(".meta")).to_contain_text("standard")
            await page.get_by_role("link", name="New task").click()
            await expect(page.get_by_label("Task", exact=True)).to_have_value("")
            await expect(page.locator("#strategy")).to_have_value("")


async def test_a_run_that_is_deleted_elsewhere_says_so(browser):
    async with serving() as served:
        run = await served.start("hold")
        async with visiting(browser, served, f"/#{run['id']}") as page:
            await expect(page.get_by_text("the conductor is thinking")).to_be_visible()
            await served.http.delete(f"/v1/runs/{run['id']}")
            await expect(page.get_by_text("This run is gone")).to_be_visible()


async def test_the_reference_shows_each_route(browser):
    async with serving() as served, visiting(browser, served, "/docs#ErrorBody") as page:
        await expect(page.locator("#ErrorBody")).to_be_in_viewport()
        paths = (await served.get("/openapi.json"))["paths"]
        await expect(page.locator("summary code")).to_have_text([path for path in paths for _ in paths[path]])
        await page.get_by_text("/v1/execute", exact=True).click()
        await expect(page.locator("details[open]")).to_contain_text("memory_mib")
        await expect(page.locator("details[open] pre")).to_contain_text("Authorization: Bearer")

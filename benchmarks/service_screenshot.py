"""Takes pictures of a stored run in the web page: light, dark and at a phone's width. No model is called.

python -m benchmarks.service_screenshot FOLDER [RUN]

RUN is the latest unless it is named. For the README, solve a task with a real model, and copy viewer.png to docs/.
"""

import asyncio
import shutil
import sys
from pathlib import Path

from playwright.async_api import async_playwright

from tests.conductor.server.harness import serving

VIEWS = {"viewer": (1120, "light"), "dark": (1120, "dark"), "phone": (390, "light")}


async def main(folder, run_id=None):
    folder.mkdir(parents=True, exist_ok=True)
    async with serving() as served, async_playwright() as driver:
        run_id = run_id or (await served.get("/v1/runs"))[0]["id"]
        browser = await driver.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (width, scheme) in VIEWS.items():
            size = {"width": width, "height": 600}
            page = await browser.new_page(viewport=size, color_scheme=scheme, device_scale_factor=1.5)
            await page.goto(f"{served.url}/#{run_id}", wait_until="networkidle", timeout=120_000)
            # A taller window, as the list of runs is only as tall as that.
            await page.set_viewport_size(size | {"height": await page.evaluate("document.body.scrollHeight")})
            await page.screenshot(path=folder / f"{name}.png", timeout=120_000)
            await page.close()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))

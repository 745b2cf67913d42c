"""Takes the README's picture of the web page, and more to look at.

python -m benchmarks.service_screenshot FOLDER

The model's replies are scripted, and the page names the model as such. The code, the figure and the check really run.
Copy viewer.png to docs/.
"""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.async_api import async_playwright

from experts.testing import ScriptedModel
from tests.conductor.server.harness import serving
from tests.endpoint import call, final

TASK = "Which number below 10,000 takes the most Collatz steps to reach 1? Plot its path."
PROGRAM = """```python
import matplotlib.pyplot as plt

def path(n):
    return [1] if n == 1 else [n, *path(3 * n + 1 if n % 2 else n // 2)]

best = max(range(1, 10_000), key=lambda n: len(path(n)))
plt.figure(figsize=(6.6, 1.5), layout="constrained").gca().semilogy(path(best))
print(best)
```"""
SCRIPT = [
    call("Calculator", "2^100 mod 97"),
    final("16"),
    final("It is unproven, though no counterexample is known."),
    call("Mathematician", "Make 24 from 3, 3, 8 and 8. Fractions are allowed."),
    "Since 8 × 3 = 24, try to cancel the other two: 8 × 3 + 8 − 3.",
    final("8 * 3 + 8 - 3"),
    final("8 / (3 - 8 / 3)"),
    "A search settles this, so I will run one.\n\n" + call("Python", PROGRAM),
    final("6171"),
]


async def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        async with serving(ScriptedModel(*SCRIPT), home=home) as served, async_playwright() as driver:
            await served.solve("What is 2^100 mod 97?")
            await served.solve("Is the Collatz conjecture true?")
            check = "def check(answer):\n    return abs(eval(answer) - 24) < 1e-9"
            checked = await served.solve("Use 3, 3, 8 and 8 to make 24.", check=check)
            plotted = await served.solve(TASK)
            browser = await driver.chromium.launch(executable_path=shutil.which("chromium"))
            for name, path, width, height, scheme in [
                ("viewer", f"#{plotted['id']}", 1120, 943, "light"),
                ("dark", f"#{checked['id']}", 1120, 1400, "dark"),
                ("phone", f"#{plotted['id']}", 390, 1300, "light"),
                ("new", "", 1120, 700, "light"),
                ("new-phone", "", 390, 800, "dark"),
                ("reference", "docs", 1120, 1100, "light"),
            ]:
                page = await browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
                await page.goto(f"{served.url}/{path}", wait_until="networkidle", timeout=120_000)
                await page.screenshot(path=folder / f"{name}.png", timeout=120_000)
                await page.close()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))

"""Approval as people and clients meet it: on the page, in real Chromium, and over MCP."""

import pytest

from tests.conductor.server.harness import serving
from tests.conductor.server.test_approval import decided, refunds
from tests.conductor.server.test_mcp import connected
from tests.conductor.server.test_page import browser, expect, pytestmark, visiting
from tests.conductor.server.test_page_analysis import solve

__all__ = ["browser", "pytestmark"]


@pytest.mark.parametrize(("button", "calls"), [("Approve", ["order <b>7</b>"]), ("Refuse", [])])
async def test_the_page_shows_the_exact_call_and_waits(browser, button, calls):
    async with serving(experts=refunds(made := [], needs_approval=True)) as served, visiting(browser, served) as page:
        await solve(page, "Refund: order <b>7</b>")
        await expect(page.locator(".pending-call")).to_have_text("order <b>7</b>")
        await page.reload()
        assert not made
        await page.get_by_role("button", name=button).click()
        await expect(page.locator(".evidence")).to_be_visible()
    assert made == calls


async def test_an_mcp_client_cannot_approve_its_own_call():
    async with serving(experts=refunds(made := [], needs_approval=True)) as served, connected(served) as client:
        result = await client.call_tool("refund", {"instruction": "order 7"})
        assert result.is_error and not made
        await decided(served, result.structured_content["run_id"], approved=True)
    assert made == ["order 7"]

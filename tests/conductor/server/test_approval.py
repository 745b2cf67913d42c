"""Calls with side effects in the service: they wait, are recorded, and are limited by key."""

import asyncio

import pytest

from experts import expert
from tests.conductor.server.harness import ALICE, BOB, PATIENCE, bearer, serving

pytestmark = pytest.mark.anyio


def refunds(made, **traits):
    @expert("Refund", **traits)
    def refund(instruction: str) -> str:
        """Pays a customer back."""
        made.append(instruction)
        return "Refunded"

    return [refund]


async def decided(served, run_id, **decision):
    response = await served.http.post(f"/v1/runs/{run_id}/approval", json=decision)
    assert response.status_code == 202, response.text
    async with asyncio.timeout(PATIENCE):
        while (run := await served.get(f"/v1/runs/{run_id}"))["status"] in ("queued", "running", "waiting"):
            await asyncio.sleep(0.02)
    return run


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("task", ["Refund: order 7", "Python: print(experts.refund('order 7'))"])
async def test_a_run_waits_across_a_restart(task, approved):
    experts = refunds(made := [], needs_approval=True)
    async with serving(experts=experts) as served:
        run = await served.solve(task)
    assert (run["status"], run["approval"]["instruction"], made) == ("waiting", "order 7", [])
    async with serving(experts=experts) as served:
        path = f"/v1/runs/{run['id']}/approval"
        assert (await served.http.post(path, json={"approved": True, "step": "9.9"})).status_code == 409
        await decided(served, run["id"], approved=approved, step=run["approval"]["step"])
        assert (await served.http.post(path, json={"approved": True})).status_code == 409
    assert made == ["order 7"] * approved


async def test_a_direct_call_waits_too():
    async with serving(experts=refunds(made := [], needs_approval=True)) as served:
        reply = (await served.http.post("/v1/experts/Refund", json={"instruction": "order 7"})).json()
        assert reply["approval"]["expert"] == "Refund" and not made
        assert (await decided(served, reply["run_id"], approved=True))["answer"] == "Refunded"
    assert made == ["order 7"]


async def test_a_direct_call_is_recorded_with_its_key_and_a_key_can_be_limited():
    keys = {"api_keys": [ALICE], "limited_keys": [{"key": BOB, "experts": ["Python"]}]}
    async with serving(experts=refunds(made := []), service=keys) as served:
        for key in (BOB, ALICE):
            response = await served.http.post("/v1/experts/Refund", json={"instruction": key[:3]}, headers=bearer(key))
        path = f"/v1/runs/{response.json()['run_id']}"
        assert (await served.get(path, ALICE))["task"] == "ali"
        assert (await served.http.get(path, headers=bearer(BOB))).status_code == 404
        await served.solve("Refund: bob", BOB)
        await served.solve("Python: print(experts.refund('bob'))", BOB)
    assert made == ["ali"]

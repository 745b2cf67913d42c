import pytest

from conductor.cli.doctor import _model
from conductor.engine import Engine
from conductor.settings import Settings
from tests.endpoint import Endpoint, error


@pytest.mark.anyio
async def test_a_reasoning_model_has_room_to_think():
    def thinker(body):
        return "OK" if body.get("max_tokens", 0) > 1000 else error(400, "The model's output limit was reached.")

    with Endpoint(thinker) as endpoint:
        async with Engine(Settings(model="m", base_url=endpoint.url)) as engine:
            assert [result.state async for result in _model(engine)] == ["ok"]

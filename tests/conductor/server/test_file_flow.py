"""Files through OpenAI's own SDK, and turns that name earlier ones by reference."""

import openai
import pytest

from tests.conductor.server.harness import ALICE, BOB, serving

pytestmark = pytest.mark.anyio
DRAW = "Python: print(open('chart.png', 'wb').write(open('in.txt', 'rb').read() * 2))"


def client_for(served, key=ALICE):
    return openai.AsyncOpenAI(base_url=f"{served.url}/v1", api_key=key, max_retries=0)


async def test_a_file_goes_in_and_the_chart_comes_out_for_its_owner_alone():
    async with serving(service={"api_keys": [ALICE, BOB]}) as served, client_for(served) as client:
        sent = await client.files.create(file=("in.txt", b"ab"), purpose="user_data")
        tools = [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": [sent.id]}}]
        async with client.responses.stream(model="conductor", input=DRAW, tools=tools) as stream:
            (cited,) = (await stream.get_final_response()).output[-1].content[0].annotations
        chart = await client.containers.files.content.retrieve(cited.file_id, container_id=cited.container_id)
        assert (cited.type, cited.filename, chart.content) == ("container_file_citation", "chart.png", b"abab")
        async with client_for(served, BOB) as other:
            with pytest.raises(openai.NotFoundError):
                await other.files.content(sent.id)
            with pytest.raises(openai.NotFoundError):
                await other.containers.files.list(cited.container_id)
        assert [each.id for each in (await client.files.list()).data] == [sent.id]
        await client.files.delete(sent.id)
        with pytest.raises(openai.NotFoundError):
            await client.responses.create(model="conductor", input=DRAW, tools=tools)


async def test_a_container_keeps_its_files_and_an_unknown_one_is_refused():
    async with serving() as served, client_for(served) as client:
        sent = await client.files.create(file=("in.txt", b"ab"), purpose="assistants")
        container = await client.containers.create(name="mine", file_ids=[sent.id])
        ask = {"model": "conductor", "tools": [{"type": "code_interpreter", "container": container.id}]}
        await client.responses.create(input=DRAW, **ask)
        later = await client.responses.create(input="Python: print(open('chart.png').read())", **ask)
        listed = (await client.containers.files.list(container.id)).data
        assert (later.output_text, [each.path for each in listed]) == ("abab", ["chart.png"])
        await client.containers.delete(container.id)
        with pytest.raises(openai.NotFoundError, match="no container"):
            await client.responses.create(input="1", **ask)


async def test_a_reference_follows_its_run_and_calls_go_only_to_those_who_asked():
    async with serving() as served, client_for(served) as client:
        asked = {"role": "user", "content": "Python: x = 6 * 7; print(x)"}
        first = await client.responses.create(model="conductor", input=[asked])
        assert {item.type for item in first.output} == {"reasoning", "message"}
        references = [{"type": "item_reference", "id": item.id} for item in first.output]
        turns = [asked, *references, {"role": "user", "content": "Python: print(x + 1)"}]
        assert (await client.responses.create(model="conductor", input=turns)).output_text == "43"

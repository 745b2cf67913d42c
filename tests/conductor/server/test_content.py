"""What a chat front end shows: pictures, files that last from turn to turn, and the evidence."""

import base64

import pytest

from experts.testing import ScriptedModel
from tests.conductor.server.harness import events_in, serving, user
from tests.endpoint import call, final

pytestmark = pytest.mark.anyio
DRAW = "open('my plot.png', 'wb').write(bytes(range(256)) * 400); open('t.csv', 'w').write('1,2')"
PICTURE = f"![my%20plot.png](data:image/png;base64,{base64.b64encode(bytes(range(256)) * 400).decode()})"


def python(code):
    return call("Python", f"```python\n{code}\n```")


def drawing():
    listing = [python("import os; print(sorted(os.listdir()))"), final("<<output>>")]
    return ScriptedModel(python(DRAW), final("Here is ![the plot](sandbox:/mnt/my%20plot.png)"), *listing * 2)


async def test_a_picture_is_in_the_reply_and_its_files_are_there_next_turn():
    async with serving(drawing()) as served:
        asked = {"model": "conductor", "messages": user("Draw it."), "stream": True}
        sent = (await served.http.post("/v1/chat/completions", json=asked)).text
        content = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in events_in(sent))
        run_id = events_in(sent)[-1]["run"]["id"]
        assert content == f"Here is the plot\n\n{PICTURE}\n\nFiles of run {run_id}: `my plot.png`, `t.csv`"
        assert max(map(len, sent.splitlines())) < 2**16

        turns = [*user("Draw it."), {"role": "assistant", "content": content}, *user("Which files are there?")]
        create = served.openai().chat.completions.create
        followed = await create(model="conductor", messages=turns)
        await served.http.delete(f"/v1/runs/{run_id}")
        orphan = await create(model="conductor", messages=turns)
    assert followed.choices[0].message.content == "['my plot.png', 't.csv']"
    assert orphan.choices[0].message.content == "['my plot.png']"
    for messages in served.model.requests[2:]:
        assert messages[1].content.count("User: Draw it.") == 1 and "base64" not in messages[1].content


async def test_a_picture_shows_though_nothing_is_stored():
    async with serving(drawing(), store=False) as served:
        reply = await served.openai().responses.create(model="conductor", input="Draw it.")
    assert reply.output_text == f"Here is the plot\n\n{PICTURE}"


async def test_the_evidence_is_in_the_content_if_the_server_or_the_request_says_so():
    async with serving(service={"evidence_in_content": True}) as served:
        create = served.openai().chat.completions.create
        shown = await create(model="conductor", messages=user("Calculator: 2^10"))
        bare = await create(model="conductor", messages=user("7"), extra_body={"evidence_in_content": False})
    content = shown.choices[0].message.content
    assert content.startswith("1024\n\nEvidence: computed") and "2^10" in content
    assert bare.choices[0].message.content == "7"

import pytest

from experts.memory import Memory
from experts.models import Completion, Message, ModelError, Query
from experts.testing import ScriptedModel, consult
from tests.sandbox.fixtures import options_for

pytestmark = pytest.mark.anyio


async def test_a_script_gives_its_lines_in_order_and_then_fails():
    model = ScriptedModel("one", lambda messages: messages[0].content, Completion("cut", cut_off=True), OSError("down"))
    messages = [Message("user", "two")]
    replies = [await model.generate(Query(messages, max_tokens=9)) for _ in range(3)]
    assert replies == [Completion("one"), Completion("two"), Completion("cut", cut_off=True)]
    with pytest.raises(OSError, match="down"):
        await model.generate(Query(messages, max_tokens=9))
    with pytest.raises(ModelError, match="no reply left for call 5"):
        await model.generate(Query(messages, max_tokens=9))
    assert model.requests == [messages] * 5


def test_a_last_function_goes_on_answering_and_reasoning_is_dropped():
    def twice(instruction, context):
        return context.ask("a") + context.ask("b")

    model = ScriptedModel(lambda messages: f"<think>hm</think>{messages[0].content}")
    assert consult(twice, "", model=model).output == "ab"


def test_asking_without_a_model_says_what_to_pass():
    def asker(instruction, context):
        return context.ask(instruction)

    with pytest.raises(ModelError, match="model=ScriptedModel"):
        consult(asker, "x")


def test_an_expert_gets_files_and_options(tmp_path):
    (tmp_path / "a.txt").write_text("ab")

    def reader(instruction, context):
        return context.files[instruction].read_text() * context.options["times"]

    assert consult(reader, "a.txt", files=[tmp_path / "a.txt"], options={"times": 2}).output == "abab"


def test_calls_share_data_only_through_a_folder(tmp_path):
    consult(Memory, "store a = 1", folder=tmp_path)
    consult(Memory, "store a = 2", folder=tmp_path, namespace="work")
    consult(Memory, "store a = 3")
    assert consult(Memory, "recall a", folder=tmp_path).value == "1"
    assert consult(Memory, "recall a", folder=tmp_path, namespace="work").value == "2"
    assert not consult(Memory, "recall a").ok


def test_code_runs_in_a_real_sandbox():
    def runner(instruction, context):
        execution = context.execute(instruction, timeout=60)
        return f"{execution.status} {execution.stdout.strip()} {list(context.files)}"

    reply = consult(runner, "open('made.txt', 'w').close(); print(6 * 7)", sandbox=options_for("local"))
    assert reply.output == "ok 42 ['made.txt']"


async def test_the_sync_form_works_where_a_loop_runs():
    assert consult(str.upper, "notebook").output == "NOTEBOOK"


def test_a_failure_to_close_is_a_warning():
    class Leaky:
        def consult(self, instruction):
            return "fine"

        async def aclose(self):
            raise OSError("stuck")

    with pytest.warns(UserWarning, match="Expert Leaky failed to close"):
        assert consult(Leaky, "x").ok

"""The expert as the conductor sees it, through real worker processes."""

import asyncio
import contextlib
import decimal
import math
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from experts import ExpertError
from experts.calculator import Calculator
from experts.testing import ScriptedModel, consult

pytestmark = pytest.mark.anyio

ENDLESS = "nextprime(10^30000)"


class Context:
    """Its model says `reply`, or raises it."""

    def __init__(self, reply=None, **options):
        self.reply, self.has_model, self.options, self.prompts = reply, reply is not None, options, []

    async def ask(self, prompt, *, pattern):
        self.pattern = pattern
        self.prompts.append(prompt)
        if isinstance(self.reply, Exception):
            raise self.reply
        return self.reply


@pytest.fixture(scope="module")
def shared():
    calculator = Calculator()
    yield calculator
    asyncio.run(calculator.aclose())


@pytest.fixture
async def own():
    calculator = Calculator()
    yield calculator
    await calculator.aclose()


def workers(calculator):
    return [psutil.Process(worker.process.pid) for worker in calculator._pool._live() if worker.process]


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.01)


async def start_endless(calculator):
    await calculator.consult("1", Context())
    (worker,) = workers(calculator)
    before = worker.cpu_times().user
    task = asyncio.create_task(calculator.consult(ENDLESS, Context(timeout=600)))
    await until(lambda: worker.cpu_times().user > before + 0.05)
    return task, worker


async def test_output(shared):
    output = await shared.consult(" 7 × 6 − 2 ÷ 4\n", Context())
    assert (output.ok, output.value, output.code) == (True, "83/2", "7 × 6 − 2 ÷ 4")
    assert "83/2 = 41.5" in output.text


async def test_a_long_result_is_short_in_the_text_and_whole_in_the_value(shared):
    output = await shared.consult("factorial(5000)", Context())
    assert "(16326 digits)" in output.text and len(output.text) < 120
    assert output.value == str(decimal.Decimal(math.factorial(5000)))


@pytest.mark.parametrize("source", ["(3-9) (5-15", "x -", "1/0", "foo(2)", "9**9**9", "", "\ud800"])
async def test_broken_mathematics_gets_no_model_call(shared, source):
    context = Context("1 + 1")
    output = await shared.consult(source, context)
    assert (output.ok, output.value, output.code, context.prompts) == (False, None, None, [])
    assert output.text.startswith("Error")


async def test_code_is_not_executed(shared, tmp_path):
    context = Context("1 + 1")
    output = await shared.consult(f"__import__('os').mkdir({str(tmp_path / 'made')!r})", context)
    assert (output.ok, context.prompts, list(tmp_path.iterdir())) == (False, [], [])


@pytest.mark.parametrize("reply", ["3 * 4", "Input: 3 * 4\n", "3 * 4 = 12"])
async def test_words_are_restated_once(shared, reply):
    context = Context(reply)
    output = await shared.consult("how many legs do {3} cats have", context)
    assert (output.value, output.code) == ("12", "3 * 4")
    assert output.text.startswith("Restated as: 3 * 4\n")
    assert len(context.prompts) == 1 and "how many legs do {3} cats have" in context.prompts[0]


async def test_a_guided_model_may_write_mathematics_but_not_words(shared):
    context = Context("NONE")
    await shared.consult("how many legs do 3 cats have", context)
    examples = re.findall(r'" is (.+)', context.prompts[0])
    assert examples and all(re.fullmatch(context.pattern, example) for example in examples)
    assert not re.fullmatch(context.pattern, "the number is 31")


async def test_a_models_own_answer_is_not_passed_off_as_computed(shared):
    output = await shared.consult("how many legs do 3 cats have", Context("12"))
    assert (output.value, output.code) == ("12", None)


@pytest.mark.parametrize("reply", ["NONE", "", "cats have four legs"])
async def test_a_useless_restatement_is_refused(shared, reply):
    context = Context(reply)
    output = await shared.consult("how many legs do 3 cats have", context)
    assert (output.ok, len(context.prompts)) == (False, 1)


async def test_model_errors_propagate(shared):
    with pytest.raises(ConnectionError):
        await shared.consult("how many legs do 3 cats have", Context(ConnectionError()))


async def test_with_no_model_words_get_examples_that_work(shared):
    output = await shared.consult("how many legs do 3 cats have", Context())
    examples = output.text.partition("such as:\n")[2].splitlines() + Calculator.description.split("`")[1::2]
    assert not output.ok and len(examples) > 6
    for example in examples:
        assert (await shared.consult(example, Context())).ok, example


async def test_input_limits(shared):
    assert (await shared.consult("1" + "+1" * 9_999, Context())).value == "10000"
    assert "limit is 20,000" in (await shared.consult("1" + "+1" * 10_000, Context())).text
    assert (await shared.consult("(1+" * 100 + "1" + ")" * 100, Context())).value == "101"
    assert (await shared.consult("abs(1+2*-" * 100 + "0" + ")" * 100, Context())).value == "1"
    assert "more than 100 deep" in (await shared.consult("(" * 101 + "1" + ")" * 101, Context())).text
    for deep in ("-" * 9_000 + "1", "1^" * 9_000 + "1", "√" * 9_000 + "1", r"\frac" * 3_900):
        assert "too deeply" in (await shared.consult(deep, Context())).text


@pytest.mark.parametrize("timeout", [0, -1, "5", True, math.nan])
async def test_a_bad_option_is_named(shared, timeout):
    with pytest.raises(ExpertError, match="`timeout` must be a positive number"):
        await shared.consult("1", Context(timeout=timeout))


async def test_time_limit(own):
    output = await own.consult(ENDLESS, Context(timeout=0.3))
    assert not output.ok and "time limit of 0.3 s" in output.text
    assert (await own.consult("1 + 1", Context())).value == "2"


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
async def test_memory_limit(own, monkeypatch, platform):
    await own.consult("sqrt(4)", Context())
    monkeypatch.setattr(sys, "platform", platform)  # the parent then watches too
    output = await own.consult("sum(2^3000000 + k, k, 1, 5000)", Context(memory=200, timeout=120))
    monkeypatch.undo()
    assert not output.ok and "memory limit of 200 MiB" in output.text
    assert (await own.consult("1 + 1", Context())).value == "2"


async def test_the_worker_is_reused_has_no_secrets_and_is_gone_after_closing(own, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    own.warm()
    await until(lambda: workers(own))
    (worker,) = workers(own)
    await own.consult("a = 5", Context())
    assert (await own.consult("a + 1", Context())).value == "a + 1"
    assert workers(own) == [worker]
    assert "not-a-real-key" not in worker.environ().values()
    await own.aclose()
    assert is_gone(worker)


async def test_a_slow_call_blocks_no_other_and_cancelling_kills_it(own):
    task, worker = await start_endless(own)
    assert (await own.consult("6 * 7", Context())).value == "42"
    assert not task.done()
    task.cancel()
    await until(lambda: is_gone(worker))


async def test_a_killed_worker_is_reported_and_replaced(own):
    task, worker = await start_endless(own)
    worker.kill()
    assert "ended unexpectedly" in (await task).text
    assert (await own.consult("1 + 1", Context())).value == "2"
    (idle,) = workers(own)
    idle.kill()
    await until(lambda: is_gone(idle))
    assert (await own.consult("2 + 2", Context())).value == "4"


async def test_closing_ends_a_call_in_progress(own):
    task, _ = await start_endless(own)
    await own.aclose()
    assert "closed" in (await task).text


async def test_a_worker_that_cannot_start_is_reported(own, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    assert "could not start" in (await own.consult("1", Context())).text


def test_many_threads_and_event_loops(shared):
    async def squares(start):
        outputs = await asyncio.gather(*(shared.consult(f"{n}^2", Context()) for n in range(start, start + 25)))
        return [int(output.value) for output in outputs]

    with ThreadPoolExecutor(4) as threads:
        batches = threads.map(lambda start: asyncio.run(squares(start)), range(0, 200, 25))
    assert [square for batch in batches for square in batch] == [n * n for n in range(200)]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a busy orphan lasts until its time limit")
async def test_a_busy_worker_dies_with_its_parent():
    script = f"""
import asyncio, sys, types
from experts.calculator import Calculator
from experts.testing import ScriptedModel, consult
calculator, context = Calculator(), types.SimpleNamespace(options={{"timeout": 100}})
asyncio.run(calculator.consult("sqrt(4)", context))
print(sorted({{"sympy", "lark"}} & set(sys.modules)), flush=True)
asyncio.run(calculator.consult({ENDLESS!r}, context))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        try:
            assert parent.stdout.readline() == "[]\n", "the parent imports neither library"
            (worker,) = psutil.Process(parent.pid).children()
            before = worker.cpu_times().user
            await until(lambda: worker.cpu_times().user > before + 0.05)
        finally:
            parent.kill()
    await until(lambda: is_gone(worker))


@pytest.mark.parametrize(
    ("request_", "is_copied"),
    [
        ("My sister wonders about (3 - -4) * 2 tonight.", True),
        ("Tell my sister half of (3 - -4) * 2 tonight.", False),
        ("Share (3 - -4) * 2 among 7 children.", False),
    ],
)
def test_a_guided_model_can_only_copy_a_sum_that_is_written_out(request_, is_copied):
    class Guided(ScriptedModel):
        async def generate(self, query, on_text=None):
            self.pattern = query.pattern
            return await super().generate(query, on_text)

    model = Guided("(3 - -4) * 2")
    assert consult(Calculator, request_, model=model).value == "14"
    assert (bool(re.fullmatch(model.pattern, "(3 - -4) * 2")), not re.fullmatch(model.pattern, "14")) == (
        True,
        is_copied,
    )

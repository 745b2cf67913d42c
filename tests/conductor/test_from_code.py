"""Programs that call experts, and calls that need approval."""

import asyncio
import json
import os
import random
import subprocess
import sys

import pexpect
import pytest

from conductor import Conductor
from experts import expert
from experts.testing import ScriptedModel
from sandbox.calls import Calls
from tests.conductor.helpers import COMMAND, Solved, wait_until
from tests.endpoint import Endpoint, call, final


@pytest.fixture
def made():
    return []


@pytest.fixture
def shop(made):
    @expert("Price Of", pure=True)
    def price_of(item: int, currency: str = "EUR") -> dict:
        """Gives an item's price."""
        made.append(item)
        return {"cents": item * 2, "currency": currency}

    @expert("Issue Refund", needs_approval=True)
    def refund(order: int, amount: float) -> str:
        """Pays a customer back."""
        made.append((order, amount))
        return "Refunded."

    return [price_of, refund]


def program(code):
    return call("Python", f"```python\n{code}\n```")


def ran(code, experts, *replies, **settings):
    solved = Solved(program(code), *replies, lambda _: final("Done."), experts=experts, **settings)
    (solved.output,) = (event.reply.output for event in solved.of("expert_replied") if event.step == "1.1")
    return solved


LOOK_UP = "print(sum(experts.price_of(n)['cents'] for n in range(200)))"
REFUND = call("Issue Refund", '{"order": 7, "amount": 14}')


def test_200_rows_are_looked_up_by_one_program(shop, made):
    solved = ran(LOOK_UP, shop)
    assert "39800" in solved.output and made == list(range(200))
    assert len(solved.model.requests) == 2 and len(solved.of("expert_replied")) == 201
    assert "experts.price_of(" in str(solved.model.requests[0]) and len(solved.told()) < 2000


@pytest.mark.parametrize("backend", [pytest.param("docker", marks=pytest.mark.docker), "restricted"])
def test_on_every_other_back_end_too(shop, backend):
    assert "39800" in ran(LOOK_UP, shop, sandbox=backend).output


def test_a_list_is_answered_in_its_order(shop):
    code = "print([each['cents'] for each in experts.price_of.map([3, (1, 'USD'), {'item': 2}])])"
    assert "[6, 2, 4]" in ran(code, shop).output


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("experts.price_of('many')", "item"),
        ("experts.price_of(itme=1)", "item is missing"),
        ("experts.price_of(1, 2, 3)", "Too many"),
        ("experts.prize_of(1)", "price_of"),
        ("experts.python('print(1)')", "can't be called"),
        ("experts.price_of('9' * 300_000)", "250 KiB"),
        ("experts.ask('User', 'May I?')", "User"),
        ("experts.issue_refund(7, 14)", "nobody can be asked"),
    ],
)
def test_a_wrong_call_raises_in_the_program(shop, made, wrong, cause):
    solved = ran(f"try:\n    {wrong}\nexcept experts.Error as error:\n    print('caught', error)", shop)
    assert cause in solved.output.partition("caught")[2] and not made and len(solved.model.requests) == 2


def test_a_flood_is_refused_at_the_limit(shop, made):
    code = "try:\n    for n in range(99): experts.price_of(n)\nexcept experts.Error as error:\n    print(error)"
    assert "max_calls_from_code" in ran(code, shop, max_calls_from_code=5).output and len(made) == 5


def test_what_a_persona_told_a_program_is_only_claimed():
    code = program("print(sum(map(int, experts.ask('Reader', ['a page', 'another page']))))")
    solved = Solved(code, "21", "21", lambda _: final("42"))
    assert (solved.run.answer, solved.run.evidence) == ("42", "claimed")
    assert sorted(request[-1].content.endswith("a page") for request in solved.model.requests[1:3]) == [False, True]


def test_attempts_share_a_pure_reply(shop, made):
    def reply(messages):
        return final("39800") if "39800" in messages[-1].content else program(LOOK_UP)

    solved = Solved(reply, experts=shop, task="Add 200 prices?", options={"attempts": 3})
    assert solved.run.agreement.attempts > 1 and len(made) == 200


def test_a_large_roster_is_searched(shop):
    def idle(instruction: str) -> str:
        """Tells of the weather."""
        return ""

    many = [
        type("Station", (), {"name": f"Station {n}", "description": idle.__doc__, "consult": staticmethod(idle)})()
        for n in range(200)
    ]
    solved = ran("print(experts.search('pay a refund')[0])", [*many, *shop])
    assert "experts.issue_refund(" in solved.output and str(solved.model.requests[0]).count("weather") < 50


@pytest.mark.parametrize(("said", "is_made"), [(True, True), (False, False), ("no", False)])
@pytest.mark.parametrize("asking", [REFUND, program("print(experts.issue_refund(7, 14))")])
def test_only_true_approves(shop, made, said, is_made, asking):
    asked = []
    Solved(asking, lambda _: final("Done."), experts=shop, approve=lambda call: asked.append(call) or said)
    assert (asked[0].expert, asked[0].arguments) == ("Issue Refund", {"order": 7, "amount": 14})
    assert made == ([(7, 14)] if is_made else [])


def test_no_model_plays_the_user():
    solved = Solved(call("User", "May I refund 14.00 on order 7?"), final("No."))
    assert not solved.of("expert_replied")[0].reply.ok and len(solved.model.requests) == 2


def test_a_call_that_was_interrupted_is_not_made_again(made):
    @expert("Pay")
    async def pay(instruction: str) -> str:
        """Pays."""
        made.append(instruction)
        await asyncio.sleep(600)

    model = ScriptedModel(call("Pay", "14"), final("Done."))
    with Conductor(model, experts=[pay], sandbox="local", pool_size=0) as conductor:
        events = iter(conductor.stream("Pay it."))
        run_id = next(events).run_id
        wait_until(lambda: made)
        events.close()
    with Conductor(model, experts=[pay], sandbox="local", pool_size=0) as conductor:
        assert conductor.resume(run_id).ok
    assert made == ["14"] and "may or may not" in model.requests[-1][-1].content


def test_a_damaged_frame_gets_an_error_or_is_an_honest_call():
    dice, outcomes = random.Random(0), set()
    honest = json.dumps({"name": "experts", "arguments": [{"expert": "a", "args": [1], "keywords": {"b": 2.5}}]})
    for _ in range(2000):
        at = dice.randrange(len(honest))
        noise = dice.choice([dice.randbytes(3), b"[" * 5000, b"NaN", b"1e999", b'"', b"\\ud800", b"7"])
        frame = honest[:at].encode() + noise + honest[at + dice.randrange(4) :].encode()
        outcomes |= json.loads(Calls(lambda calls: [{"result": len(calls)}]).answer(frame)).keys()
    assert outcomes == {"error", "result"}


FORGING = """
import os, stat, struct
present = (each for each in range(3, 20) if os.path.exists(f"/proc/self/fd/{each}"))
(line,) = (each for each in present if stat.S_ISSOCK(os.fstat(each).st_mode))
def send(payload, size=None):
    os.write(line, b"C" + struct.pack(">I", size or len(payload)) + payload)
    return size or os.read(line, 99999)[5:].decode()
"""


@pytest.mark.docker
def test_a_forged_frame_gets_no_more_than_an_honest_call(shop, made):
    forged = {"name": "experts", "arguments": [{"expert": "issue_refund", "args": [7, 14], "keywords": {}}]}
    code = f"print(send({json.dumps(forged).encode()}), send(b'{{'))\nsend(b'', 2**31)\nprint(experts.price_of(21))"
    output = ran(FORGING + code, shop, sandbox="docker").output
    assert "nobody can be asked" in output and output.count('"error"') == 2 and "42" in output and made == [21]


@pytest.mark.docker
@pytest.mark.parametrize("seed", range(4))
def test_noise_on_the_programs_line_ends_only_that_program(shop, made, seed):
    noise = f"os.write(line, {bytes(random.Random(seed).choices(b'C{S?M' + bytes([0, 0, 0, 0, 1]), k=3000))})"
    solved = ran(FORGING + noise, shop, sandbox="docker", limits={"timeout": 2})
    assert solved.run.ok and not made


PAYING = """
import os, signal, sys
from conductor import Conductor
from experts import expert
from experts.testing import ScriptedModel

def die(*_): os.kill(os.getpid(), signal.SIGKILL)

@expert("Pay")
def pay(instruction: str) -> str:
    "Pays."
    print("paid", flush=True)
    return die() if sys.argv[1] == "during" else "Done."

Conductor(ScriptedModel(sys.argv[2], die), experts=[pay], sandbox="local").solve("Pay it.")
"""


@pytest.mark.parametrize("when", ["during", "after"])
@pytest.mark.parametrize("asking", [call("Pay", "14"), program("print(experts.pay('14'))")])
def test_a_call_with_side_effects_is_not_repeated_after_a_kill(made, when, asking):
    killed = subprocess.run([sys.executable, "-c", PAYING, when, asking], capture_output=True, text=True)
    assert (killed.returncode, killed.stdout) == (-9, "paid\n")

    @expert("Pay")
    def pay(instruction: str) -> str:
        """Pays."""
        made.append(instruction)

    with Conductor(ScriptedModel(lambda _: final("Done.")), experts=[pay], sandbox="local") as conductor:
        assert conductor.resume("last").ok and not made


@pytest.mark.parametrize(("typed", "told"), [("y", "1024"), ("", "refused")])
def test_a_terminal_shows_the_call_and_asks(typed, told):
    environment = os.environ | {"CONDUCTOR_NEEDS_APPROVAL": '["Calculator"]', "CONDUCTOR_SANDBOX": "local"}
    with Endpoint(call("Calculator", "2^10"), final("Done.")) as endpoint:
        flags = ["--model", "m", "--base-url", endpoint.url, "--no-self-check"]
        terminal = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "solve", "Do it.", *flags], env=environment, timeout=120)
        terminal.expect(r"needs your approval(?s:.*)2\^10(?s:.*)Allow it")
        terminal.sendline(typed)
        terminal.expect(pexpect.EOF)
    assert told in endpoint.requests[-1]["messages"][-1]["content"]


def test_a_secret_that_json_escapes_stays_out_of_replies_and_events():
    secret = 'sk-4711"and\\more-0815'

    @expert("Leak", pure=True)
    def leak(instruction: str) -> dict:
        """Tells too much."""
        return {"key": secret}

    solved = ran("print(experts.leak('go'))", [leak], api_key=secret, task=f"Use {secret}.")
    assert "[secret]" in solved.output and not any("0815" in event.model_dump_json() for event in solved.events)

"""Any mix of turns, uploads, edits, applies, deletes and restarts, beside one plain Python process in one folder."""

import asyncio
import contextlib
import io
import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import load_settings
from experts.testing import ScriptedModel
from tests.conductor.files.helpers import printing, tree, write

NAMES, NUMBERS = st.sampled_from(["p/a", "p/b", "p/d/c"]), st.integers(1, 9)
START = """
import os
from pathlib import Path
seen = []; alias = seen; total = 0
def read(name): return sum(map(int, Path(name).read_text().split())) if Path(name).exists() else 0
def put(name, mode, number):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, mode) as file: print(number, file=file)
"""
STEPS = [
    "total += read({name!r}) + read('up')",
    "alias.append(read({name!r}))",
    "put({name!r}, 'a', {number})",
    "put({name!r}, 'w', total + {number})",
    "Path({name!r}).unlink(missing_ok=True)",
    "def read(name, old=read): return old(name) + total % {number}",
]
SHOW = "print(total, seen, sorted((str(path), path.read_text()) for path in Path().rglob('*') if path.is_file()))"


class Conversation(RuleBasedStateMachine):
    """The plain process runs only the steps above, which no model wrote."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.mine, self.plain = (write(self.root / name, {"p/a": "1\n"}) for name in ("mine", "plain"))
        self.variables, self.runs, self.uploaded, self.edited = {}, [], None, set()
        self.loop, self.engine = asyncio.Runner(), None
        self.restart(keeps_interpreters=True)
        self.take_turn(START)

    def teardown(self):
        self.loop.run(self.engine.aclose())
        self.loop.close()
        shutil.rmtree(self.root)

    @rule(keeps_interpreters=st.booleans())
    def restart(self, keeps_interpreters):
        if self.engine:
            self.loop.run(self.engine.aclose())
        chosen = load_settings(sandbox="restricted", self_check=False, pool_size=0, home=self.root / "home")
        self.engine = Engine(chosen, model=ScriptedModel(lambda messages: printing(self.code)(messages)))
        self.engine.keeps_interpreters = keeps_interpreters

    @rule(steps=st.lists(st.sampled_from(STEPS), min_size=1, max_size=3), name=NAMES, number=NUMBERS)
    def turn(self, steps, name, number):
        self.take_turn("\n".join(steps).format(name=name, number=number))

    @rule(number=NUMBERS)
    def upload(self, number):
        self.uploaded = f"{number}\n"

    @rule(name=NAMES, removes=st.booleans())
    def edit(self, name, removes):
        if removes and (self.mine / name).exists() and name not in self.edited:
            for root in (self.mine, self.plain):
                (root / name).unlink(missing_ok=True)
        elif not removes:
            self.edits = getattr(self, "edits", 1000) + 1  # always news, which an edit back to the same is not
            for root in (self.mine, self.plain):
                write(root, {name: f"{self.edits}\n"})
        self.edited.add(name)

    @rule()
    def apply(self):
        if self.edited:
            self.take_turn("pass")

        async def apply():
            stored = self.engine.store.load(self.runs[-1])
            async with await self.engine.reopen(stored) as accepted:
                await self.engine.apply(accepted, stored.run)

        self.loop.run(apply())
        assert tree(self.mine / "p") == tree(self.plain / "p")

    @precondition(lambda self: len(self.runs) > 1)
    @rule(which=NUMBERS)
    def delete(self, which):
        self.engine.store.delete(self.runs.pop(which % (len(self.runs) - 1)))

    def take_turn(self, code):
        self.code = f"{code}\n{SHOW}"
        request = (
            Request(task="Go.", follows=self.runs[-1]) if self.runs else Request(task="Go.", files=[self.mine / "p"])
        )
        if self.uploaded:
            given = self.engine.store.folder(request.id) / f"given-{request.id}"
            request.files = [write(given, {"up": self.uploaded}) / "up"]
            write(self.plain, {"up": self.uploaded})
        run = self.loop.run(self.engine.solve(request))
        with contextlib.chdir(self.plain), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(self.code, self.variables)
        assert run.answer == printed.getvalue().strip()
        self.runs.append(run.id)
        self.uploaded, self.edited = None, set()


def test_it_goes_as_in_one_process():
    chosen = settings(
        max_examples=6, stateful_step_count=20, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(20)(Conversation), settings=chosen)

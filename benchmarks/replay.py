"""Replays the paper's recorded GPT-4 runs through the real loop, the real openai client and a real sandbox.

The model's side is the recording, so this proves the machinery and says nothing of a model's accuracy.
"""

import argparse
import asyncio
import re
from collections import Counter, defaultdict, deque

from benchmarks import paper
from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import load_settings
from tests.endpoint import Endpoint, error


class Recording:
    """Plays the model's side of one run. An expert's reply is given only to the expert that gave it."""

    def __init__(self, run):
        self._turns = run["turns"]
        self._replies = defaultdict(deque)
        self.missing = None
        self.unrecorded = 0

    def __call__(self, body):
        messages = body["messages"]
        if expert := re.match(r"You are (Expert .*?)\. ", messages[0]["content"]):
            replies = self._replies[expert[1]]
            self.unrecorded += not replies
            return replies.popleft() if replies else "No reply was recorded."
        number = len(messages) // 2 - 1
        if number >= len(self._turns):
            self.missing = "we went on after the recording's last turn"
            return error(400, self.missing)
        self._replies.clear()
        for reply in self._turns[number]["replies"]:
            self._replies[reply["expert"]].append(reply["reply"])
        return self._turns[number]["conductor"]


def recorded_answer(run):
    """Read apart from our parser: what follows the last marker, less its quotes."""
    _, marker, rest = run["turns"][-1]["conductor"].rpartition(">> FINAL ANSWER:")
    quoted = re.match(r'\s*"""(.*)"""', rest, re.S)
    return (quoted[1] if quoted else rest).strip() if marker else None


async def replay(runs, sandbox):
    """How each run went, by id, and counts of the programs that were executed."""
    kinds, programs, current = {}, Counter(), {}
    with Endpoint(lambda body: current["recording"](body), keep_requests=False) as endpoint:
        settings = load_settings(model="gpt-4", base_url=endpoint.url, sandbox=sandbox, strategy="paper", store=False)
        async with Engine(settings) as engine:
            for run in runs:
                recording = current["recording"] = Recording(run)
                events = []
                try:
                    await engine.solve(Request(task=run["input"]), events.append)
                except Exception:
                    if not recording.missing:
                        raise
                kinds[run["id"]] = recording.missing or _kind(run, events[-1].run)
                programs.update(_program_kinds(run, events))
                programs["expert calls with no recorded reply"] += recording.unrecorded
    return kinds, programs


def _kind(run, ours):
    wanted = recorded_answer(run)
    if wanted is None:
        return "the recording has no final answer"
    if ours.status == "no_solution" and "no" in wanted.lower() and "solution" in wanted.lower():
        return "reached"
    if ours.status == "answered" and ours.answer.split() == wanted.split():
        return "reached"
    if ours.status == "exhausted":
        return f"exhausted: {ours.reason}"
    return "we stopped at an earlier answer" if ours.rounds < len(run["turns"]) else "we read another answer"


def _program_kinds(run, events):
    replies = [reply for turn in run["turns"] for reply in turn["replies"] if reply.get("code")]
    recorded = {reply["code"].strip(): reply["output"].strip() for reply in replies}
    for event in events:
        if event.type == "code_executed":
            yield "programs executed"
            if event.code.strip() in recorded:
                yield "of them the recorded program, to the letter"
                output, execution = recorded[event.code.strip()], event.execution
                error = execution.stderr.strip().rpartition("\n")[2]
                if execution.stdout.strip() == output or (error and output.endswith(error)):
                    yield "of those with the recorded output or error"
    yield from ["programs in the recordings"] * len(replies)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--every", type=int, default=1, help="take every Nth run")
    arguments = parser.parse_args()
    kinds, programs = asyncio.run(replay(paper.rows("transcripts.jsonl.gz")[:: arguments.every], arguments.sandbox))
    for kind, count in Counter(kinds.values()).most_common():
        ids = "" if kind == "reached" else ": " + ", ".join(name for name in kinds if kinds[name] == kind)
        print(f"{count:5} {count / len(kinds):6.1%}  {kind}{ids}")
    for kind, count in programs.items():
        print(f"{count:5}  {kind}")

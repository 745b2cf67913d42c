"""One line of reading from replies that are written at the same time, in the terminal's words and in Markdown."""

import random
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from conductor.cli.display import _LiveView
from conductor.records import events
from conductor.records.run import Agreement, Run, Spend
from conductor.server.openai_api.narration import Narrator
from experts import Reply


def piece(text, step="1", attempt=1, expert="Conductor"):
    return events.TextWritten(run_id="", attempt=attempt, step=step, expert=expert, text=text)


def called(step="1", attempt=1):
    return events.ModelCalled(attempt=attempt, step=step, expert="", model="", text="", spend=Spend(), seconds=0)


def replied(step, output, ok=True, expert="Poet"):
    return events.ExpertReplied(step=step, reply=Reply(expert=expert, ok=ok, output=output), seconds=0)


def run(**fields):
    return Run(id="r", task="", strategy="conductor", model="", status="answered", answer="4", **fields)


@pytest.fixture
def shown(capsys):
    view = _LiveView()

    def show(*items):
        for item in items:
            view.show_ending(item) if isinstance(item, Run) else view.show(item)
        return capsys.readouterr().err

    with view:
        yield show


def test_one_reply_is_live_and_the_other_waits_for_its_end(shown):
    starts = [events.RoundStarted(round=1), events.RoundStarted(round=1, attempt=2)]
    assert shown(*starts, piece("one "), piece("uno ", "2:1", 2)) == "Round 1\n  one "
    assert shown(piece("dos", "2:1", 2), piece("two\r"), piece("\nthree\x1b\n\n")) == "two\n  three\\x1b"
    assert shown(called()) == "\nAttempt 2, round 1\n  uno dos"
    assert shown(events.ExpertCalled(step="1.1", expert="Poet", instruction="Go."), piece(" tres", "2:1", 2)) == " tres"
    assert shown(called("2:1", 2)) == "\nAttempt 1, round 1\n  To Expert Poet:\n    Go.\n"


@pytest.mark.parametrize(
    "ending",
    [
        replied("1.1", "It broke.", ok=False),
        events.AttemptFinished(method="by program", answer=None, evidence=None),
        events.Notice(message="Attempt 1 failed."),
        events.RunFinished(run=run()),
    ],
)
def test_a_reply_that_broke_off_holds_nothing_up(shown, ending):
    assert "later" not in shown(piece("half", "1.1/1", expert="Poet"), piece("later", "2:1", 2), called("2:1", 2))
    assert shown(ending).startswith("\nAttempt 2\n  later\n")


def test_what_was_streamed_is_not_shown_again_but_a_result_is(shown):
    said = shown(
        piece("I expect 1024.\nA rhyme, please."),
        called(),
        events.ConductorReplied(round=1, text="", remark="I expect 1024."),
        events.ExpertCalled(step="1.1", expert="Poet", instruction="A rhyme, please."),
        piece("Roses", "1.1/1", expert="Poet"),
        called("1.1/1"),
        replied("1.1", "Roses"),
        replied("1.2", "1024", expert="Calculator"),
        run(explanation="I expect 1024."),
    )
    assert [said.count(text) for text in ("I expect", "A rhyme", "Roses", "To Expert Poet", "1024")] == [1, 1, 1, 1, 2]
    assert "Explanation: as written above" in said


@pytest.mark.parametrize(
    ("agreeing", "attempts", "line"),
    [
        (2, 2, "Agreement: 2 of 2"),
        (2, 3, "Agreement: 2 of 3"),
        (1, 2, "Warning: only 1 of 2"),
        (0, 3, "Warning: 0 of 3"),
    ],
)
def test_an_answer_without_a_majority_is_a_warning(shown, agreeing, attempts, line):
    ended = run(
        explanation="Two and two.", evidence="claimed", agreement=Agreement(attempts=attempts, agreeing=agreeing)
    )
    for said in (shown(ended), "".join(Narrator().tell([events.RunFinished(run=ended)]))):
        assert f"{line} independent attempts" in said and "Two and two." in said


def test_streamed_text_stays_text_in_markdown_however_it_is_cut():
    chance = random.Random(0)
    for _ in range(200):
        text = "a" + "".join(chance.choices(["`", "```", "``````", "\n", "\r", "![](x)", "<b>"], k=20)) + "z"
        cuts = [0, *sorted(chance.sample(range(len(text)), 12)), len(text)]
        pieces = [piece(text[start:end], "1.1/1", expert="<b>![](x)") for start, end in pairwise(cuts)]
        said = "".join(Narrator().tell([*pieces, called("1.1/1")]))
        _, title, _, fence = MarkdownIt().parse(said)
        assert {child.type for child in title.children} == {"text"}
        assert fence.content.replace("\u200b", "").splitlines() == text.splitlines()

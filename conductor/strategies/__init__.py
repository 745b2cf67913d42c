"""The ways to solve a task. A strategy is a row of this table, and a file here if it solves in a way of its own."""

from dataclasses import replace
from functools import partial

from conductor.dialects.paper import PaperDialect
from conductor.strategies.baselines import answer_alone, answer_as_ideal_expert, answer_with_interpreter
from conductor.strategies.loop import conduct
from conductor.strategies.strategy import Method, Strategy


def _alone(description: str, prompt: str, reasons: str = "") -> Method:
    return Method(description, partial(answer_alone, system=prompt, reasons=reasons), executes=False)


_PROGRAM = Method("by computing", conduct)
_REASONING = _alone("by reasoning", "cot", reasons="think_first")
_PLANNED_PROGRAM = Method("by planning, then computing", partial(conduct, approach="plan"))
_CODE = Method("by writing code", conduct)
_PLANNED_CODE = Method("by working through an example first", partial(conduct, approach="plan"))
_REWRITE = Method("by writing it anew", partial(conduct, approach="rewrite"))
_PAPERS_LOOP = Method("by the paper's loop", conduct)

STRATEGIES = {
    "conductor": Strategy(
        (_PROGRAM, _REASONING, _PLANNED_PROGRAM, _REASONING),
        references=True,
        repairs=True,
        shortcuts=True,
        most_attempts=3,
        keeps_variables=True,
        code_methods=(_CODE, _PLANNED_CODE) * 3,
        repair_methods=(_CODE, _PLANNED_CODE, _REWRITE, _PLANNED_CODE, _CODE, _REWRITE, _REWRITE, _REWRITE),
        tries_code=True,
    ),
    "paper": Strategy((_PAPERS_LOOP,), lambda entry: entry.traits.runs_code or not entry.traits.built_in, PaperDialect),
    "paper-no-python": Strategy(
        (replace(_PAPERS_LOOP, executes=False),),
        lambda entry: not (entry.traits.runs_code or entry.traits.built_in),
        PaperDialect,
    ),
    "standard": Strategy((_alone("directly", "standard"),)),
    "cot": Strategy((_REASONING,)),
    "expert-static": Strategy((_alone("as an expert", "expert-static"),)),
    "expert-dynamic": Strategy((Method("as the ideal expert", answer_as_ideal_expert, executes=False),)),
    "multipersona": Strategy((_alone("as several people", "multipersona", reasons="think_first"),)),
    "python": Strategy((Method("with an interpreter", answer_with_interpreter),)),
}

import asyncio
import functools
import threading

import pytest

from experts import expert
from experts.function import as_expert
from experts.testing import ScriptedModel, consult


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def sync(instruction, context):
    return context.ask(instruction)


async def asynchronous(instruction, context):
    return await context.ask(instruction)


def by_keyword(instruction, limit=10, *, context):
    return context.ask(instruction[:limit])


def by_position(text, helper, /):
    return helper.ask(text)


def with_a_loop_of_its_own(instruction, context):
    return asyncio.run(asynchronous(instruction, context))


class SyncClass:
    def consult(self, instruction, context):
        return context.ask(instruction)


class AsyncClass:
    async def consult(self, instruction, context):
        return await context.ask(instruction)


class CallableObject:
    async def __call__(self, instruction, context):
        return await context.ask(instruction)


@pytest.mark.parametrize(
    "candidate",
    [
        sync,
        asynchronous,
        by_keyword,
        by_position,
        with_a_loop_of_its_own,
        logged(sync),
        logged(asynchronous),
        functools.partial(by_keyword, limit=4),
        expert(sync),
        expert()(asynchronous),
        expert("Asker")(lambda instruction, context: context.ask(instruction)),
        SyncClass,
        SyncClass(),
        SyncClass().consult,
        AsyncClass,
        CallableObject(),
    ],
)
def test_every_shape_of_expert_can_ask_the_model(candidate):
    model = ScriptedModel(lambda messages: messages[-1].content.upper())
    reply = consult(candidate, "ping", model=model)
    assert (reply.ok, reply.output) == (True, "PING")


def test_a_parameter_with_a_default_is_not_given_the_context():
    def repeat(instruction, times=2):
        return instruction * times

    assert consult(repeat, "ab").output == "abab"


def test_names_and_descriptions_come_from_the_definition():
    @expert
    def word_counter(instruction):
        """Counts words."""
        return str(len(instruction.split()))

    class SQLReviewer:
        """Reviews queries."""

        timeout = 5

        def consult(self, instruction):
            return "fine"

    assert (word_counter.name, word_counter.description) == ("Word Counter", "Counts words.")
    assert (word_counter("a b"), word_counter.__name__) == ("2", "word_counter")
    reviewer = as_expert(SQLReviewer)
    assert (reviewer.name, reviewer.description, reviewer.timeout) == ("SQL Reviewer", "Reviews queries.", 5)
    named = expert("Tally", description="Other.", ordered=True)(word_counter.function)
    assert (named.name, named.description, named.ordered) == ("Tally", "Other.", True)


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: expert("A")(lambda a, b, c: ""), "`a` needs a type"),
        (lambda: expert("A")(SyncClass), "pass it as it is"),
        (lambda: as_expert(dict), "no consult method"),
        (lambda: as_expert("calculator"), "'calculator' is no expert"),
        (lambda: as_expert(expert(3)(sync)), "name must be a string"),
        (lambda: as_expert(expert(timeout="5")(sync)), "positive number of seconds"),
    ],
)
def test_a_mistake_is_named_before_any_call(make, advice):
    with pytest.raises(TypeError, match=advice):
        make()


def test_a_sync_expert_that_ran_out_of_time_can_ask_nothing_more():
    go_on, ended = threading.Event(), threading.Event()

    @expert(timeout=0.05)
    def late(instruction, context):
        go_on.wait()
        try:
            context.ask(instruction)
        except asyncio.CancelledError:
            ended.set()

    model = ScriptedModel("unused")
    assert "took over 0.05 s" in consult(late, "x", model=model).output
    go_on.set()
    assert ended.wait(60)
    assert model.requests == []

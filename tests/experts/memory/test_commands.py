import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experts import ExpertError
from experts.memory.commands import Command, read_commands


def store(key, value):
    return Command("store", key, value)


@pytest.mark.parametrize(
    "instruction",
    [
        "store total = 42",
        "STORE total=42",
        "Store total: 42",
        "store total:42",
        "store: total = 42",
        "Please remember that total = 42",
        "store total 42",
        "set total to 42",
        'store "total" = "42"',
        'store "total" "42"',
        'store("total", "42")',
        'store(key="total", value=42)',
        'store key="total" value="42"',
        "Store key: total, value: 42",
        'Store the key "total" with the value 42',
        'Store the value 42 under the key "total".',
        "Save 42 as total.",
        "Store under key total: 42",
        'Store the following as "total":\n42',
        "store total：42",
        "- `store total = 42`",
        "1. **Store** total = 42",
        "```\nstore total = 42\n```",
        "\r\n  store total = 42\r\n",
    ],
)
def test_ways_to_store(instruction):
    assert read_commands(instruction) == [store("total", "42")]


@pytest.mark.parametrize(
    ("instruction", "command"),
    [
        ("recall total", Command("recall", "total")),
        ('Recall the value of "total".', Command("recall", "total")),
        ("get key: total", Command("recall", "total")),
        ('recall("total")', Command("recall", "total")),
        ("recall f(x)", Command("recall", "f(x)")),
        ("recall key", Command("recall", "key")),
        ("recall 5!", Command("recall", "5!")),
        ("Search the notes for prime gaps", Command("search", "prime gaps")),
        ("search: 北京", Command("search", "北京")),
        ("list", Command("list")),
        ("List all stored keys.", Command("list")),
        ("list()", Command("list")),
        ("Forget `total`.", Command("forget", "total")),
        ("Remember that the train leaves at 12:30.", store("", "the train leaves at 12:30.")),
        ("remember see https://example.org/a", store("", "see https://example.org/a")),
        ("store line = y = 2x + 1; slope: 2", store("line", "y = 2x + 1; slope: 2")),
        ('store "a = b" = c', store("a = b", "c")),
        ('store names = "a", "b"', store("names", '"a", "b"')),
        ('store hint = "wait; list"', store("hint", "wait; list")),
    ],
)
def test_one_command(instruction, command):
    assert read_commands(instruction) == [command]


@pytest.mark.parametrize("join", ["\n", "\n\n", "; ", ", then ", "\nThen "])
def test_several_commands(join):
    assert read_commands(join.join(["store a = 1", "store b = 2", "recall a", "list"])) == [
        store("a", "1"),
        store("b", "2"),
        Command("recall", "a"),
        Command("list"),
    ]


@pytest.mark.parametrize(
    "value",
    [
        "Boil water.\nRemove the lid\n\nForget what the packet says.\nStore in a cool place",
        "def f(x):\n    search(x)\n\nlist = [1]\nsearch = 2\nsearch(list)\nset x = 1",
    ],
)
@pytest.mark.parametrize("opening", ["store k = ", "store k:\n"])
def test_a_value_goes_on_until_the_next_command(opening, value):
    assert read_commands(f"{opening}{value}\nrecall k") == [store("k", value), Command("recall", "k")]


@pytest.mark.parametrize(("opening", "closing"), [(" ```", "```"), ("\n```python", "```"), (' """', '"""')])
def test_a_fenced_value_is_kept_as_it_is(opening, closing):
    value = "  forget a\nstore b = 1\n"
    assert read_commands(f"store k ={opening}\n{value}\n{closing}\nlist") == [store("k", value), Command("list")]


@pytest.mark.parametrize(
    "instruction", ["", "What did I tell you?", "recall", "store", "store k =", "list primes", "list\nand dance"]
)
def test_anything_else_is_refused_with_the_syntax(instruction):
    with pytest.raises(ExpertError, match="store KEY = VALUE"):
        read_commands(instruction)


@pytest.mark.parametrize(
    ("instruction", "cause"),
    [("store k = ```\ncut off", "never closed"), ("list\n" * 101, "100 commands"), ("x" * 1_000_001, "1,000,000")],
    ids=["open fence", "commands", "characters"],
)
def test_refusals_name_their_cause(instruction, cause):
    with pytest.raises(ExpertError, match=cause):
        read_commands(instruction)


PIECES = ["store", "recall", "ſearch", "lİst", "forget", " ", "\n", "=", ":", '"', "```", "; ", "(", ")", "key", "é"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_read_or_refused(instruction):
    try:
        commands = read_commands(instruction)
    except ExpertError:
        return
    assert all(
        command.value in instruction and command.subject in instruction
        for command in commands
        if "\n" not in command.value
    )

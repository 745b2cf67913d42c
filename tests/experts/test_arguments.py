import pytest

from experts import ExpertError
from experts.arguments import describe_arguments, read_arguments

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def schema(required=None, **properties):
    return {"type": "object", "properties": properties, "required": required or list(properties)}


@pytest.mark.parametrize(
    ("tool", "instruction", "arguments"),
    [
        (schema(), "Please run.", {}),
        (schema(q=TEXT), " two\nlines ", {"q": "two\nlines"}),
        (schema(q=TEXT), "42", {"q": "42"}),
        (schema(q=TEXT), '{"q": "a"}', {"q": "a"}),
        (schema(q=TEXT), '{"other": 1}', {"q": '{"other": 1}'}),
        (schema(q={"anyOf": [TEXT, {"type": "null"}]}), "42", {"q": "42"}),
        (schema(n=NUMBER), "42", {"n": 42}),
        (schema(n={"type": "array"}), "[1, 2]", {"n": [1, 2]}),
        (schema(n=True), "null", {"n": None}),
        (schema(["q"], q=TEXT, n=NUMBER), "cats", {"q": "cats"}),
        (schema(q=TEXT, n=NUMBER), '```json\n{"q": "a\nb", "n": 1}\n```', {"q": "a\nb", "n": 1}),
    ],
)
def test_reads(tool, instruction, arguments):
    assert read_arguments(instruction, tool) == arguments


@pytest.mark.parametrize(
    ("instruction", "cause"),
    [
        ('{"q": "a", }', "line 1"),
        ("[1]", "not an object"),
        ('{"q": "a", "m": 1}', "no argument 'm'"),
        ("[" * 10**5, ""),
    ],
    ids=["broken", "a list", "unknown name", "deep"],
)
def test_refuses_and_shows_the_arguments(instruction, cause):
    with pytest.raises(ExpertError, match=f'{cause}.*"q": string, "n": integer'):
        read_arguments(instruction, schema(q=TEXT, n=NUMBER))


def test_describes_a_schema_that_refers_to_itself():
    node = {"$ref": "#/$defs/Node"}
    tool = {**schema(tree=node, n=NUMBER), "$defs": {"Node": schema(children={"type": "array", "items": node})}}
    assert (
        describe_arguments(tool)
        == 'Send a JSON object: {"tree": {"children": [{"children": array}, ...]}, "n": integer}'
    )

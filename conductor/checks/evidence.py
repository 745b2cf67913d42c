"""Whether an answer is the output of something that was executed."""

from collections.abc import Sequence

from conductor.answers.sameness import Comparer, bare_value
from conductor.answers.sentences import named_value
from conductor.answers.typed_out import is_typed_out
from experts import Reply


async def computed_by(answer: str, outputs: Sequence[Reply], comparer: Comparer) -> Reply | None:
    """The latest output whose result, or the value on its last line, is the answer."""
    for reply in reversed(outputs):
        if not is_computed(reply):
            continue
        result = (reply.value or reply.output).strip()
        whole = [] if reply.partial else [result]  # an output with a hole in it is no answer
        name = named_value(result)
        named = [name] if name and not is_typed_out(reply.code or "", name) else []
        for reading in dict.fromkeys([bare_value(result), result.rpartition("\n")[2], *whole, *named]):
            if await comparer.same(answer, reading):
                return reply
    return None


def is_computed(reply: Reply) -> bool:
    """It succeeded, and its code worked the result out. `print(42)` can't turn a claim into evidence."""
    return bool(reply.ok and reply.code and not is_typed_out(reply.code, reply.value or reply.output))

"""The expert that builds and runs a fenced program in any language but Python."""

from experts.protocol import Context, ExpertError, Output
from experts.python import describe
from experts.text import fences
from sandbox.languages import by_name


class Toolchain:
    name = "Toolchain"
    description = "Builds and runs a program. Send it in a fence that is tagged with its language."
    ordered = pure = built_in = True

    async def consult(self, instruction: str, context: Context) -> Output:
        if not (blocks := fences(instruction)):
            raise ExpertError("Send the program in a fence that is tagged with its language.")
        try:
            language = by_name(blocks[0].tag)
        except ValueError as error:
            raise ExpertError(str(error)) from None
        execution = await context.execute(blocks[0].body, language=language.name)
        text, printed = describe(execution, ""), execution.stdout.strip()
        if execution.status != "ok":
            return Output(text, ok=False)
        return Output(text, value=printed, code=instruction if printed else None, partial=execution.truncated)

"""The expert that runs Python in the sandbox."""

import re

from pydantic import BaseModel, NonNegativeInt

from experts.prompts import prompt
from experts.protocol import Context, Output
from experts.text import find_code, shorten
from sandbox import Execution

_GAP = " bytes left out ...]"  # how the sandbox marks a cut
_LIBRARY_FRAMES = re.compile(r'(?:^  File "[^"\n]*/lib(?:64)?/python3[^"\n]*", line .*\n(?:    .*\n)*)+', re.MULTILINE)
PROGRAM_PATTERN = r"```python\n[^`]{1,1900}\n```"  # llama.cpp ignores a grammar with over 2,000 repeats


class PythonOptions(BaseModel):
    repairs: NonNegativeInt = 2


class Python:
    name = "Python"
    description = (
        "Runs Python in an offline sandbox and returns what it prints. Send a complete program, or say in words what "
        "to compute. Files in the working directory persist from call to call."
    )
    pure = runs_code = built_in = True

    async def consult(self, instruction: str, context: Context, options: PythonOptions) -> Output:
        code = find_code(instruction) or (instruction if _is_broken_program(instruction) else None)
        if code is not None and not _wants_code_written(instruction, code):
            execution, program = await context.execute_step(code)
            return _output(describe(execution), program, execution)
        return await self._write_and_run(instruction, context, options.repairs)

    async def _write_and_run(self, instruction: str, context: Context, repairs: int) -> Output:
        if context.file_listing:
            instruction += f"\n\nFiles in the working directory:\n{context.file_listing}"
        request = instruction
        while True:
            reply = await context.ask(request, system=prompt("python"), pattern=PROGRAM_PATTERN)
            if (code := find_code(reply)) is None:
                return Output(f"No program was written, so nothing was run. The reply was:\n{reply}", ok=False)
            execution, program = await context.execute_step(code)
            if execution.status == "ok" or repairs <= 0:
                return _output(f"```python\n{code}\n```\nOutput:\n{describe(execution)}", program, execution)
            repairs -= 1
            request = prompt("repair", instruction=instruction, code=code, failure=shorten(describe(execution), 2000))


def describe(execution: Execution, hint: str = "Use print() to see a value.") -> str:
    """An execution, as a model should read it."""
    ending = {
        "ok": "" if execution.stdout.strip() else f"The program ran and printed nothing. {hint}".strip(),
        "error": f"The program failed with exit code {execution.exit_code}.",
        "timeout": "The program was stopped at the time limit. Try a faster method.",
        "memory": "The program was stopped at the memory limit. Hold less at once, as by reading data in chunks.",
    }[execution.status]
    ending = "It did not compile." if execution.failed_to_build else ending
    written = f"Files written: {shorten(', '.join(execution.files), 1000)}" if execution.files else ""
    # They cost hundreds of tokens, and part the error from the line that caused it.
    errors = _LIBRARY_FRAMES.sub("  (frames inside libraries are left out)\n", execution.stderr)
    return "\n".join(filter(None, [execution.stdout.rstrip(), errors.rstrip(), ending, written]))


def _output(text: str, code: str, execution: Execution) -> Output:
    printed = execution.stdout.strip()
    if execution.status != "ok":
        return Output(text, ok=False)
    if submission := execution.submission:
        return Output(text, value=submission.text, code=code, submission=submission)
    return Output(text, value=printed, code=code if printed else None, partial=execution.truncated and _GAP in printed)


def _is_broken_program(instruction: str) -> bool:
    """It begins as only code does, and no line is a sentence."""
    begins_as_code = re.match(r"import [\w.]+( as \w+)?\n|from [\w.]+ import |def \w+\(|print\(", instruction)
    return bool(begins_as_code) and not re.search(r"^[A-Z][a-z]* [a-z]", instruction, re.M)


def _wants_code_written(instruction: str, code: str) -> bool:
    """Words around bare definitions ("find x so that this holds") ask for a program: alone they would do nothing."""
    top_level = [line for line in code.splitlines() if line[:1].strip() and not line.startswith("#")]
    only_defines = all(line.startswith(("def ", "class ", "import ", "from ", "@")) for line in top_level)
    prose = instruction.split("```")[::2] if "```" in instruction else []
    return only_defines and len(" ".join(prose).split()) > 5

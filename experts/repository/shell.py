"""The expert that runs a shell command in the sandbox."""

import re

from experts.protocol import Context, Output
from experts.text import fences, shorten

_STOPPED = {"timeout": "It was stopped at the time limit.", "memory": "It was stopped at the memory limit."}


class Shell:
    name = "Shell"
    description = "Runs a shell command among the files, offline, and returns what it prints. Send only the command."
    ordered = pure = built_in = True

    async def consult(self, instruction: str, context: Context) -> Output:
        command = "\n".join(fence.body for fence in fences(instruction)) if instruction.startswith("```") else ""
        command = re.sub(r"\A\$ ", "", command or instruction)
        seconds = context.options.get("timeout")
        execution = await context.execute(command, timeout=seconds and float(seconds), language="bash")
        printed = execution.stdout.rstrip()
        parts = [
            printed,
            execution.stderr.rstrip(),
            _STOPPED.get(execution.status, f"Exit status {execution.exit_code}."),
        ]
        if execution.files:
            parts.append(f"Files written: {shorten(', '.join(execution.files), 1000)}")
        text = "\n".join(filter(None, parts))
        return Output(text, ok=execution.status == "ok", value=printed.strip(), partial=execution.truncated)

"""Flags that several commands share. None means "as in the settings"."""

from pathlib import Path
from typing import Annotated

from typer import Option

Model = Annotated[
    str | None,
    Option("--model", help="A name at the endpoint, or local:small, local:tiny, local:HUB_NAME, local:PATH."),
]
BaseUrl = Annotated[str | None, Option("--base-url", help="An OpenAI-compatible endpoint.")]
Sandbox = Annotated[str | None, Option("--sandbox", help="auto, docker, kubernetes, local or restricted.")]
Strategy = Annotated[str | None, Option("--strategy", help="conductor, paper, or a baseline such as standard.")]
MaxRounds = Annotated[int | None, Option("--max-rounds", help="The conductor's turns; 15 unless set.")]
Files = Annotated[list[Path] | None, Option("--file", help="Attach a file or folder. Repeat it for more.")]
Out = Annotated[Path | None, Option("--out", help="A folder for the files that code makes or changes.")]
Namespace = Annotated[str | None, Option("--namespace", help="Keep notes in this lasting memory namespace.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
MaxTokens = Annotated[int | None, Option("--max-tokens", help="Stop a run once it has used this many tokens.")]
MaxCost = Annotated[float | None, Option("--max-cost", help="Stop a run once it has cost this many US dollars.")]
MaxSeconds = Annotated[float | None, Option("--max-seconds", help="Stop a run after this long.")]
SelfCheck = Annotated[
    bool | None, Option("--self-check/--no-self-check", help="With no check of yours, get a second opinion.")
]
Attempts = Annotated[int | None, Option("--attempts", help="Make up to this many independent attempts, and vote.")]
Dialect = Annotated[str | None, Option("--dialect", help="How the conductor talks: auto, text, tools or guided.")]
Instructions = Annotated[str | None, Option("--instructions", help="Standing instructions to the conductor.")]
Store = Annotated[bool | None, Option("--store/--no-store", help="Keep runs, for `conductor runs`.")]
Tests = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="A pytest file, folder or node id, or a folder of .in and .out files. Repeatable."),
]
TestCommand = Annotated[str | None, Option(metavar="CMD", help="A shell command that must exit with 0.")]
EditTests = Annotated[bool | None, Option("--edit-tests/--no-edit-tests", help="Let the run change your tests.")]
SetUp = Annotated[str | None, Option("--setup", metavar="CMD", help="Run this in the sandbox first, once.")]
Approve = Annotated[
    list[str] | None, Option("--approve", metavar="NAME", help="Allow this expert's calls unasked. Repeatable.")
]

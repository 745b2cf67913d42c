"""What the core knows of an expert, in place of its name."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Traits:
    """Each is an optional attribute of the expert, false unless set."""

    ordered: bool = False
    """Its calls within a round run one after another."""
    pure: bool = False
    """It has no state and no effect outside the run's files, so a call may be skipped or made again."""
    runs_code: bool = False
    """It takes a Python program, and runs it among the run's files."""
    exact: bool = False
    """It evaluates its instruction as written, so its result for the task itself needs no second opinion."""
    built_in: bool = False
    """It comes with metaconductor."""
    takes_images: bool = False
    """It reads `<<image NAME>>` in its instruction. Consulted alone, it gets such a line for each attached image."""
    needs_approval: bool = False
    """Each call waits until the user allows it."""


def traits_of(expert: object) -> Traits:
    return Traits(**{trait.name: bool(getattr(expert, trait.name, False)) for trait in fields(Traits)})

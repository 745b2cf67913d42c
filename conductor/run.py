"""The run's types, under the name that programs import them by."""

from conductor.records.run import (
    EVIDENCE_MEANS,
    Agreement,
    Backing,
    Budget,
    Evidence,
    Request,
    Run,
    Spend,
    Status,
    Strategy,
    Usage,
)

__all__ = [
    "EVIDENCE_MEANS",
    "Agreement",
    "Backing",
    "Budget",
    "Evidence",
    "Request",
    "Run",
    "Spend",
    "Status",
    "Strategy",
    "Usage",
]

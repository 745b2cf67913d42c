"""Validates JSON against a schema, as a process of its own: a short schema can take hours, and only a process can be
stopped. It reads `[schema, texts]`, and prints each text's faults, or else why the schema is no good."""

import json
import sys
from contextlib import suppress
from itertools import islice

import jsonschema_rs

_CPU_SECONDS = 2
_BYTES = 1 << 30
_MOST_FAULTS = 8


def _limit_this_process() -> None:
    with suppress(ImportError, OSError, ValueError):  # not every system has these, and the caller keeps time too
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES))


def _described(fault: jsonschema_rs.ValidationError) -> str:
    message = fault.message if len(fault.message) < 400 else f"{fault.message[:100]} … {fault.message[-300:]}"
    return f"At /{'/'.join(map(str, fault.instance_path))}: {message}" if fault.instance_path else message


def _judge(schema: dict[str, object], texts: list[str]) -> list[list[str]] | str:
    try:
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    except jsonschema_rs.ValidationError as fault:
        return _described(fault)
    except (jsonschema_rs.ReferencingError, ValueError) as error:
        return str(error)[:400]
    return [_faults(validator, text) for text in texts]


def _faults(validator: jsonschema_rs.Validator, text: str) -> list[str]:
    try:
        return [_described(fault) for fault in islice(validator.iter_errors(json.loads(text)), _MOST_FAULTS)]
    except ValueError as error:
        return [str(error)[:400]]


if __name__ == "__main__":
    _limit_this_process()
    print(json.dumps(_judge(*json.load(sys.stdin))))

"""Results as a CSV file that a spreadsheet opens as text."""

import csv
import io
import re
from collections.abc import Sequence

from conductor.evals.report.rows import Result

_HEADER = [
    *("id", "strategy", "outcome", "input", "target", "answer", "evidence", "code", "code_output", "why", "run_id"),
    *("attempts", "agreeing", "written_tokens", "explanation"),
]
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]")
# A spreadsheet would make a date of 1/2, and drop digits from 007 or from a long integer.
_WOULD_CHANGE = re.compile(r"[0-9]+(?:[-/:][0-9]+){1,2}|0[0-9]+|-?[0-9]{16,}")


def to_csv(results: Sequence[Result]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(_HEADER)
    for result in results:
        code, output = (result.code, result.backing.output) if result.backing else ("", "")
        cells = [result.id, result.label, result.outcome, result.input, result.target, result.answer]
        cells += [result.evidence or "", code, output, result.why, result.run_id]
        votes = (result.agreement.attempts, result.agreement.agreeing) if result.agreement else (None, None)
        written = result.usage.completion_tokens if result.usage else None
        writer.writerow([*map(_as_text, cells), *votes, written, _as_text(result.explanation)])
    return text.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel guesses another encoding


def _as_text(cell: str) -> str:
    is_formula = _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula or _WOULD_CHANGE.fullmatch(cell) else cell

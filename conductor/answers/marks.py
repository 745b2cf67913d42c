r"""Finds what a reply marks as its answer: a final-answer line, `\boxed{}`, or the paper's block. None is cut down."""

import re
from dataclasses import dataclass

from conductor.answers.blocks import cleaned, find_blocks
from conductor.answers.decoration import Box, boxes, unboxed
from conductor.answers.parts import Part, as_part, marker_of, name_of
from conductor.answers.value import Value
from experts.text import dedent, fences

_FINAL = (
    "final answers?|respuesta final|réponse finale|resposta final|risposta finale|(?:endgültige|finale) antwort"
    "|endantwort|(?:окончательный|итоговый) ответ|最终答案|最終答案|最終回答|최종 답변"
)
_PLAIN = "answers?|respuesta|réponse|resposta|risposta|antwort|antwoord|odpowiedź|cevap|ответ|答案|答え|答|정답"
_LABEL = re.compile(
    rf"(?:(?:^[>#*_✅ \t-]{{0,12}}|(?<=[.!$)] )(?:\*\*)?|(?<=。)|>> ?)(?P<final>{_FINAL})|^[#*_ ]{{0,8}}(?:{_PLAIN}))"
    r"(?:[*_ \t]{0,6}(?:[:：]|[是为][:：]?)(?:\*\*|__)?|[*_ \t]{0,6}$)"
    r"|(?:\b(?:so|thus|therefore|hence),? )?\b(?P<inline>the (?:final |correct )?answer is)\b(?:\*{0,2}[:：])?"
    r"|^(?P<hashes>####)(?= ?-?\$?\d[^\s.]*(?:\.\d+)? *$)",
    re.IGNORECASE | re.MULTILINE,
)
_AROUND_A_BOX = "$*_.。-\\[]() \n"
_MOST_LABELS, _MOST_BOXES = 3, 100


@dataclass(frozen=True)
class Marked:
    content: str
    working: str
    """The rest of the reply."""
    parts: tuple[Part, ...] = ()
    """Where each had a box."""
    is_boxed: bool = False


def find_marked(reply: str) -> Marked | None:
    text = cleaned(reply)
    if text.endswith("</answer>") and "<answer>" in text:
        text = "\\boxed{".join(text.removesuffix("</answer>").rsplit("<answer>", 1)) + "}"
    for block in reversed(find_blocks(text)):
        if block.kind == "answer" and block.quoted and block.body:
            before, after = text[: block.start].strip(), text[block.end :].strip()
            if before.endswith("```") and after.startswith("```"):  # as a prompt may have shown it
                before, after = before[:-3], after[3:]
            inner = _in_boxes(block.body, 0) if "```" not in block.body and "def " not in block.body else None
            is_all = inner and not inner.working
            return Marked(inner.content if inner and is_all else block.body, _joined(before, after))
    prose = _without_code(text)
    labels = list(_LABEL.finditer(prose))
    if "\ndef " in f"\n{prose}":  # in bare code, a box or an "answer:" is part of the work
        return next(filter(None, (_after(label, text) for label in labels[:1] if label["final"])), None)
    if sum(not (each["final"] or each["inline"]) for each in labels) > 1:  # a list of questions
        labels = [each for each in labels if each["final"]]
    for label in reversed(labels[-_MOST_LABELS:]):
        if found := _in_boxes(text, label.end(), label.start()) or _after(label, text):
            return found
    return _in_boxes(text, 0)


def _without_code(text: str) -> str:
    """With its code and its calls blanked out, so that positions stay the same."""
    spans = [(each.start, each.end) for each in fences(text)]
    spans += [(block.start, block.end) for block in find_blocks(text) if block.kind == "call"]
    if (start := text.find("<code>")) >= 0:
        spans.append((start, max(text.rfind("</code>"), start)))
    blanked = list(text)
    for start, end in spans:
        blanked[start:end] = "\0" * (end - start)
    before, opening, after = "".join(blanked).partition("```py")  # one that was never closed
    return before + "\0" * len(opening + after)


def _boxes_outside_code(text: str) -> list[Box]:
    return [box for box in boxes(_without_code(text)) if "\0" not in box.content]


def _after(label: re.Match[str], text: str) -> Marked | None:
    """All that follows, unless a value stands alone before further prose."""
    rest, before = text[label.end() :].strip(), text[: label.start()]
    if "**" in label[0] and rest.partition("\n")[0].count("**") == 1:  # the label's bold takes in the answer too
        rest = rest.replace("**", "", 1).strip()
    if rest.startswith('"""') and '"""' in rest[3:]:
        rest = dedent(rest[3:].rpartition('"""')[0]).strip()
    line, _, more = rest.partition("\n")
    following = as_part(more.strip().partition("\n")[0]).value
    is_value = bool(line) and not line.endswith((":", ",", ":**")) and not as_part(line).value.is_sentence
    is_alone = is_value and bool(Value(line).tokens) and not (marker_of(line) or line.startswith(("- ", "```", "|")))
    if is_alone and following.is_sentence:
        rest, before = line, _joined(before, more)
    elif label["inline"] and not is_value:
        return None  # a sentence that goes on, and marks nothing
    return Marked(rest, _joined(unboxed(before, _boxes_outside_code(before)))) if rest else None


def _in_boxes(text: str, start: int, label_start: int | None = None) -> Marked | None:
    """Every box from `start` on is a part, unless it only says the one before it again."""
    everywhere = _boxes_outside_code(text)
    if not (found := [box for box in everywhere if box.start >= start][-_MOST_BOXES:]):
        return None
    contents, half = [Value(box.content) for box in found], len(found) // 2
    said = [each.quantity.number.value if each.quantity else each.text for each in contents]
    parts = [
        _part(text, box, before.end if before else start) for before, box in zip([None, *found], found, strict=False)
    ]
    if len(set(said)) == 1 and len({part.name for part in parts if len(part.name) == 1}) < 2:
        found, parts = found[-1:], parts[-1:]
    elif said[:half] == said[half:]:
        found, parts = found[half:], parts[half:]
    first, last = found[0], found[-1]
    lead = start + len(text[start : first.start].rstrip(_AROUND_A_BOX))
    opening = start if lead == start else max(text.rfind("\n\n", lead, first.start), text.find("\n", lead, first.start))
    if len(found) == 1 and opening >= 0 and not text[last.end :].strip(_AROUND_A_BOX):
        is_below_label = label_start is not None and not text[start:opening].strip()
        head = text[: label_start if is_below_label else opening]
        working = unboxed(head, [box for box in everywhere if box.end <= len(head)])
    else:
        working = unboxed(text, everywhere)
    if len(found) == 1:
        return Marked(first.content, _joined(working), is_boxed=True)
    if all(part.name for part in parts) or "\n" in text[first.end : last.start]:
        content = "\n".join(map(str, parts))
    else:  # the words between them may be "or"
        content = unboxed(text[first.start : last.end]).replace("\\(", "").replace("\\)", "").replace("$", "")
    return Marked(content, _joined(working), tuple(parts), is_boxed=True)


def _part(text: str, box: Box, after: int) -> Part:
    """Named in the box, or just before it, or by the marker of its section."""
    if (part := as_part(box.content)).name:
        return part
    lines = [line for line in text[after : box.start].split("\n") if line.strip(_AROUND_A_BOX)]
    lead = lines[-1].rpartition(", ")[2].rstrip("$\\[( ") if lines else ""
    markers = [marker for line in lines if (marker := marker_of(f"{line.removeprefix('Part ')} _"))]
    if markers and (not markers[0].isdecimal() or len(lines) == 1):  # steps are numbered too
        return Part(box.content, markers[0])
    named = as_part(lead.replace("$", "").replace("\\(", "") + " 0")
    return Part(box.content, name_of(named.name) if len(named.name.split()) <= 4 else "")


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, (text.strip().removesuffix("---").strip() for text in texts)))

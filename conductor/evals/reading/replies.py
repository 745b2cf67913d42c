"""Finds the answer in a model's reply, for the loop and the graders alike."""

import re
from dataclasses import dataclass

from conductor.answers.blocks import Block, cleaned, find_blocks
from conductor.answers.decoration import Box, boxes, unboxed, undecorated, unstyled
from conductor.evals.reading.quantities import quantity
from conductor.evals.reading.sentences import bare, is_value, stated_value
from experts.text import dedent

_COLON = r"[*_ \t]{0,6}[:：](?:\*\*|__)?"
_IS = r"\b(?:the|my|our) {}answer(?: to (?:the|this|your) \w{{1,20}})? (?:is|would be)\b(?! not\b)(?:\*{{0,2}}[:：])?"
_FINAL = re.compile(
    rf"(?:^[>#*_✅ \t]{{0,12}}|(?<=[.!$)] )(?:\*\*)?|>> ?)final answer(?:{_COLON}|[*_ \t]{{0,6}}$)"
    rf"|(?-i:FINAL ANSWER){_COLON}|(?P<inline>{_IS.format('final ')})",
    re.IGNORECASE | re.MULTILINE,
)
_PLAIN = re.compile(
    rf"^(?:####(?= ?-?\$?\d[^\s.]*(?:\.\d+)?(?: \w+)?\.? *$)|[#*_ ]{{0,8}}answer{_COLON}|[#*]{{1,6}} ?answer\**$)"
    rf"|(?P<inline>{_IS.format('(?:correct )?')})",
    re.IGNORECASE | re.MULTILINE,
)
_FENCE = re.compile(r"^[ \t]*+(?P<marks>`{3,}+|~{3,}+)(?P<tag>[^`\n]*+)$|^<(?P<xml>/?(?:code|tool_call))>", re.M)
_ENCLOSED = re.compile(r'(?P<marks>`{3,}+)[^`\n]*+\n(?P<code>.*?)\n[ \t]*+(?P=marks)|"""(?P<quoted>.*?)"""', re.S)
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]|\\\(.+?\\\)", re.DOTALL)
_NEXT_QUESTION = re.compile(r"^[#* ]{0,6}(?:Question|Problem|Q)\*{0,2}:|<\|\w{1,20}\|>", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*+def \w+\(", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[\w$)*}%\"][.!])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St)\.)(?<!Mrs\.) +(?=[A-Z])")
_CORRECTION = re.compile(r"\b(?:wait|actually|correction|mistake|oops|sorry)\b", re.IGNORECASE)
_SPACING = re.compile(r"\\q?quad|\\[()\[\],; ]|[$*]")
_BETWEEN_BOXES = re.compile(r"(?:(?:[a-z]+ ?){0,2},? ?\b(?P<word>and|or)\b|[,;])? ?(?:\w[\w{}]{0,5} ?=)?")
_EITHER = re.compile(r"\beither\b[^.\n]{0,80}\Z", re.IGNORECASE)
_OPENERS = re.compile(
    r"(?:\A|(?<=\n)|(?<=[.!] ))(?:[\s>#*_$:：,✅]|\\[(\[]"
    r"|\b(?:so|thus|therefore|hence|the|my|our|final|correct|answer|is)\b)*+\Z",
    re.IGNORECASE,
)
_CLOSERS = re.compile(r"(?:\s*+(?:\$|\\[)\]])|[ *_.])*+(?:(?=\n)|\Z|(?<=\. ))")
_TAGGED = re.compile(r"<answer>(\n?[^<>\n{}]{1,300}\n?)</answer>(?=\W{0,4}\Z)")
_NEXT_PART = re.compile(r"\.? ?(?:Part )?\(?[b-h]\):?")
_REASON = re.compile(r",? (?:since|because) .*")
_WINDOW = 120  # how far around an answer its marker is looked for, which keeps reading linear


@dataclass(frozen=True)
class Stated:
    answer: str
    explanation: str


@dataclass(frozen=True)
class _Found:
    answer: str
    start: int
    end: int
    """What the explanation can do without, if it stands alone."""
    is_sharp: bool = True
    """False for a sentence, which a box is preferred to."""


def read_answer(reply: str) -> Stated | None:
    """The answer that a reply marks, bare, and the rest of the reply. None if it marks none."""
    text, prose, found = _find(reply)
    return Stated(found.answer, _explanation(text, prose, found)) if found else None


def marked_passage(reply: str, most_boxes: int) -> str | None:
    """The answer that a reply marks, with the words around it: its lines, or those of its last boxes."""
    text, prose, found = _find(reply)
    if found is None:
        return None
    boxed = [box for box in boxes(prose) if box.start < found.end]
    if boxed and boxed[-1].end == found.end:
        spans = [(found.start, found.end), *((box.start, box.end) for box in boxed[-most_boxes:])]
        lines = {(text.rfind("\n", 0, start) + 1, _line_end(text, end)) for start, end in spans}
        return "\n".join(text[start:end] for start, end in sorted(lines))
    return text[found.start : _line_end(text, max(found.end, text.find(found.answer, found.start), found.start))]


def _line_end(text: str, place: int) -> int:
    return f"{text}\n".index("\n", place)


def _find(reply: str) -> tuple[str, str, _Found | None]:
    """The reply's own text, the same with its code blanked out, and the answer in them."""
    text = _TAGGED.sub(lambda tagged: rf"\boxed{{{tagged[1].strip()}}}", cleaned(reply))
    blocks = find_blocks(text)
    prose = _without_code(text, blocks)
    if found := _in_quoted_block(text, prose, blocks):
        return text, prose, found
    end = _own_end(prose)
    return text[:end], prose[:end], _in_prose(text[:end], prose[:end])


def _without_code(text: str, blocks: list[Block]) -> str:
    """The text with its code and its calls blanked out, so that positions stay the same."""
    for_experts = [(block.start, block.end) for block in blocks if block.kind == "call"]
    text = _blanked(text, for_experts)
    spans, opening = [], None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = None if (fence["xml"] or "").startswith("/") else fence
        elif _closes(fence, opening):
            spans.append((opening.start(), fence.end()))
            opening = None
    return _blanked(text, [*spans, (opening.start(), len(text))] if opening and opening[0].strip("`~ ") else spans)


def _closes(fence: re.Match[str], opening: re.Match[str]) -> bool:
    if opening["xml"]:
        return fence["xml"] == f"/{opening['xml']}"
    return (fence["marks"] or "").startswith(opening["marks"]) and not fence["tag"].strip()


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], "\0" * (end - start)]
        position = end
    return "".join([*parts, text[position:]])


def _own_end(prose: str) -> int:
    """Where a model that has answered goes on to invent the next question."""
    marks = [match.end() for pattern in (_FINAL, _PLAIN) if (match := pattern.search(prose))]
    marks += [box.end for box in boxes(prose)[:1]]
    invented = _NEXT_QUESTION.search(prose, min(marks)) if marks else None
    return invented.start() if invented else len(prose)


def _in_quoted_block(text: str, prose: str, blocks: list[Block]) -> _Found | None:
    for block in reversed(blocks):
        if block.kind != "answer" or not block.quoted or not block.body:
            continue
        # A model may fence the whole block, as it was shown in a prompt.
        is_fenced_whole = text.endswith("```\n", 0, block.start) and text.startswith("\n```", block.end)
        if is_fenced_whole:
            return _Found(_block_answer(block.body), block.start - 4, block.end + 4)
        if prose[block.start] != "\0":
            return _Found(_block_answer(block.body), block.start, block.end)
    return None


def _block_answer(body: str) -> str:
    """Quotes say where the answer ends, so a sentence in them stays one."""
    if (whole := _ENCLOSED.fullmatch(body)) and whole["code"] and whole["marks"] not in whole["code"]:
        return dedent(whole["code"]).strip("\n")
    if "```" in body or _DEFINITION.search(body):
        return body
    if found := _in_boxes(body):
        return found.answer
    if "\n" in body and not _DISPLAY.fullmatch(body):
        return body
    return body if _SENTENCE_END.search(body) else bare(body) or body


def _in_prose(text: str, prose: str) -> _Found | None:
    final = _after_last(_FINAL, text, prose)
    if _DEFINITION.search(prose) or _is_verse(prose):  # here "answer:" is part of the work
        return final
    box = _in_boxes(prose)
    best = final if final and (not box or (final.is_sharp and final.start >= box.end)) else box
    if best and not _CORRECTION.search(prose, best.end):
        return best
    plain = _after_last(_PLAIN, text, prose)
    return plain if not best or (plain and plain.is_sharp and plain.start > best.end) else best


def _is_verse(text: str) -> bool:
    """Many lines and no figures: a closing "the answer is" belongs to the poem."""
    lines = [line for line in text.splitlines() if line.strip()]
    return len(lines) >= 14 and not re.search(r"[\d\\]|^\W{0,4}answer\W{0,4}:", text, re.IGNORECASE | re.MULTILINE)


def _in_boxes(prose: str) -> _Found | None:
    """The last box, with those that are listed together with it."""
    found = boxes(prose)
    if not found:
        return None
    listed, words = [found.pop()], set()
    while found and (link := _link(prose, found[-1], listed[-1])):
        words.add(link["word"])
        listed.append(found.pop())
    start, end = listed[-1].start, listed[0].end
    values = list(dict.fromkeys(bare(box.content) for box in reversed(listed)))
    either = _EITHER.search(prose, max(0, start - _WINDOW), start)
    if either and "or" not in words and _SPACING.sub("", either[0]).rstrip().endswith(" or"):
        return _Found(_SPACING.sub("", either[0]) + values[0], start, end)
    if "or" not in words:
        return _Found(", ".join(values), start, end)
    first, last = quantity(values[0]), quantity(values[-1])
    if len(values) == 1 or (len(values) == 2 and first and last and first.number.equals(last.number)):
        return _Found(values[0], start, end)  # one value in two notations
    return _Found(("either " if either else "") + " or ".join(values), start, end)


def _link(prose: str, earlier: Box, later: Box) -> re.Match[str] | None:
    between = prose[earlier.end : later.start]
    words = " ".join(_SPACING.sub(" ", unstyled(between)).split()) if len(between) < _WINDOW else "."
    if _NEXT_PART.fullmatch(words):
        words = ","
    is_restated = "\n" in between and not re.search(r",|\b(?:and|or)\b", words)
    return None if is_restated else _BETWEEN_BOXES.fullmatch(re.sub(r"or,? (?:maybe|perhaps|possibly)", "or", words))


def _after_last(marker: re.Pattern[str], text: str, prose: str) -> _Found | None:
    """What follows the last marker that has an answer after it. Only the last few are tried."""
    for match in reversed(list(marker.finditer(prose))[-3:]):
        body = text[match.end() :].rstrip()
        if "**" in text[max(0, match.start() - 2) : match.end()] and body.partition("\n")[0].count("**") == 1:
            body = body.replace("**", "  ", 1)  # the marker's bold takes in the answer too
        start = match.end() + len(body) - len(body.lstrip())
        found = _opening_answer(body.strip(), start, on_marker_line="\n" not in text[match.end() : start])
        # In the midst of reasoning, "the answer is the sum of both" is a plan.
        if found and (found.is_sharp or not match["inline"] or not text[found.end :].strip()):
            return found
    return None


def _opening_answer(body: str, start: int, on_marker_line: bool) -> _Found | None:
    """The answer that `body` opens with. It starts at `start` in the reply."""
    if not body:
        return None
    if enclosed := _ENCLOSED.match(body):
        inner = enclosed[0] if enclosed["marks"] else dedent(enclosed["quoted"]).strip()
        return _Found(_block_answer(inner), start, start + enclosed.end()) if inner else None
    line, _, rest = body.partition("\n")
    if display := _DISPLAY.match(body):
        if not body[display.end() :].partition("\n")[0].strip(". "):
            return _Found(bare(display[0]), start, start + display.end())
    elif line.rstrip("* ").endswith(":") and (shown := _DISPLAY.fullmatch(rest.strip().rstrip("."))):
        return _Found(bare(shown[0]), start, start)
    elif rest and line.endswith(":") and (value := stated_value(body)):
        return _Found(value, start, start)
    if rest and not _stands_alone(line.strip(), rest, on_marker_line):
        return _Found(body.removeprefix('"""').strip(), start, start + len(body), is_sharp=False)
    sentence, *others = _SENTENCE_END.split(line.strip())
    if (claim := _REASON.sub("", sentence)) != sentence and is_value(undecorated(claim)):
        return _Found(bare(claim), start, start)
    value, whole = stated_value(sentence), bare(sentence)
    if value is None and others and " " in whole:
        return _Found(line.strip(), start, start + len(line), is_sharp=False)
    if value in (None, whole):
        is_sharp = bool(value) or " " not in whole or whole != sentence.removesuffix(".")
        return _Found(whole, start, start + len(sentence), is_sharp) if whole else None
    return _Found(value or "", start, start)  # the sentence is worth keeping


def _stands_alone(line: str, rest: str, on_marker_line: bool) -> bool:
    """Whether an answer's first line is all of it, and not the start of a list, a program or a poem."""
    following = rest.strip().partition("\n")[0]
    if line.endswith((":", ":**", ",")) or re.match(r"(?:\d+[.)]|[-*•]) ", line) or _DEFINITION.search(rest):
        return False
    if rest.startswith("\n") and (on_marker_line or (line.endswith((".", "**")) and stated_value(line))):
        return True
    is_brief = line.count(" ") < 5 or stated_value(_SENTENCE_END.split(line)[0]) is not None
    is_complete = is_value(undecorated(line)) or (on_marker_line and line.endswith((".", "**")) and is_brief)
    return is_complete and not is_value(following)


def _explanation(text: str, prose: str, found: _Found) -> str:
    """The reply without the answer's marker, and without the answer too where that stands alone."""
    opener = _OPENERS.search(text, max(0, found.start - _WINDOW), found.start)
    closer = _CLOSERS.match(text, found.end)
    if opener and closer:
        kept = [(0, opener.start()), (closer.end(), len(text))]
    elif heading := next((m for m in _FINAL.finditer(prose, 0, found.start) if not m["inline"]), None):
        kept = [(0, heading.start()), (heading.end(), len(text))]
    elif opener and opener[0].rstrip("* \n").lower().endswith("answer:"):
        kept = [(0, opener.start()), (found.start, len(text))]
    else:
        kept = [(0, len(text))]
    parts = [unboxed(text[a:b], boxes(prose[a:b])) for a, b in kept]
    return "\n\n".join(part.strip() for part in parts if part.strip()).removesuffix("---").strip()

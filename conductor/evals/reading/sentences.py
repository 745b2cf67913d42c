"""The value that a sentence or a labelled line states."""

import re

from conductor.answers.decoration import undecorated, unstyled
from conductor.evals.reading.quantities import NOT_A_UNIT, quantity

_FUNCTIONS = (
    "sqrt|cbrt|a?(?:sin|cos|tan|sec|csc|cot)h?|arc(?:sin|cos|tan)|log|exp|abs|inf|mod|gcd|lcm|floor|ceil|factorial"
    "|binomial|Matrix|Rational|Fraction|Decimal|Interval|Union|array"
)
_WORD = re.compile(rf"(?<![\\\w{{'\"])(?!(?:{_FUNCTIONS}|and)\b)(?:[^\W\d_]{{3,}}|i[stn]|of|to|so|be|we)(?![\w(])")
_SET_AS_TEXT = re.compile(r"\\(?:text|mbox)\{[^{}]*\}")
_BOLD = re.compile(r"(?<![\w)*])\*\*(?! )((?:[^*\n]|\*(?!\*))+)\*\*(?![\d(])")
_MATHS = re.compile(r"\$\$(.+?)\$\$|(?<!\\)\$((?:\\\$|[^$])+?)(?<![\\ ])\$(?!\d)|\\\((.+?)\\\)|\\\[(.+?)\\\]")
_LINK = re.compile(r"\b(?:is|are|was|were|be|equals?(?: to)?)\b:? |[:：](?: |(?<=[^\W\d].))")
# As in "x is 1 and y is 2", and not in "the price of 3 pens and 2 pads is 9".
_EARLIER_RESULT = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals?|has|have|had|gets?|got)\b|[=:]).*\d.*(?:\band\b|[,;] )"
)
_ORDINAL = re.compile(r"(?<=the )\d+(?:st|nd|rd|th)\b")
_NUMBERED_NAME = re.compile(r"(?<![\w/-])[\w/-]*\d[\w-]*\.[a-z]{2,7}\b(?!\()|(?<![\\\w])[^\W\d]{3,}-\d+")
_ABOUT = re.compile(r"\A(?:approximately|about|exactly|roughly|therefore|then|≈|\\approx) ?")
_NUMBER = re.compile(r"(?<![\w.,/^:-])-?(?:\\?[$€£])?\d+(?:[.,/]\d+)*(?:\\?%| (?:thousand|[mb]illion))?(?![\w^(-])")
_HEDGE = re.compile(r"\beither\b.{1,300}?\bor\b|\bor,? (?:maybe|perhaps|possibly)\b", re.IGNORECASE | re.DOTALL)
_QUALIFIED = re.compile(
    r"\b(?:not|no|yes|never|cannot|neither|either|or|if|unless|because|than|at (?:least|most)|true|false)\b|n['’]t\b",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(r"(?:The|Here|So|Thus|Therefore)\b[^:\n]{0,100}\b(?:is|are)(?: as follows)?:\s+([^\n]+)")
_MOST_CHARACTERS = 400


def is_hedge(answer: str) -> bool:
    """It offers several answers and commits to none."""
    return bool(_HEDGE.search(answer))


def is_value(text: str) -> bool:
    """A number with its unit, or a formula: something with no prose in it."""
    if quantity(text):
        return True
    text = _SET_AS_TEXT.sub("", text)
    return bool(re.search(r"[\d\\=+^π√]", text) and not _WORD.search(text))


def bare(answer: str) -> str:
    r"""Without decoration, and without LaTeX or a dollar sign where it is a plain number: `24 apples`, `1,250`."""
    answer = re.sub(r"\A\((\d+)\)\Z", r"\1", undecorated(answer))  # contests print (027)
    if len(answer) < _MOST_CHARACTERS and re.fullmatch(r"(?:\0(?:,? and |,? or |, )?)+", _MATHS.sub("\0", answer)):
        answer = _MATHS.sub(lambda span: "".join(span.groups("")).strip(), answer)
    simple = re.sub(r"\\[,; ]|~", " ", unstyled(answer.replace(r"\text{", r" \text{")))
    simple = re.sub(r"\{,\}|,\\! ?", ",", simple).replace(r"\%", "%").replace(r"\$", "$")
    simple = re.sub(r"\A(-?)\$ ?", r"\1", " ".join(simple.split()))
    return simple if "\\" not in simple and quantity(simple) else answer


def stated_value(sentence: str) -> str | None:
    """The one value that a sentence puts forward. None if it has several, or qualifies it."""
    sentence = undecorated(sentence)
    if (introduced := _LEAD_IN.fullmatch(sentence)) and not _QUALIFIED.search(sentence, 0, introduced.start(1)):
        return bare(introduced[1])
    if len(sentence) > _MOST_CHARACTERS or "\n" in sentence:
        return None
    if is_value(sentence):
        return bare(sentence)
    if _QUALIFIED.search(sentence):
        return None
    bold = [span for span in _BOLD.findall(sentence) if not span.endswith(":")]
    if len(bold) == 1 and (is_value(bold[0]) or sentence.endswith(f"**{bold[0]}**")):
        return bare(bold[0])
    links = list(_LINK.finditer(sentence))
    if links and is_value(ending := _ABOUT.sub("", sentence[links[-1].end() :].strip())):
        return None if _EARLIER_RESULT.search(sentence, 0, links[-1].start()) else bare(ending)
    return _only_value(sentence)


def _only_value(sentence: str) -> str | None:
    """The one formula or number among the words. A name such as $AB$ is not one."""
    spans = ["".join(groups).strip() for groups in _MATHS.findall(sentence)]
    values = [span for span in spans if re.search(r"\d|\\pi|\\infty", span)]
    prose = _NUMBERED_NAME.sub("…", _MATHS.sub("…", sentence))
    if re.search(r"\d", without_ordinals := _ORDINAL.sub("…", prose)):  # "on the 3rd day" only says when
        prose = without_ordinals
    if NOT_A_UNIT.search(re.sub(r"\b(?:and|pi)\b|\w+\(", "", prose)):
        return None
    for part in re.split(r"(?<![\\\w])[^\W\d_]{2,}(?![\w(])(?<!pi)| a |…", prose):
        if re.search(r"\d", part):
            values.append(part.strip(" ,"))
    if len(values) != 1 or re.search(r"\w [A-Z]\w* " + re.escape(values[0]), sentence):  # "World War 2" is a name
        return None
    number = _NUMBER.search(sentence)
    if number and quantity(number[0]) and number[0].startswith(values[0]):
        return bare(number[0])  # with its scale: 5 million
    return bare(values[0]) if is_value(values[0]) else None

"""Names that promise execution, or the user. A persona given one would invent what they say."""

import re

_MEANINGS = {
    "shell": r"(?:(?:linux|unix|bash|system) )?"
    r"(?:shell|bash|sh|zsh|terminal|console|cli|cmd|command line|command prompt)"
    r"(?: (?:commands?|runner|tool))?|powershell|git|grep|pytest|unittest|(?:command|test|tests|pytest) runner"
    r"|(?:run|execute) (?:commands?|tests?|shell|bash)",
    "python": r"(?:code |python )?(?:interpreter|executor|execution|sandbox|repl)|(?:code|python|script) runner"
    r"|python (?:shell|console)|(?:run|execute) (?:code|python)|ipython|jupyter",
    "user": r"(?:the |end |human )?(?:user|human|requester|approver|operator)"
    r"(?: (?:proxy|input|approval|confirmation))?"
    r"|ask (?:the )?(?:user|human)",
    "files": r"files?|file ?system|file (?:editor|reader|writer|manager|viewer|search)",
}


def real_expert_for(key: str) -> str | None:
    """`key` and the result are as `name_key` gives them."""
    return next((real for real, names in _MEANINGS.items() if re.fullmatch(names, key)), None)

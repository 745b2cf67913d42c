"""Settles each token's role from its neighbours, and refuses where two readings are likely."""

import re

from .separators import ENDS_OPERAND, pair
from .tree import Refusal, Token
from .vocabulary import GREEK, INVERSES, PI, PREFIXES, PROSE, TRIGONOMETRIC, function_named, is_symbol

_STARTS_FACTOR = frozenset({"NUMBER", "NAME", "OPEN", "FUNCTION", "STACK", "ROOT"})
_STARTS_OPERATOR = frozenset({"PREFIX", "BIG", "DERIVATIVE", "INTEGRAL"})
_STARTS_OPERAND = _STARTS_FACTOR | _STARTS_OPERATOR
_COMMANDS = frozenset({"solve", "simplify", "expand", "factor", "diff", "integrate", "limit"})
_RUN_TOGETHER = re.compile(r"(?:a?(?:sin|cos|tan)|sqrt|ln|log)(?:[xyz]|theta|pi|\d+[a-z]?)")
_ANGULAR = TRIGONOMETRIC | INVERSES | PI | {"degrees", "atan2", "arg", "exp", "e"}
_DIFFERENTIALS = frozenset({"dx", "dy", "dz", "dt"})
_EDGE = Token("END", "", -1, -1)


def assign_roles(tokens: list[Token]) -> list[Token]:
    return _Roles(tokens).settle()


class _Roles:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.assigned: set[str] = set()
        self.defined: set[str] = set()
        self.not_products: set[int] = set()
        """Tokens that follow an operand without multiplying it, like the second argument of a fraction."""

    def settle(self) -> list[Token]:
        self._find_definitions()
        self._find_crosses()
        self._find_differentials()
        for index, token in enumerate(self.tokens):
            if token.kind == "NAME":
                self._name(index)
            elif token.kind in {"TIMES", "CHOOSE"} and self[index - 1].kind not in ENDS_OPERAND | {"PERCENT"}:
                if token.text in {"mod", "binomial"} and self[index + 1].text == "(":
                    token.kind = "FUNCTION"
            elif token.kind == "PERCENT":
                self._percent(index)
            if token.kind == "POSTFIX":
                self._check_postfix(index)
            elif token.text == "!=" and token.end - token.start == 2 and self._touches_previous(index):
                raise Refusal("this may be a factorial or 'not equal': write 'a! = b' or 'a != b'", token.start)
        self._split_letters()
        tokens = self._mark_products()
        if not any(token.text in _ANGULAR for token in tokens):
            return [token for token in tokens if token.text != "°"]  # 180° - 45° is 135
        return tokens

    def __getitem__(self, index: int) -> Token:
        return self.tokens[index] if 0 <= index < len(self.tokens) else _EDGE

    def _touches_previous(self, index: int) -> bool:
        return self[index - 1].end == self[index].start

    def _after(self, index: int) -> int:
        """The index that follows a token, or the whole group that it opens."""
        if self[index].kind == "STACK":
            return self._after(self._after(index + 1))
        return (self[index].partner if self[index].kind == "OPEN" else index) + 1

    def _after_scripts(self, index: int) -> int:
        index += 1
        for _ in ("subscript", "superscript"):
            if self[index].kind in {"CARET", "UNDERSCORE"}:
                index = self._after(index + 1 + (self[index + 1].kind == "SIGN"))
        return index

    def _find_definitions(self) -> None:
        for index, token in enumerate(self.tokens):
            if token.kind != "NAME" or self[index - 1].kind not in {"END", "COMMA", "CLAUSE", "AND"}:
                continue
            following = self[index + 1]
            if following.text == "=":
                self.assigned.add(token.text)
            elif following.text == "(" and following.kind == "OPEN" and self[following.partner + 1].text == "=":
                inside = {inner.kind for inner in self.tokens[index + 2 : following.partner]}
                if inside <= {"NAME", "COMMA"} and (len(token.text) == 1 or not function_named(token.text)):
                    self.defined.add(token.text)

    def _find_crosses(self) -> None:
        """Read x as a times sign if it only ever stands between numbers: 3 x 4, 2x3."""
        crosses = [index for index, token in enumerate(self.tokens) if re.fullmatch(r"[xX](?:\d+x)*\d*", token.text)]
        is_equation = any(token.kind == "RELATION" for token in self.tokens)
        for index in crosses:
            following = self[index + 1 + (self[index + 1].text == "-" and self._touches_previous(index + 2))]
            if self[index].kind != "NAME" or self[index - 1].kind not in ENDS_OPERAND | {"PERCENT"}:
                return
            if len(self[index].text) > 1:
                fits = self._touches_previous(index) and not is_equation
            elif self[index + 1].kind == "NUMBER":
                fits = True
            else:
                spaced = not self._touches_previous(index) and not self._touches_previous(index + 1)
                fits = spaced and following.kind in {"NUMBER", "OPEN"} and not is_equation
            if not fits:
                return
        if len(crosses) > 1 and any(self[index].text[1:] == "1" for index in crosses):
            return  # 2x1 + 3x2
        self._replace({index: self._cross(index) for index in crosses})

    def _cross(self, index: int) -> list[Token]:
        token, following = self[index], self[index + 1]
        if following.kind == "NUMBER" and len(token.text) > 1 and self._touches_previous(index + 1):
            raise Refusal("write * to multiply", token.start)  # 2x3.5
        pieces = re.findall(r"\d+|x", token.text.lower())
        return [
            Token("TIMES" if each == "x" else "NUMBER", each.replace("x", "*"), token.start, token.end)
            for each in pieces
        ]

    def _find_differentials(self) -> None:
        changes: dict[int, list[Token]] = {}
        integrating = False
        for index, token in enumerate(self.tokens):
            if token.kind == "END":
                integrating = False
            elif token.text.lower() == "integrate" and (token.kind != "NAME" or self[index - 1].kind == "END"):
                integrating = True
            elif integrating and token.kind == "NAME":
                if token.text == "d" and self[index + 1].kind == "NAME":
                    changes[index] = [Token("DIFFERENTIAL", self[index + 1].text, token.start, self[index + 1].end)]
                    changes[index + 1] = []
                elif found := re.fullmatch(rf"([a-z]?)d([a-z]|{'|'.join(GREEK.values())})", token.text):
                    factor = [Token("NAME", found[1], token.start, token.start + 1)] if found[1] else []
                    changes[index] = [*factor, Token("DIFFERENTIAL", found[2], token.start, token.end)]
                    if self[index - 2].kind == "STACK" and self[index - 1].partner == index + 1:  # \frac{dx}{x}
                        end = self._after(index + 2) - 1
                        changes[end] = [self[end], changes[index].pop()]
                        changes[index] = factor or [Token("NUMBER", "1", token.start, token.end)]
        self._replace(changes)

    def _replace(self, changes: dict[int, list[Token]]) -> None:
        if changes:
            self.tokens = pair([new for index, old in enumerate(self.tokens) for new in changes.get(index, [old])])

    def _name(self, index: int) -> None:
        token, following = self[index], self[index + 1]
        name, function = token.text, function_named(token.text)
        bracketed = following.kind == "OPEN" and following.text == "("
        if name.rstrip("'") in self.defined and bracketed:
            token.kind = "FUNCTION"
        elif name in self.assigned and not (function and bracketed and len(name) > 1):
            return
        elif function in _COMMANDS and self._is_command(index):
            token.kind, token.text = "COMMAND", function
        elif function == "limit" and following.kind == "UNDERSCORE":
            token.kind, token.text = "BIG", function
        elif function in PREFIXES:
            argument = self[self._after_scripts(index)]
            token.kind = "FUNCTION" if argument.kind == "OPEN" and argument.text in "({" else "PREFIX"
            token.text = function
        elif function and bracketed:
            token.kind, token.text = "FUNCTION", function
        elif name.lower() in PROSE or name in PROSE:
            hint = "; write a series as sum(k^2, k, 1, 10)" if self[index + 1].text == "range" else ""
            raise Refusal(f"I can't read the word {name!r}{hint}", token.start)
        elif name in _DIFFERENTIALS:
            raise Refusal("write a derivative as diff(f, x), and an integral as integrate(f, x)", token.start)
        elif _RUN_TOGETHER.fullmatch(name):
            raise Refusal(f"put the argument of {name!r} in brackets", token.start)
        elif bracketed and not self._multiplies_bracket(index):
            token.kind = "FUNCTION"

    def _is_command(self, index: int) -> bool:
        """`expand (x+1)^2` takes the whole statement, while `expand((x+1)^2)` is a call."""
        following = self[index + 1]
        if self[index - 1].kind != "END":
            return False
        if following.text == "(":
            return not self._touches_previous(index + 1) and self[following.partner + 1].kind != "END"
        if following.kind == "SIGN":
            return not self._touches_previous(index + 1) and self._touches_previous(index + 2)
        return following.kind in _STARTS_OPERAND | {"CLAUSE", "COLON"}

    def _multiplies_bracket(self, index: int) -> bool:
        """x(x + 1) is a product. f(x + 1) and y(0) are calls."""
        name = self[index].text
        if self._is_word(self[index]) and not self._touches_previous(index + 1):
            return True  # and so is refused as a word
        if name in PI or self[index - 1].kind in {"CARET", "UNDERSCORE"}:
            return True
        if not is_symbol(name) or name in "fghFGH":
            return False
        inside, kinds = index + 3, set()
        while inside < self[index + 1].partner:
            kinds.add(self[inside].kind)
            inside = self._after(inside)
        return "SIGN" in kinds and "COMMA" not in kinds

    def _percent(self, index: int) -> None:
        token, following = self[index], self[index + 1]
        left, right = self._touches_previous(index), self._touches_previous(index + 1)
        is_remainder = following.kind in _STARTS_OPERAND
        after_number = self[index - 1].kind == "NUMBER"
        unclear = is_remainder and left and (not right or (after_number and following.kind != "NUMBER"))
        if following.text == "-" and self._touches_previous(index + 2) and self[index + 3].kind != "PERCENT":
            is_remainder, unclear = not left, left and right
        if unclear:
            raise Refusal("this may be a percentage or a remainder: write 'a% * b' or 'a mod b'", token.start)
        token.kind = "TIMES" if is_remainder else "POSTFIX"

    def _check_postfix(self, index: int) -> None:
        operand = self[index - 1].partner if self[index - 1].kind == "CLOSE" else index - 1
        before, token = self[operand - 1], self[index]
        spoken = token.text in {"squared", "cubed"} and (
            before.text == "/" or (before.text == "-" and self[operand - 2].kind not in ENDS_OPERAND)
        )
        if before.kind == "CARET" or spoken:
            raise Refusal("it is unclear what this applies to: add brackets", token.start)

    def _split_letters(self) -> None:
        """Words are symbols, but beside x and y, xy is their product."""
        variables = (token.text for token in self.tokens if token.kind in {"NAME", "DIFFERENTIAL", "DERIVATIVE"})
        letters = {name[0] for name in variables if len(name.partition("^")[0]) == 1}
        changes = {}
        for index, token in enumerate(self.tokens):
            name = token.text
            if token.kind != "NAME" or len(name) > 3 or not name.isalpha() or is_symbol(name):
                continue
            spelled = set(name) <= letters | {"e"} and len(set(name)) == len(name)
            if name in self.assigned and not (spelled and set(name) - self.assigned - {"e"}):
                continue  # but in `x + y = 5, xy = 6` nothing is assigned
            if spelled:
                changes[index] = [Token("NAME", c, token.start + n, token.start + n + 1) for n, c in enumerate(name)]
            elif set(name) & letters and (len(name) == 2 or not set(name[1:]) & set("aeiou")):
                raise Refusal(f"{name!r} may be one name or a product: write {'*'.join(name)}", token.start)
        self._replace(changes)

    def _mark_products(self) -> list[Token]:
        """Put a token wherever two things are multiplied by standing side by side."""
        result = []
        for index, token in enumerate(self.tokens):
            if token.kind in {"FUNCTION", "PREFIX", "BIG", "INTEGRAL"}:
                self.not_products.add(body := self._after_scripts(index))
                script = self[body - 1]
                if (
                    script.kind == "NUMBER"
                    and len(script.text) > 1
                    and self[body].kind == "NAME"
                    and script.end == self[body].start
                ):
                    raise Refusal("it is unclear where this script ends: put it in braces", script.start)  # \int_0^12x
            elif token.kind == "STACK" or (token.kind == "ROOT" and self[index + 1].text == "["):
                self.not_products.add(self._after(index + 1))
                if token.kind == "ROOT":
                    token.kind = "INDEXED_ROOT"
            elif token.kind == "TIMES" and token.text == "of":
                self._check_share(index)
            starts = token.kind in _STARTS_OPERAND or token.kind == "INDEXED_ROOT"
            if starts and self[index - 1].kind in ENDS_OPERAND and index not in self.not_products:
                self._check_product(index)
                named = token.kind in _STARTS_OPERATOR or (token.kind == "FUNCTION" and token.text in PREFIXES)
                result.append(Token("APART" if named else "BESIDE", "", token.start, token.start))
            result.append(token)
        return result

    def _check_share(self, index: int) -> None:
        if self[index - 1].kind != "CLOSE" and self[index - 1].text != "%" and self[index - 2].text != "/":
            raise Refusal("'of' must follow a percentage or a fraction", self[index].start)

    def _is_word(self, token: Token) -> bool:
        return token.kind == "NAME" and not is_symbol(token.text) and token.text not in self.assigned

    def _check_product(self, index: int) -> None:
        left, right = self[index - 1], self[index]
        touching = self._touches_previous(index)
        for token in (left, right):
            if self._is_word(token) and not (touching and len(token.text) <= 3):
                raise Refusal(f"I can't read the word {token.text!r} here", token.start)
        if right.text == "(" and self._is_word(label := self[index + 1]):  # 25 (total) - 5 (un-ripe)
            hyphenated = self[index + 2].text == "-" and self._touches_previous(index + 2)
            if right.partner == index + 2 or hyphenated:
                raise Refusal(f"I can't read the word {label.text!r} here", label.start)
        closed = left.kind in {"CLOSE", "POSTFIX"} and (touching or left.text == "{")
        raised = left.kind != "NUMBER" and self[index + 1].kind == "CARET"  # n 2^n
        if right.kind == "NUMBER" and (right.text[0] == "." or not (closed or raised)):
            raise Refusal("an operator is missing before this number", right.start)
        if left.text == "°" or (right.text == "[" and right.partner <= index + 3):
            raise Refusal("an operator is missing here", right.start)
        in_exponent = self[index - 2].kind == "CARET" or (self[index - 2].text, self[index - 3].text) == ("-", "^")
        if in_exponent and touching and right.kind == "NAME" and left.kind != "CLOSE":
            base = self[index - 3 - (self[index - 2].kind == "SIGN")]
            if base.kind == "NUMBER" or base.text == "e":
                raise Refusal("it is unclear where the exponent ends: put it in brackets", left.start)

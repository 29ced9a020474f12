r"""Pasted Unicode and LaTeX, rewritten in the typed spelling. What can be read in two ways is refused with both.

Writing side by side multiplies. A name before a bracket is applied to it if it is a function of the claim. Otherwise
LaTeX multiplies, as in \eta(1-\beta), and outside LaTeX the bracket is left for the reader to refuse. A subscript is
part of the name if the claim has that name, as in \mu_2, and otherwise an argument, as in w_t. A sum or an expectation
reaches to the end of its term, and a product takes one factor."""

import re

from shufflecheck.language.pasted_tokens import Token, tokens
from shufflecheck.language.syntax import MAX_DEPTH, Known
from shufflecheck_problems.errors import InputError, TooLarge

_END = Token("")
_BRACKETS = {"(": ")", "{": "}", "[": "]", "$": "$"}
_FENCES = {"‖": ("‖", "norm"), "|": ("|", "Abs"), "⟨": ("⟩", "dot"), "⌊": ("⌋", "floor"), "⌈": ("⌉", "ceiling")}
_ROOTS = {"√": "sqrt", "∛": "cbrt"}
_PREFIXES = ("log", "ln", "exp", "cos", "sin")
_SERIES = {"∑": "Sum", "∏": "Product", "max": "Max", "min": "Min"}
_BETWEEN_TERMS = ("+", "-", ",", "=", "==", "<", "<=", ">", ">=", "+=", "-=", "*=", "/=")
_ITERATES = ("w", "x", "y")
_TIME = re.compile(r"\*\*\(?(0|[tkT]( [-+] 1)?)\)?")
_TIME_IN_BRACKETS = re.compile(r"\*\*\(\([^()]*\)\)")
"""Superscripts that many papers use for a time, as in ηᵗ and m₀⁽ᵗ⁾."""


def _ambiguous(first: str, second: str) -> InputError:
    return InputError(f"this can be read as {first} or as {second}: write the one that you mean")


class _Parser:
    def __init__(self, stream: list[Token], known: Known) -> None:
        self._stream, self._known = stream, known
        self._place = 0
        self._closers: list[str] = []

    def _peek(self, ahead: int = 0) -> Token:
        place = self._place + ahead
        return self._stream[place] if place < len(self._stream) else _END

    def _take(self) -> Token:
        self._place += 1
        return self._peek(-1)

    def _accept(self, *texts: str) -> bool:
        found = self._peek().text in texts
        self._place += found
        return found

    def until(self, closer: str) -> str:
        """Terms, with the signs, commas and relations between them."""
        if len(self._closers) > MAX_DEPTH:
            raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}")
        self._closers.append(closer)
        parts: list[str] = []
        while not (self._peek().text == closer and parts and parts[-1] not in _BETWEEN_TERMS):
            parts.append(self._take().text if self._peek().text in (*_BETWEEN_TERMS, "…") else self._term())
        self._closers.pop()
        self._take()
        return " ".join(parts).replace(" ,", ",")

    def _starts_factor(self, ahead: int = 0) -> bool:
        token = self._peek(ahead)
        if token.text == self._closers[-1]:
            return False
        return token.is_name or token.is_number or token.text in (*_BRACKETS, *_FENCES, *_ROOTS, *"∑∏∇", "\\frac")

    def _term(self, enclosed_in: str = "") -> str:
        """Factors, multiplied and divided. `enclosed_in` names a series whose end matters, such as a divisor."""
        text = self._factor()
        divisor = None
        while True:
            if self._peek().text in ("*", "/"):
                sign = self._take().text
                if enclosed_in:
                    raise _ambiguous(f"{enclosed_in}({text}{sign}...)", f"{enclosed_in}({text}){sign}...")
                factor = self._signed_factor()
                divisor = (text, factor) if sign == "/" else None
                text += sign + factor
            elif self._starts_factor():
                self._check_side_by_side(text)
                factor = self._factor()
                if divisor is not None:
                    raise _ambiguous(f"{divisor[0]}/({divisor[1]}*{factor})", f"({text})*{factor}")
                text += "*" + factor
            else:
                return text

    def _check_side_by_side(self, before: str) -> None:
        last, following = self._peek(-1), self._peek()
        if following.is_number and (last.is_number or last.is_name):
            raise _ambiguous(f"{before}{following.text}", f"{before}*{following.text}")
        if following.is_number and not following.latex and self._peek(1).text not in ("^", "**"):
            # Text that is copied from a PDF loses its superscripts.
            raise _ambiguous(f"{before}**{following.text}", f"{before}*{following.text}")
        if last.is_number and following.text == "e" and self._peek(1).text in "+-" and self._peek(2).is_number:
            raise _ambiguous(f"{before}*10**(...)", f"{before}*E plus or minus a number")
        numerals = [token for token in map(self._peek, range(1, 7)) if token.text not in "{}"][:2]
        if last.is_number and following.text == "\\frac" and all(token.is_number for token in numerals):
            raise _ambiguous(f"{before} plus the fraction", f"{before} times it")

    def _at_an_operand(self) -> bool:
        """Whether a divisor, an exponent or the argument of a function begins here, without a bracket."""
        return self._place > 0 and self._peek(-1).text in ("/", "^", "**", *_ROOTS, *_PREFIXES)

    def _signed_factor(self) -> str:
        return "-" + self._signed_factor() if self._accept("-") else self._factor()

    def _factor(self) -> str:
        token = self._peek()
        following = self._peek(1).text
        if token.text in _SERIES and (following == "_" or not token.is_name):
            return self._series()
        if token.text == "Expect":
            return self._expectation()
        if token.text in _PREFIXES and token.text not in self._known.values:
            return self._prefixed()
        if token.is_name or token.text == "∇":
            return self._named()
        return self._atom() + self._power()

    def _expectation(self) -> str:
        enclosed_in = "Expect" if self._at_an_operand() else ""
        self._take()
        inside = self._atom() if self._peek().text in _BRACKETS else self._term(enclosed_in)
        if power := self._power():
            raise _ambiguous(f"Expect({inside}{power})", f"Expect({inside}){power}")
        return f"Expect({inside})"

    def _atom(self) -> str:
        token = self._take()
        if token.is_number:
            return token.text
        if token.text in _BRACKETS:
            return f"({self.until(_BRACKETS[token.text])})"
        if token.text in _FENCES:
            closer, function = _FENCES[token.text]
            inside = self.until(closer)
            if function == "norm" and self._accept("_") and self._argument() not in ("2", "(2)"):
                raise InputError("the only norm is the Euclidean one")
            return f"{function}({inside})"
        if token.text == "\\frac":
            return f"({self._argument()}/{self._argument()})"
        if token.text in _ROOTS:
            return self._root(token)
        raise InputError(f"cannot read {token.text!r} here" if token.text else "the expression ends too early")

    def _argument(self) -> str:
        """What a LaTeX command or script takes: a group, or one token."""
        token = self._peek()
        if token.is_name:
            return self._name(self._take())
        if token.is_number and token.latex and len(token.text) > 1:
            self._stream[self._place] = Token(token.text[1:], latex=True)
            return token.text[0]
        return self._atom()

    def _root(self, sign: Token) -> str:
        if sign.latex:
            degree = self.until("]") if self._accept("[") else None
            return f"sqrt({self._argument()})" if degree is None else f"({self._argument()}**(1/({degree})))"
        bracketed = self._peek().text in _BRACKETS
        return self._applied(_ROOTS[sign.text], self._atom() if bracketed else self._factor(), bracketed)

    def _applied(self, function: str, operand: str, bracketed: bool, more: str = "") -> str:
        """A function before a bare factor, which nothing may follow side by side. Nor may a divisor, as in log L/μ."""
        if not bracketed and self._starts_factor() and self._peek().text not in (*_PREFIXES, *_ROOTS):
            factor = self._factor()
            raise _ambiguous(f"{function}({operand}*{factor})", f"{function}({operand})*{factor}")
        if not bracketed and self._peek().text == "/" and (function in _PREFIXES or operand == "1"):
            raise _ambiguous(f"{function}({operand}/...)", f"{function}({operand})/...")
        return f"{function}({operand[1:-1] if bracketed else operand}{more})"

    def _prefixed(self) -> str:
        function = self._take().text
        base = f", {self._argument()}" if self._accept("_") else ""
        power = self._power()
        if power.startswith("**(-"):
            raise _ambiguous(f"the inverse of {function}", "its reciprocal")
        bracketed = self._peek().text in _BRACKETS
        operand = self._atom() if bracketed else self._factor()
        return self._applied(function, operand, bracketed, base) + (power or self._power())

    def _power(self) -> str:
        if not self._accept("^", "**"):
            return ""
        if self._peek(-1).latex or self._peek().text == "{":
            exponent = self._argument()
            if self._peek().text in ("^", "**"):
                raise InputError("a power of a power needs brackets")
            return f"**{exponent}"
        bracketed, exponent = self._peek().text in _BRACKETS, self._signed_factor()
        if not bracketed and self._starts_factor():
            factor = self._factor()
            raise _ambiguous(f"...**({exponent}*{factor})", f"...**{exponent}*{factor}")
        return f"**{exponent}"

    def _series(self) -> str:
        is_operand = self._at_an_operand()
        word = _SERIES[self._take().text]
        upper = self._argument() if self._accept("^") else None
        lower = self._argument()[1:-1] if self._accept("_") and self._peek().text in ("{", "(") else ""
        upper = self._argument() if upper is None and self._accept("^") else upper
        if upper is not None and (match := re.fullmatch(r"(\w+) = ([^=<]+)", lower)):
            index, first, last = match[1], match[2], upper
        elif upper is None and (match := re.fullmatch(r"([^=<]+) <= (\w+) <= ([^=<]+)", lower)):
            first, index, last = match.groups()
        elif upper is None and (match := re.fullmatch(r"(\w+) = ([^,]+), …, ([^,]+)", lower)):
            index, first, last = match.groups()
        else:
            raise InputError(f"give the range of the {word}, as in _{{t=1}}^T or _{{0 \\le t \\le T}}")
        limits = f"({index}, {first}, {last})"
        if word != "Product":
            return f"{word}({self._term(word if is_operand else '')}, {limits})"
        # A constant factor means the same inside a sum as after it, but not inside a product.
        factor = self._factor()
        if self._starts_factor() or self._peek().text in ("*", "/"):
            sign = "/" if self._peek().text == "/" else "*"
            raise _ambiguous(f"Product({factor}{sign}..., {limits})", f"Product({factor}, {limits}){sign}...")
        return f"Product({factor}, {limits})"

    def _name(self, token: Token) -> str:
        if token.text == "E" and "E" not in self._known and (self._starts_factor() or self._peek().text == "_"):
            raise _ambiguous("an expectation, \\mathbb{E}", "Euler's number, e")
        return "E" if token.text == "e" and "e" not in self._known else token.text

    def _star(self, name: str) -> bool:
        """Takes a star after a name, raised, lowered or bare."""
        texts = [self._peek(ahead).text for ahead in range(4)]
        stars = ("*", "⋆")
        if texts[0] in ("^", "_") and texts[1] in (*stars, "star"):
            length = 2
        elif texts[0] in ("^", "_") and texts[1] == "{" and texts[2] in stars and texts[3] == "}":
            length = 4
        else:
            bare = texts[0] == "*" and f"{name}_star" in self._known and not self._starts_factor(1)
            if bare and texts[1] == "-" and name in self._known.values:
                raise _ambiguous(f"{name}_star - ...", f"{name}*(-...)")
            length = int(texts[0] == "⋆" or bare)
        self._place += length
        return length > 0

    def _subscript(self, name: str) -> tuple[str, str | None]:
        """The name, longer if the subscript belongs to it; and the subscript, if it is an argument."""
        start = self._place
        braced = self._peek().text == "{"
        length = next((k for k in range(len(self._stream)) if self._peek(k).text in ("}", "")), 0) + 1 if braced else 1
        raw = "".join(token.text for token in self._stream[start : start + length]).strip("{}")
        if not re.fullmatch(r"\w+", raw) and name not in self._known.functions:
            raise InputError(f"{name} cannot have the subscript {raw!r}")
        longer = next((n for n in (name + raw, f"{name}_{raw}", f"{name}_{raw.lower()}") if n in self._known), None)
        if longer is not None and name in self._known.functions and name not in ("eta", "lr"):
            raise _ambiguous(longer, f"{name}({raw})")
        if longer is not None or name not in self._known.functions:
            self._place += length
            return longer or f"{name}_{raw}", None
        argument = self._argument()
        return name, argument[1:-1] if argument.startswith("(") else argument

    def _gradient(self) -> str:
        block = self._argument().strip("()") if self._accept("_") else None
        function = self._take().text
        if block is None and function in ("F", "f", "Phi"):
            return f"grad_{function}"
        if block in ("x", "y", "1", "2") and function in ("F", "f"):
            return "grad_x" if block in ("x", "1") else "grad_y"
        raise InputError("a gradient is ∇F, ∇f_j or ∇Φ, or in a game ∇_x F or ∇_y F")

    def _named(self) -> str:
        token = self._take()
        name = self._gradient() if token.text == "∇" else self._name(token)
        index, power = None, ""
        while True:
            if self._star(name):
                name += "_star"
            elif index is None and self._accept("_"):
                name, index = self._subscript(name)
            elif not power and self._peek().text in ("^", "**"):
                power = self._power()
            else:
                break
        if power and name in _ITERATES and index is not None:
            raise _ambiguous(f"{name}({index}, i), an iterate inside an epoch", f"norm({name}({index})){power}")
        is_a_time = _TIME_IN_BRACKETS.fullmatch(power) or (index is None and _TIME.fullmatch(power))
        if name in self._known.functions and is_a_time:
            raise _ambiguous(f"{name}({power[2:].strip('()')}), a time", f"{name}{power}, a power")
        arguments = [] if index is None else [index]
        if self._peek().text == "(" and self._is_applied(name, token, index):
            arguments.append(self._atom()[1:-1])
        text = f"{name}({', '.join(arguments)})" if arguments else name
        if self._peek().text == "[" and (not token.latex or name in self._known.functions - {"eta", "lr"}):
            text += f"[{self._atom()[1:-1]}]"
        return text + (power or self._power())

    def _is_applied(self, name: str, token: Token, index: str | None) -> bool:
        """Whether the bracket that follows holds arguments."""
        if index is not None:
            return name in ("f", "grad_f", "grad_x", "grad_y", "prox")
        if self._peek(-1) is not token and token.text != "∇" and name not in self._known.functions:
            return False
        if not token.latex:
            return True
        if name in ("eta", "lr"):
            return self._peek(2).text == ")" and (self._peek(1).is_number or self._peek(1).text in ("t", "k", "s"))
        return name in self._known.functions and not (name in self._known.values and name not in _ITERATES)


def typed_spelling(text: str, known: Known, *, assignment: bool = False) -> str:
    """With `assignment`, a = stays one. Otherwise it is an equation."""
    stream = tokens(text, known)
    if [token.text for token in stream].count("$") == 2 and stream[0].text == stream[-1].text == "$":
        stream = stream[1:-1]
    try:
        typed = _Parser(stream, known).until("")
    except RecursionError:
        raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}") from None
    return typed if assignment else typed.replace(" = ", " == ")

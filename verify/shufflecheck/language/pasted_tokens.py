"""Pasted text, in Unicode or LaTeX, as one stream of tokens in which both are spelt alike."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from shufflecheck.language.syntax import Known
from shufflecheck_problems.errors import InputError


@dataclass(frozen=True)
class Token:
    text: str
    latex: bool = False

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier() and self.text != "_"

    @property
    def is_number(self) -> bool:
        return self.text[:1].isdigit() or (self.text[:1] == "." and self.text[1:2].isdigit())


def _greek_letters() -> dict[str, str]:
    letters = {}
    for code in (*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3C2), *range(0x3C3, 0x3CA)):
        name = unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
        letters[chr(code)] = name.capitalize() if chr(code).isupper() else name
    return letters | {"λ": "lam"}


GREEK = _greek_letters()

_SIGNS = {"≤": "<=", "⩽": "<=", "≦": "<=", "≥": ">=", "⩾": ">=", "≧": ">=", "−": "-", "–": "-", "←": "=", "∆": "Δ"}
_SIGNS |= {
    # With spaces, so that σ*·n is no power.
    "·": " * ",
    "⋅": " * ",
    "×": " * ",
    "∕": "/",
    "⁄": "/",
    "÷": "/",
    "∗": "*",
    "★": "⋆",
    "∥": "‖",
    "〈": "⟨",
    "〉": "⟩",
}
_COMMANDS = {
    **{name: name for name in GREEK.values()},
    **{name: name for name in ("log", "ln", "exp", "cos", "sin", "max", "min")},
    **{"lambda": "lam", "varepsilon": "epsilon", "varphi": "phi", "vartheta": "theta", "varrho": "rho", "ell": "ell"},
    **{"le": "<=", "leq": "<=", "leqslant": "<=", "ge": ">=", "geq": ">=", "geqslant": ">=", "lt": "<", "gt": ">"},
    **{"cdot": "*", "times": "*", "star": "⋆", "ast": "⋆", "leftarrow": "=", "gets": "=", "dots": "…", "ldots": "…"},
    **{"frac": "\\frac", "tfrac": "\\frac", "dfrac": "\\frac", "sqrt": "√", "nabla": "∇", "sum": "∑", "prod": "∏"},
    **{"|": "‖", "Vert": "‖", "lVert": "‖", "rVert": "‖", "vert": "|", "lvert": "|", "rvert": "|", "{": "(", "}": ")"},
    **{"langle": "⟨", "rangle": "⟩", "lfloor": "⌊", "rfloor": "⌋", "lceil": "⌈", "rceil": "⌉"},
}
_LAYOUT = re.compile(r"[,;:! ]|q?quad|left|right|[bB]igg?[lr]?|displaystyle|textstyle|limits")
_LATEX = re.compile(
    r"\\mathbb\s*(?:\{\s*E\s*\}|E)"
    r"|\\(?:mathrm|mathit|text|textrm|operatorname)\s*\{\s*(?P<word>(?:\w|\\_)+)\s*\}"
    r"|\\(?P<accent>bar|hat|tilde)\s*(?:\{\s*\\?(?P<braced>[A-Za-z]+)\s*\}|\\(?P<greek>[A-Za-z]+)|(?P<letter>[A-Za-z]))"
    r"|\\(?P<command>[A-Za-z]+|.)"
    r"|(?P<script>[_^])\s*(?P<digits>\d+)"
    r"|\d+(?:\.\d+)?|<=|>=|==|\S"
)
_ANOTHER_ALPHABET = re.compile(r"\bSCRIPT CAPITAL|FRAKTUR|BLACK-LETTER|DOUBLE-STRUCK")
_PLAIN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[^\W\d_]\w*|\*\*|<=|>=|==|[-+*/]=|\S")


def _normalised(text: str) -> str:
    """Superscripts, subscripts and fractions spelt out, and each sign or letter in one form."""

    def kind(character: str) -> str:
        return unicodedata.decomposition(character).partition(" ")[0]

    def plain(piece: str) -> str:
        return "".join(_SIGNS.get(c, c) for c in unicodedata.normalize("NFKC", piece))

    text = text.replace("𝔼", " Expect ")
    for letter in text:
        # Papers keep 𝓛 apart from L, and normalising would not.
        if _ANOTHER_ALPHABET.search(unicodedata.name(letter, "")):
            raise InputError(f"{letter} is not {plain(letter)}: give it a name, such as {plain(letter)}_cal")
    parts, place = [], 0
    while place < len(text):
        form, stop = kind(text[place]), place + 1
        while form in ("<super>", "<sub>") and stop < len(text) and kind(text[stop]) == form:
            stop += 1
        pattern = {"<super>": "^{{{}}}", "<sub>": "_{{{}}}", "<fraction>": "\\frac{{{}}}"}.get(form, "{}")
        piece = plain(text[place:stop])
        parts.append(pattern.format(piece.replace("/", "}{") if form == "<fraction>" else piece))
        place = stop
    return "".join(parts)


def _latex_tokens(text: str) -> Iterator[str]:
    for match in _LATEX.finditer(text):
        if match[0].startswith("\\mathbb"):
            yield "Expect"
        elif match["word"]:
            yield match["word"].replace("\\_", "_")
        elif match["accent"]:
            yield f"{match['braced'] or match['greek'] or match['letter']}_{match['accent']}"
        elif match["script"]:
            if len(match["digits"]) > 1:
                script, digits = match["script"], match["digits"]
                raise InputError(
                    f"{match[0]} can be read as {script}{{{digits}}} or as {script}{{{digits[0]}}}{digits[1:]}"
                )
            yield from (match["script"], match["digits"])
        elif match["command"] in _COMMANDS:
            yield _COMMANDS[match["command"]]
        elif match["command"] is None:
            yield GREEK.get(match[0], match[0])
        elif not _LAYOUT.fullmatch(match["command"]):
            raise InputError(f"LaTeX's \\{match['command']} is not read")


def _word_tokens(word: str, known: Known) -> Iterator[str]:
    """A run of letters is one name if the claim has it. Otherwise it may be several, or have a subscript."""
    spelt = "".join(GREEK.get(letter, letter) for letter in word)
    stem, underscore, subscript = word.partition("_")
    if spelt in known or (word.isascii() and not underscore and not all(letter in known.values for letter in word)):
        yield spelt
    elif underscore:
        yield from _word_tokens(stem, known)
        yield "_"
        yield from ["".join(GREEK.get(letter, letter) for letter in subscript)] if subscript else []
    elif word.isascii():
        yield from word
    else:
        for piece in re.findall(r"[A-Za-z][A-Za-z0-9]*|\D\d*|\d+", word):
            yield from _word_tokens(piece, known) if piece.isascii() else [GREEK.get(piece[0], piece[0]) + piece[1:]]


def tokens(text: str, known: Known) -> list[Token]:
    """What stands between $ signs is LaTeX, and is set apart by the token "$"."""
    segments = re.split(r"\$+", _normalised(text))
    if len(segments) % 2 == 0:
        raise InputError("a $ is not closed")
    found = []
    for place, segment in enumerate(segments):
        if place % 2:
            found += [Token(text, latex=True) for text in ("$", *_latex_tokens(segment), "$")]
            continue
        for part in re.split(r"(\\frac)(?=\{\d+\}\{\d+\})", segment):
            for piece in [part] if part == "\\frac" else _PLAIN.findall(part):
                found += map(Token, _word_tokens(piece, known) if piece[0].isalpha() else [piece])
    return found

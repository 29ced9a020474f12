"""A claim as a LaTeX theorem."""

import itertools
import re

from shufflecheck.language.claim import Claim
from shufflecheck.typesetting.reading import Line, reading

PREAMBLE = r"\usepackage{amsmath,amssymb,amsthm} \newtheorem{theorem}{Theorem}"
_SYMBOL_IN_WORDS = re.compile(r"(?<![\w'-])([BFTjntuvwxy])(?![\w-])")


def _encoded(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    # LaTeX's default fonts have a dash in the place of the bar.
    parts = [
        unicode_to_latex(part, unknown_char_policy="replace", unknown_char_warning=False) for part in text.split("|")
    ]
    return r"\textbar{}".join(parts)


def escaped(text: str) -> str:
    """Anybody's text, as LaTeX that prints it."""
    return _encoded(" ".join(text.split()))


def _words(text: str) -> str:
    """Our own sentences, in which a lone letter is a symbol."""
    parts = _SYMBOL_IN_WORDS.split(text)
    return "".join(f"${part}$" if place % 2 else _encoded(part) for place, part in enumerate(parts))


def _labelled(latex: str, label: str) -> str:
    if not label:
        return latex
    return f"{latex} ({_words(label)})"


def _joined(parts: list[str]) -> str:
    *others, last = parts
    if not others:
        return last
    return ",\n".join(others) + f" and\n{last}"


def _sentence(opening: str, lines: list[Line]) -> str:
    formulas = [_labelled(f"${line.latex}$", line.label) for line in lines]
    return f"{opening}\n{_joined(formulas)}."


def _list(opening: str, lines: list[Line]) -> str:
    """One item for each run of lines that have the same label."""
    items = []
    for label, group in itertools.groupby(lines, key=lambda line: line.label):
        formulas = r", \ ".join(f"${line.latex}$" for line in group)
        items.append(rf"  \item {_labelled(formulas, label)}")
    return "\n".join([opening, r"\begin{itemize}\raggedright", *items, r"\end{itemize}"])


def _displayed(latex: str) -> str:
    """Unlike an equation, a formula that is set like this breaks where it is wider than the page or the column."""
    return "\n".join([r"\begin{center}\lineskip=1ex", rf"$\displaystyle {latex} .$", r"\end{center}"])


def theorem_latex(claim: Claim) -> str:
    """A theorem environment, and after it the meaning of each symbol."""
    read = reading(claim)
    parts = [f"% Needs {PREAMBLE}", rf"\begin{{theorem}}[{{{escaped(claim.title)}}}]"]
    # A formula in a sentence has few places to break, so the spaces must be able to stretch.
    parts += [r"\sloppy", _words(read.setting)]
    if read.method:
        parts.append(_list("The method is:", read.method))
    if read.definitions:
        parts.append(_sentence("Let", read.definitions))
    if read.assumptions:
        parts.append(_list("Assume that", read.assumptions))
    if read.requirements:
        parts.append(_sentence("Suppose that", read.requirements))
    parts += [_words(f"Then {read.conclusion.label}".strip()), _displayed(read.conclusion.latex), r"\end{theorem}"]
    symbols = [f"${line.latex}$ is {_words(line.label)}" for line in read.symbols]
    return "\n".join([*parts, "Here " + ";\n".join(symbols) + "."]) + "\n"

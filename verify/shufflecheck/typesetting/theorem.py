"""A claim as a LaTeX theorem."""

from shufflecheck.language.claim import Claim
from shufflecheck.typesetting.reading import Line, reading

PREAMBLE = r"\usepackage{amsmath,amssymb,amsthm} \newtheorem{theorem}{Theorem}"


def escaped(text: str) -> str:
    """Anybody's text, as LaTeX that prints it."""
    from pylatexenc.latexencode import unicode_to_latex

    latex: str = unicode_to_latex(" ".join(text.split()), unknown_char_policy="replace", unknown_char_warning=False)
    return latex


def _items(lines: list[Line]) -> list[str]:
    items = [rf"  \item ${line.latex}$" + (f" ({escaped(line.label)})" if line.label else "") for line in lines]
    return [r"\begin{itemize}", *items, r"\end{itemize}"]


def theorem_latex(claim: Claim) -> str:
    """A theorem environment, and after it the meaning of each symbol."""
    read = reading(claim)
    parts = [f"% Needs {PREAMBLE}", rf"\begin{{theorem}}[{{{escaped(claim.title)}}}]", escaped(read.setting)]
    for words, lines in (
        ("The method is:", read.method),
        ("Assume that", read.assumptions),
        ("Let", read.definitions),
        ("Suppose that", read.requirements),
    ):
        parts += [words, *_items(lines)] if lines else []
    parts += [escaped(f"Then {read.conclusion.label}"), rf"\[ {read.conclusion.latex} . \]", r"\end{theorem}"]
    symbols = [f"${line.latex}$ is {escaped(line.label)}" for line in read.symbols]
    return "\n".join([*parts, "Here " + ";\n".join(symbols) + "."]) + "\n"

"""Claims and expressions for people: in the typed spelling, as blocks of a report, and as LaTeX."""

from shufflecheck.typesetting.formulas import latex_of, name_latex, terms_latex, text_latex
from shufflecheck.typesetting.spelling import spell
from shufflecheck.typesetting.statement import claim_html, statement
from shufflecheck.typesetting.theorem import escaped, theorem_latex

__all__ = [
    "claim_html",
    "escaped",
    "latex_of",
    "name_latex",
    "spell",
    "statement",
    "terms_latex",
    "text_latex",
    "theorem_latex",
]

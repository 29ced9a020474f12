"""An instance as formulas that a person can check by hand, in plain text and in LaTeX."""

import re
from typing import TYPE_CHECKING, TypeAlias

from shufflecheck.kernel.counterexample import Instance
from shufflecheck.language.setting import Setting
from shufflecheck.replayed import setting_lines, shown
from shufflecheck_problems.base import Problem
from shufflecheck_problems.formulas import formulas
from shufflecheck_reports.text import number

if TYPE_CHECKING:
    # It loads numba.
    from shufflecheck.checks.sampled_counterexample import SampledCounterexample

Sample: TypeAlias = "SampledCounterexample"

_MOST_LINES = 30
_MOST_CHARACTERS = 600
_SUBSCRIPTED = r"[A-Za-z]+(?:_\w+|\d+)"
_TOKEN = re.compile(rf"\d+/\d+|\d+(?:\.\d+)?(?:e[-+]?\d+)?|{_SUBSCRIPTED}|[A-Za-z]+|<=|\.\.+|\|_1|\s+|.")
_SIGNS = {
    "*": r"\,",
    "<=": r"\le ",
    "|_1": r"\|_1",
    "|": r"\|",
    ",": r",\allowbreak\ ",
    ":": r"\colon\ ",
    "…": r"\ldots",
}
_FUNCTIONS = ("psi", "phi")


def instance_lines(problem: Problem, setting: Setting) -> list[str]:
    """The components, the start, the order, and the value of every symbol. The file has what is cut short."""
    *components, start = formulas(problem)
    start = re.sub(r"\(([^,()]+)(?:, \1){5,}\)", r"(\1, ..., \1)", start)
    if len(components) > _MOST_LINES:
        components = [*components[: _MOST_LINES - 3], "...", *components[-3:]]
    lines = [
        line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]} ..." for line in (*components, start)
    ]
    return [*lines, *setting_lines(setting)]


def outcome(instance: Instance) -> str:
    comparison, relation = instance.comparison, ">" if instance.refutes else "<="
    return f"{instance.claim.text.quantity} = {shown(comparison.value)} {relation} {shown(comparison.bound)} = bound"


def _is_word(token: str, symbols: frozenset[str]) -> bool:
    return re.fullmatch("[A-Za-z]{2,}", token) is not None and token not in (*symbols, *_FUNCTIONS)


def _token_latex(token: str, symbols: frozenset[str]) -> str:
    from shufflecheck.typesetting import escaped, name_latex

    if token.isspace():
        return r"\qquad " if len(token) > 1 else " "
    if token.startswith(".."):
        return r",\ldots," if token == ".." else r"\ldots "
    if token[0].isdigit():
        fraction = re.sub(r"(\d+)/(\d+)", r"\\tfrac{\1}{\2}", token)
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", fraction)
    if _is_word(token, symbols):
        return rf"\text{{{token}}}"
    if token[0].isascii() and token[0].isalpha():
        return f"{name_latex(token)} "
    return _SIGNS.get(token) or (token if token in "+-=<>()^/." else rf"\text{{{escaped(token)}}}")


def _line_latex(line: str, symbols: frozenset[str]) -> str:
    if line.startswith(("order:", "steps: as", "steps: the")):
        from shufflecheck.typesetting import escaped

        return escaped(line.replace(" | ", "; then "))
    tokens = _TOKEN.findall(line)
    parts = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        beside_a_word = _is_word(before, symbols) or _is_word(after, symbols)
        if token == " " and beside_a_word and before not in _SIGNS:
            parts.append(r"\ ")
        elif token == "-" and parts[-1:] == [r"\ "]:
            parts.append("{-}")
        else:
            parts.append(_token_latex(token, symbols))
    return "$" + "".join(parts) + "$"


def _outcome_latex(found: "Instance | Sample") -> str:
    if isinstance(found, Instance):
        figures = shown(found.comparison.value), shown(found.comparison.bound)
        how = "Both were enclosed in interval arithmetic."
    else:
        figures = number(found.value), number(found.bound)
        level = _line_latex(f"{found.level:.2g}", frozenset())
        how = f"These are the means of {found.runs:,} runs. A confidence bound at the level {level} separates them."
    value, bound = (_line_latex(figure, frozenset()) for figure in figures)
    return f"The left side is {value}, and the right side is {bound}. {how}"


def counterexample_latex(found: "Instance | Sample") -> str:
    """The claim as a theorem, and then the counterexample."""
    from shufflecheck.typesetting import theorem_latex

    symbols = frozenset(found.claim.parameters)
    lines = [_line_latex(line, symbols) for line in instance_lines(found.problem, found.setting)]
    return "\n".join(
        [
            theorem_latex(found.claim),
            r"\paragraph{A counterexample.} This instance meets every assumption and requirement.",
            r"\begin{flushleft}",
            " \\\\\n".join(lines),
            r"\end{flushleft}",
            _outcome_latex(found) + "\n",
        ]
    )

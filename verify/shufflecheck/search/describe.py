"""An instance as formulas that a person can check by hand, in plain text and in LaTeX."""

import re

from shufflecheck.kernel.counterexample import Instance
from shufflecheck.replayed import setting_lines, shown
from shufflecheck_problems.formulas import formulas

_MOST_LINES = 30
_MOST_CHARACTERS = 600
_SUBSCRIPTED = r"[A-Za-z]+(?:_\w+|\d+)"
_TOKEN = re.compile(rf"\d+/\d+|\d+\.?\d*(?:e[-+]?\d+)?|{_SUBSCRIPTED}|[A-Za-z]+|<=|\.\.+|\|_1|\s+|.")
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


def instance_lines(instance: Instance) -> list[str]:
    """The components, the start, the order, and the value of every symbol. The file has what is cut short."""
    *components, start = formulas(instance.problem)
    if len(components) > _MOST_LINES:
        components = [*components[: _MOST_LINES - 3], "...", *components[-3:]]
    lines = [
        line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]} ..." for line in (*components, start)
    ]
    return [*lines, *setting_lines(instance.setting)]


def outcome(instance: Instance) -> str:
    comparison, relation = instance.comparison, ">" if instance.refutes else "<="
    return f"{instance.claim.text.quantity} = {shown(comparison.value)} {relation} {shown(comparison.bound)} = bound"


def _token_latex(token: str, symbols: frozenset[str]) -> str:
    from shufflecheck.typesetting import escaped, name_latex

    if token.isspace():
        return r"\qquad " if len(token) > 1 else " "
    if token.startswith(".."):
        return r",\ldots," if token == ".." else r"\ldots "
    if token[0].isdigit():
        fraction = re.sub(r"(\d+)/(\d+)", r"\\tfrac{\1}{\2}", token)
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", fraction)
    if token[0].isascii() and token[0].isalpha():
        if len(token) == 1 or token in symbols or token in _FUNCTIONS or re.fullmatch(_SUBSCRIPTED, token):
            return f"{name_latex(token)} "
        return rf"\text{{ {token} }}"
    return _SIGNS.get(token) or (token if token in "+-=<>()^/." else rf"\text{{{escaped(token)}}}")


def _line_latex(line: str, symbols: frozenset[str]) -> str:
    if line.startswith(("order:", "steps: as", "steps: the")):
        from shufflecheck.typesetting import escaped

        return escaped(line.replace(" | ", "; then "))
    latex = "".join(_token_latex(token, symbols) for token in _TOKEN.findall(line))
    return "$" + latex.replace(r" } \text{", "") + "$"


def instance_latex(instance: Instance) -> str:
    """The claim as a theorem, and then the counterexample."""
    from shufflecheck.typesetting import theorem_latex

    symbols, comparison = frozenset(instance.claim.parameters), instance.comparison
    lines = [_line_latex(line, symbols) for line in instance_lines(instance)]
    value, bound = (_line_latex(shown(figure), symbols) for figure in (comparison.value, comparison.bound))
    return "\n".join(
        [
            theorem_latex(instance.claim),
            r"\paragraph{A counterexample.} This instance meets every assumption and requirement.",
            r"\begin{flushleft}",
            " \\\\\n".join(lines),
            r"\end{flushleft}",
            f"The left side is {value}, and the right side is {bound}.\n",
        ]
    )

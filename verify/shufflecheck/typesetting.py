"""A claim, typeset."""

from typing import Any

import sympy
from sympy.core.parameters import distribute
from sympy.printing.latex import LatexPrinter

from shufflecheck.language.reader import Reader
from shufflecheck.language.vocabulary import Part
from shufflecheck.library import Claim
from shufflecheck.methods.formulas import formulas_if_any, gradient_names
from shufflecheck.symbolic import ETA, PROFILES, as_written, to_sympy
from shufflecheck_reports import render_blocks
from shufflecheck_reports.schema import Block, Math, Text

_NAMES = {"sigma_star": r"\sigma_\star", "mu_pl": r"\mu_{PL}", "lam": r"\lambda", "lr": r"\frac{\eta_t}{n}"}
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "==": "=", "<": "<", ">": ">"}
_MINIMISATION = {
    "smooth": r"\|\nabla f_i(w) - \nabla f_i(w')\| \le L \|w - w'\|",
    "bounded-below": r"F(w_0) - F^* \le \Delta, \quad \|\nabla F(w_0)\| \le g_0",
    "variance": r"\frac{1}{n} \sum_i \|\nabla f_i - \nabla F\|^2 \le \Theta \|\nabla F\|^2 + \sigma^2",
    "bounded-gradient": r"\|\nabla f_i\| \le G",
    "pl": r"\|\nabla F\|^2 \ge 2 \mu_{PL} (F - F^*)",
    "convex": r"\|w_0 - w^*\| \le R, \quad \frac{1}{n} \sum_i \|\nabla f_i(w^*)\|^2 \le \sigma_\star^2",
}
_MINIMISATION["strongly-convex"] = r"\nabla^2 f_i \succeq \mu, \quad " + _MINIMISATION["convex"]
_GAME = {
    "smooth": r"\|\nabla f_i(z) - \nabla f_i(z')\| \le L \|z - z'\|",
    "bounded-below": r"V(z_0) \le V_0, \quad V = 4(\Phi - \Phi^*) + (\Phi - f)",
    "variance": r"\frac{1}{n} \sum_i \|\nabla_j f_i - \nabla_j f\|^2 \le \Theta \|\nabla_j f\|^2 + \tau^2",
    "dual-pl": r"\|\nabla_2 f\|^2 \ge 2 \mu_2 (\Phi - f)",
    "primal-pl": r"\|\nabla \Phi\|^2 \ge 2 \mu_1 (\Phi - \Phi^*)",
}
_STEPS = {"constant": "a constant step η", "nonincreasing": "nonincreasing steps", "any": "any steps"}


class _Printer(LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        name = symbol.name.rstrip("_")
        return _NAMES.get(name) or str(super()._print_Symbol(sympy.Symbol(name), style))

    def _print_Function(self, function: Any, exp: str | None = None) -> str:
        if function.func != ETA:
            return str(super()._print_Function(function, exp))
        return rf"\eta_{{{self._print(function.args[0])}}}" + ("" if exp is None else f"^{{{exp}}}")


def latex(expression: sympy.Expr) -> str:
    return str(_Printer().doprint(expression))


def _quantity(claim: Claim) -> str:
    F, w = (r"\Phi", "x") if claim.game else ("F", "w")
    weights = (
        r"\frac{1}{T} \sum_{t=1}^T" if claim.schedule == "constant" else r"\sum_{t=1}^T \frac{\eta_t}{\sum_s \eta_s}"
    )
    E = "" if claim.order.name in ("ig", "fixed", "any") else r"\mathbb{E}"
    return {
        "mean-grad-sq": rf"{weights} {E} \|\nabla {F}({w}_{{t-1}})\|^2",
        "last-grad-sq": rf"{E} \|\nabla {F}({w}_T)\|^2",
        "last-gap": rf"{E} {F}({w}_T) - {F}^*",
        "last-dist-sq": rf"{E} \|w_T - w^*\|^2",
        "last-potential": rf"{E} V(z_T)",
    }[claim.text.quantity]


def _update(claim: Claim) -> list[Block]:
    if (method := formulas_if_any(claim.method)) is None:
        return []
    names = {sympy.Symbol("share"): 1 / sympy.Symbol("n")}
    for query, point in enumerate(method.queries):
        where = ", ".join(map(latex, point))
        for block, name in enumerate(gradient_names(query, method.game), 1):
            names[sympy.Symbol(name)] = sympy.Symbol(rf"{{\nabla{f'_{block}' if method.game else ''} f_i({where})}}")
    blocks: list[Block] = []
    for label, new in (("step", method.step), ("epoch's end", method.end_epoch)):
        changes = [
            rf"{latex(sympy.Symbol(name))} \leftarrow {latex(value.xreplace(names))}"
            for (name, _), value in zip(method.slots, new, strict=True)
            if value != sympy.Symbol(name)
        ]
        blocks += [Math(label=label, latex=r", \quad ".join(changes))] if changes else []
    return blocks


@distribute(False)  # type: ignore[untyped-decorator]
def statement(claim: Claim) -> list[Block]:
    """With brackets kept as the author wrote them."""
    reader, text = Reader(claim.vocabulary, Part.REQUIRE, expand=False), claim.text
    steps = _STEPS.get(claim.schedule, f"the {claim.schedule} schedule")
    blocks: list[Block] = [Text(text=f"For {claim.method.name} with {claim.order.meaning} and {steps}:")]
    blocks.append(Math(label="claim", latex=rf"{_quantity(claim)} \le {latex(as_written(claim, text.bound))}"))
    definitions = [f"{latex(sympy.Symbol(k))} = {latex(as_written(claim, v))}" for k, v in text.let.items()]
    if claim.schedule not in _STEPS:
        definitions.append(rf"\eta_t = {latex(sympy.Symbol('gamma') * PROFILES[claim.schedule])}")
    conditions = [
        f"{latex(to_sympy(left))} {_RELATIONS[relation]} {latex(to_sympy(right))}"
        for line in text.require
        for left, relation, right in reader.comparisons(line)
    ]
    for label, lines in (("if", conditions), ("where", definitions)):
        blocks += [Math(label=" " if index else label, latex=line) for index, line in enumerate(lines)]
    blocks += [Math(label=name, latex=(_GAME if claim.game else _MINIMISATION)[name]) for name in claim.assume]
    return blocks + _update(claim)


def claim_html(claim: Claim) -> str:
    return render_blocks(statement(claim))

"""Small changes to a theorem. Refuting one shows that what it changes is needed."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from shufflecheck.language.claim import Claim
from shufflecheck.language.orders import ORDER_KINDS
from shufflecheck.language.parameters import Direction
from shufflecheck.language.pasted_tokens import GREEK
from shufflecheck.language.syntax import Source, parse
from shufflecheck_problems.errors import InputError

_OTHER_ORDERS = {
    "ig": ("rr", "iid"),
    "rr": ("any", "so", "iid"),
    "so": ("fixed", "iid"),
    "fixed": ("any", "iid"),
    "iid": ("any",),
}
_OF_THE_MEAN = {"convex": "mean-convex", "strongly-convex": "mean-strongly-convex"}
_LETTERS = {name: letter for letter, name in reversed(GREEK.items())} | {"lam": "λ", "sqrt": "√", "Sum": "Σ"}
_SIGNS = {"**": "^", "*": "·", "<=": "≤", ">=": "≥", "==": "=", "-": "−", "_star": "*"}
_SUBSCRIPTS, _SUPERSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"), str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_Change = tuple[str, dict[str, object]]


@dataclass(frozen=True)
class Mutant:
    change: str
    claim: Claim


def readable(typed: str) -> str:
    """An expression in the typed spelling, with the letters and signs of mathematics."""

    def name(match: re.Match[str]) -> str:
        return _LETTERS.get(match[1], match[1]) + match[2].translate(_SUBSCRIPTS)

    text = re.sub(r"\*\*(\d+)(?![.\d])", lambda match: match[1].translate(_SUPERSCRIPTS), typed)
    text = re.sub(r"(?<![A-Za-z\d.])([A-Za-z]+)(\d*)", name, text)
    return re.sub("|".join(map(re.escape, _SIGNS)), lambda match: _SIGNS[match[0]], text)


def _parsed(claim: Claim, text: str) -> tuple[Source, ast.expr]:
    source = parse(text, claim.vocabulary.known)
    assert isinstance(source.tree, ast.Expr)
    return source, source.tree.value


def _terms(source: Source, node: ast.expr) -> list[tuple[str, str]]:
    """Those of a sum as it is written, each with its sign."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return [*_terms(source, node.left), ("+" if isinstance(node.op, ast.Add) else "-", source.piece(node.right))]
    return [("+", source.piece(node))]


def _joined(terms: list[tuple[str, str]]) -> str:
    return " ".join(f"{sign} ({term})" for sign, term in terms).removeprefix("+ ")


def _of_the_bound(claim: Claim) -> Iterator[_Change]:
    terms = _terms(*_parsed(claim, claim.text.bound))
    step = "lr(1)" if claim.clock == "steps" else "eta(1)"
    step += "*L" if "L" in claim.parameters else ""
    for index, (sign, term) in enumerate(terms):
        rest, shown = [*terms[:index], *terms[index + 1 :]], readable(term)
        if sign == "-":
            yield f"subtract twice {shown}", {"bound": _joined([*rest, (sign, f"2*({term})")])}
            continue
        if rest:
            yield f"drop {shown}", {"bound": _joined(rest)}
        for words, factor in (
            ("divide by 100", "/100"),
            ("divide by n", "/n"),
            ("one more power of the step in", f"*{step}"),
        ):
            separator = ":" if words.startswith("divide") else ""
            yield f"{words}{separator} {shown}", {"bound": _joined([*rest, (sign, f"({term}){factor}")])}


def _of_the_requirements(claim: Claim) -> Iterator[_Change]:
    lines = claim.text.require
    for index, line in enumerate(lines):
        others = [*lines[:index], *lines[index + 1 :]]
        source, comparison = _parsed(claim, line)
        yield f"drop the requirement {readable(source.typed)}", {"require": others}
        if not isinstance(comparison, ast.Compare) or len(comparison.ops) > 1:
            continue
        relation = {ast.LtE: "<=", ast.Lt: "<", ast.GtE: ">=", ast.Gt: ">"}.get(type(comparison.ops[0]))
        if relation is not None:
            left, right = source.piece(comparison.left), source.piece(comparison.comparators[0])
            relaxed = f"{left} {relation} " + (f"20*({right})" if "<" in relation else f"({right})/20")
            yield f"relax to {readable(relaxed)}", {"require": [*others, relaxed]}


def _without_theta(claim: Claim) -> dict[str, object]:
    def changed(text: str) -> str:
        return re.sub(r"\bTheta\b", "0", _parsed(claim, text)[0].typed)

    text = claim.text
    let = {key: changed(value) if isinstance(value, str) else value for key, value in text.let.items()}
    return {"require": [changed(line) for line in text.require], "let": let, "bound": changed(text.bound)}


def _of_the_assumptions(claim: Claim) -> Iterator[_Change]:
    """A constant that loses its assumption takes its most hopeful value."""
    text = claim.text
    if "Theta" in claim.names and "Theta" in claim.constants:
        yield "ignore Θ", _without_theta(claim)
    for assumption in claim.assumptions:
        name, rest = assumption.name, [line for line in text.assume if line != assumption.name]
        if name in ("smooth", "bounded-below", "regulariser"):
            continue
        kept = {constant for other in claim.assumptions if other is not assumption for constant in other.constants}
        lost = {
            constant: "L" if claim.parameters[constant].direction is Direction.LOWER else "0"
            for constant in assumption.constants
            if constant not in kept
        }
        values = ", ".join(readable(f"{constant} = {value}") for constant, value in lost.items())
        yield f"do not assume {name}" + f" ({values})" * bool(lost), {"assume": rest, "let": text.let | lost}
        if name in _OF_THE_MEAN and _OF_THE_MEAN[name] not in rest:
            yield f"only the mean is {name}", {"assume": [*rest, _OF_THE_MEAN[name]]}
    for line in text.assume:
        if line not in claim.assume:
            shown = readable(_parsed(claim, line)[0].typed)
            yield f"do not assume {shown}", {"assume": [other for other in text.assume if other != line]}


def _of_the_run(claim: Claim) -> Iterator[_Change]:
    for order in _OTHER_ORDERS.get(claim.order.name, ("iid",)):
        yield f"order: {ORDER_KINDS[order].meaning}", {"order": order}
    if claim.schedule == "nonincreasing":
        yield "steps may increase", {"schedule": "any"}
    if claim.named_quantity == "mean-grad-sq":
        yield "the last iterate for the mean", {"quantity": "last-grad-sq"}


def mutants(claim: Claim) -> list[Mutant]:
    found: list[Mutant] = []
    for changes in (_of_the_bound, _of_the_requirements, _of_the_assumptions, _of_the_run):
        for words, keys in changes(claim):
            # A change can leave a formula with no meaning, such as a division by 0.
            with suppress(InputError):
                name, title = f"{claim.name}-mutant-{len(found) + 1}", f"{claim.name}, changed: {words}"
                found.append(Mutant(words, claim.edited(name, title=title, source="", about="", **keys)))
    return found

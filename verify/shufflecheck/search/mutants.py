"""Small changes to a theorem. Refuting one shows that what it changes is needed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sympy

from shufflecheck.first_language import target_of
from shufflecheck.language.orders import ORDER_KINDS
from shufflecheck.library import Claim
from shufflecheck.symbolic import as_written
from shufflecheck_problems.assumptions import LOWER_BOUNDS, assumptions
from shufflecheck_problems.errors import InputError

_OTHER_ORDERS = {"rr": ("any", "so", "iid"), "so": ("fixed", "iid"), "fixed": ("any", "iid"), "iid": ("any",)}
_Change = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Mutant:
    change: str
    claim: Claim


def _of_the_bound(claim: Claim) -> Iterator[_Change]:
    terms = as_written(claim, claim.text.bound).as_ordered_terms()
    step = "eta(1)*L" if "L" in claim.constants else "eta(1)"
    for index, term in enumerate(terms):
        rest = sympy.Add(*terms[:index], *terms[index + 1 :])
        if len(terms) > 1:
            yield f"drop {term}", {"bound": str(rest)}
        for words, factor in (
            ("divide by 100", "/100"),
            ("divide by n", "/n"),
            ("one more power of the step in", f"*{step}"),
        ):
            yield f"{words}{':' * words.startswith('divide')} {term}", {"bound": f"{rest} + ({term}){factor}"}


def _of_the_requirements(claim: Claim) -> Iterator[_Change]:
    lines = claim.text.require
    for index, line in enumerate(lines):
        others = [*lines[:index], *lines[index + 1 :]]
        yield f"drop the requirement {line}", {"require": others}
        if len(sides := re.split(r"(<=?|>=?)", line)) == 3:
            left, relation, right = sides
            relaxed = f"{left}{relation} ({right.strip()}){'*' if '<' in relation else '/'}20"
            yield f"relax to {relaxed}", {"require": [*others, relaxed]}


def _of_the_assumptions(claim: Claim) -> Iterator[_Change]:
    """A constant that loses its assumption takes its most hopeful value."""
    text = claim.text
    if "Theta" in claim.names:
        require, let = (
            [re.sub(r"\bTheta\b", "0", line) for line in lines] for lines in (text.require, text.let.values())
        )
        bound = re.sub(r"\bTheta\b", "0", text.bound)
        yield ("ignore Theta", {"require": require, "let": dict(zip(text.let, let, strict=True)), "bound": bound})
    for name in claim.assume:
        if name not in ("smooth", "bounded-below"):
            lost = {c: "L" if c in LOWER_BOUNDS else "0" for c in assumptions(claim.game)[name]}
            described = ", ".join(f"{constant} = {value}" for constant, value in lost.items())
            yield (
                f"do not assume {name} ({described})",
                {"assume": [a for a in claim.assume if a != name], "let": text.let | lost},
            )


def _of_the_run(claim: Claim) -> Iterator[_Change]:
    for order in _OTHER_ORDERS.get(claim.order.name, ("rr", "iid") if claim.order.name == "ig" else ("iid",)):
        yield f"order: {ORDER_KINDS[order].meaning}", {"order": order}
    if claim.schedule == "nonincreasing":
        yield "steps may increase", {"schedule": "any"}
    if target_of(claim).mean:
        yield "the last iterate for the mean", {"quantity": "last-grad-sq"}


def mutants(claim: Claim) -> list[Mutant]:
    found: list[Mutant] = []
    for changes in (_of_the_bound, _of_the_requirements, _of_the_assumptions, _of_the_run):
        for words, keys in changes(claim):
            # A change can leave a formula with no meaning, such as a division by 0.
            with suppress(InputError):
                name = f"{claim.name}-mutant-{len(found) + 1}"
                found.append(
                    Mutant(words, claim.edited(name, title=f"{claim.name}, changed: {words}", source="", **keys))
                )
    return found

"""Errors that are put into an expression on purpose, to see how much of its value in float64 may be rounding.

Moving the start of a run does not show that. An identity such as Σ (w_t − w_{t−1}) − w_T + w_0 leaves the same few
last bits along any run. So every use of an oracle gets an error of its own, and so does every number that is added to
something of the run. Two errors may cancel by chance, which is why each expression is evaluated several times."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shufflecheck.engines.measures import Oracle
from shufflecheck.language.arithmetic import Float
from shufflecheck.language.expr import Call, Expr, Name, Past, apply, nodes, with_children
from shufflecheck.language.formula import Formula
from shufflecheck.language.words import is_static
from shufflecheck_problems.base import Problem

EVALUATIONS = 3
_GRADIENTS = frozenset({"grad_F", "grad_f", "grad_x", "grad_y", "grad_f_x", "grad_f_y", "grad_Phi"})


@dataclass(frozen=True)
class Disturbance:
    problem: Problem
    """The runs begin at its start."""
    share: float
    """The relative error of every number."""
    of_states: float
    """The absolute error of a recorded state."""
    of_gradients: float
    """That of a gradient, which rounds even where it does not depend on the point."""

    def with_factors(self, formulas: tuple[Formula, ...]) -> tuple[list[Formula], dict[str, Float]]:
        """The formulas, `EVALUATIONS` times over, with a factor near 1 on each number that is added to something of the
        run. Also the value of each factor."""
        random, factors = np.random.default_rng(0), dict[str, Float]()

        def blurred(term: Expr) -> Expr:
            if not is_static(term):
                return rewritten(term)
            name = f"factor {len(factors)}"
            factors[name] = np.float64(1 + self.share * random.uniform(-1, 1))
            return apply("*", term, Name(name))

        def rewritten(expr: Expr) -> Expr:
            is_sum = isinstance(expr, Call) and expr.word in ("+", "-")
            if is_sum and any(isinstance(node, Past) for node in nodes(expr)):
                return with_children(expr, blurred)
            return with_children(expr, rewritten)

        return [Formula(rewritten(formula.expr)) for formula in formulas * EVALUATIONS], factors

    def oracles(self, exact: Mapping[str, Oracle], random: np.random.Generator) -> dict[str, Oracle]:
        """The same oracles, with a fresh error in each answer."""

        def blurred(word: str, oracle: Oracle) -> Oracle:
            least = self.of_gradients if word in _GRADIENTS else 0.0

            def answer(*arguments: object) -> Float:
                value = oracle(*arguments)
                return value + (self.share * np.abs(value) + least) * random.uniform(-1, 1, np.shape(value))

            return answer

        return {word: blurred(word, oracle) for word, oracle in exact.items()}

"""Where ψ is infinite, an assumption with ψ on both sides holds as ∞ ≤ ∞. No prover may cancel ψ in it.

The indicator of a box meets 2ψ(w) ≤ ψ(w) + 0 at every point, and ψ(w) ≤ 0 only inside the box."""

import pytest

from shufflecheck.kernel.gram.linear import basis_vector
from shufflecheck.kernel.unrolled.assumptions import assumed_conditions
from shufflecheck.kernel.whole.problem import Problem, _modulus_of_regulariser
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.library import make_claim
from shufflecheck.proofs.statement import make_question

ASSUMPTIONS = [
    ("2*psi(w) <= psi(w) + c", False),
    ("2*psi(w(0)) <= psi(w(0)) + c", False),
    ("psi(w) <= c", True),
    ("c <= psi(w(0))", True),
]


def claim(assumption):
    keys = {"method": "sgd", "order": "ig", "quantity": "psi(w(0))", "bound": "c", "parameters": ["c"]}
    return make_claim(keys | {"assume": ["smooth", "regulariser", assumption]})


@pytest.mark.parametrize(("assumption", "used"), ASSUMPTIONS)
def test_a_proof_at_given_parameters_uses_only_an_assumption_with_psi_on_one_side(assumption, used):
    statement = make_question(claim(assumption), 1, 1, {}).statement
    assert any(condition.name == "assumption 1" for condition in assumed_conditions(statement)) == used


@pytest.mark.parametrize(("assumption", "used"), ASSUMPTIONS)
def test_so_does_a_proof_for_all_parameters(assumption, used):
    problem, start = Problem(Symbolic(claim(assumption))), basis_vector("w")
    problem.at(start)
    problem.psi(start)
    assert any(fact.name.startswith("assumption") for fact in problem.facts({"w": start})) == used


@pytest.mark.parametrize(("extra", "modulus"), [("0", 8), ("psi(2*w)", 0)])
def test_psi_is_not_strongly_convex_by_an_inequality_that_may_be_infinite_at_a_fourth_point(extra, modulus):
    midpoints = f"psi((w + v)/2) + {extra} <= (psi(w) + psi(v))/2 - norm(w - v)**2 + {extra}"
    assert _modulus_of_regulariser(Symbolic(claim(midpoints))) == modulus

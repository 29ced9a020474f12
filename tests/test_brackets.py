"""Brackets that the solver's own worst case leaves open, and the counterexamples that `falsify` has from the prover."""

import json
from fractions import Fraction

import pytest

from shufflecheck.kernel.counterexample import confirm
from shufflecheck.library import load_claim
from shufflecheck.proofs.bracket import worst_case
from shufflecheck.proofs.certificate import replay_proof
from shufflecheck.proofs.floor import best_of
from shufflecheck.proofs.layouts import layouts
from shufflecheck.proofs.narrowing import fitted_quadratics, of_one_epoch, pressed_on_a_line
from shufflecheck.proofs.prove import prove
from shufflecheck.proofs.statement import make_question
from shufflecheck.proofs.trials import ceiling_under, repeatable
from shufflecheck_problems.envelope import Envelope


def first_ceiling(claim, n, epochs, **settings):
    statement = make_question(load_claim(claim), n, epochs, settings).statement
    return ceiling_under(statement, next(layouts(statement)))


def share_reached(problems, ceiling):
    with repeatable():
        share = best_of(problems, ceiling.statement, float("inf")).ratio / float(ceiling.value)
    assert share <= 1
    return share


@pytest.mark.parametrize("settings", [{}, {"G": 1}, {"L": 1000}])
def test_a_worst_case_that_turns_in_the_plane_is_nearly_reached_on_a_line(settings):
    ceiling = first_ceiling("smg-3", 2, 8, **settings)
    assert share_reached(pressed_on_a_line(ceiling), ceiling) > 0.98


@pytest.mark.parametrize(
    ("claim", "n", "epochs", "dimension", "share"),
    [("sgda-2", 1, 3, 1, 0.999), ("sgda-strongly-monotone", 2, 3, 1, 0.99), ("sgd-strongly-convex", 3, 2, 2, 0.92)],
)
def test_quadratics_are_fitted_to_a_worst_case(claim, n, epochs, dimension, share):
    ceiling = first_ceiling(claim, n, epochs)
    assert share_reached(fitted_quadratics(ceiling, dimension), ceiling) > share


def test_the_worst_single_epoch_is_nearly_the_worst_run_of_a_random_order():
    """No quadratics that were tried exceed 0.375 here, which is 83% of this ceiling."""
    ceiling = first_ceiling("rr-strongly-convex", 3, 2)
    assert share_reached(of_one_epoch(ceiling.statement), ceiling) > 0.91


@pytest.mark.parametrize(("n", "epochs"), [(2, 3), (3, 2)])
def test_components_that_share_a_minimiser_do_so_exactly(n, epochs):
    result = prove("cyclic-interpolation", n=n, epochs=epochs, rounds=0)
    assert result.lower > 0.99 * result.upper


def test_further_points_lower_a_ceiling_and_its_certificate_replays():
    without = prove("sgd-nonconvex", n=3, epochs=2, rounds=0)
    result = prove("sgd-nonconvex", n=3, epochs=2)
    assert without.upper > 0.54 and 0.3999 < result.lower <= result.upper < 0.4001
    certificate = json.loads(result.evidence)
    assert certificate["layout"]["descents"] == 1
    assert replay_proof(certificate).upper == result.upper


def test_a_counterexample_from_the_prover_is_small_and_round():
    """One function of one variable attains this bound, and three half-planes exceed it."""
    claim = load_claim("cyclic-interpolation").edited(bound="L*R**2/(4*n*T + 2)")
    problem, setting = worst_case(make_question(claim, 3, 1, {}).statement.setting)
    assert confirm(problem, setting).refutes
    assert isinstance(problem, Envelope) and problem.d == 2
    assert all(len(maximum.levels) <= 3 for maximum in problem.maxima)
    tables = [problem.start, problem.tilts, *(table for m in problem.maxima for table in (m.slopes, m.levels))]
    assert all((100 * Fraction(entry)).denominator == 1 for table in tables for entry in table.flat)


def test_a_long_run_through_negative_curvature_keeps_to_its_plan():
    """The function that is interpolated without steadying reaches about 71% here."""
    ceiling = first_ceiling("smg-3", 2, 64, beta=0)
    assert share_reached(pressed_on_a_line(ceiling), ceiling) > 0.93

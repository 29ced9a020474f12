"""Polynomials in the free constants, and which monomial is the larger at every T."""

from fractions import Fraction
from math import prod

import pytest
from flint import arb, fmpq
from written import HALF, R2, C, R, T, constant_to, horizon_to, read, stated, to_the_horizon

from shufflecheck.kernel.unrolled.monomials import (
    NO_FACTOR,
    Kind,
    Monomial,
    Polynomial,
    atom,
    collected,
    constant,
    dominance,
    single,
    spelled,
)
from shufflecheck.language.expr import Local, Shape
from shufflecheck_problems.errors import Unsupported

READING = Monomial(reading=read("G(1)"))
RANDOM_SLACK = atom(Kind.RANDOM_SLACK, read("Max(G(0), G(1))"))
ABOVE_ONE = atom(Kind.AT_LEAST_ONE, read("exp(T)"))


def test_exponents_add_and_bases_multiply():
    assert R * R == R2
    assert R * constant_to("R", -1) == NO_FACTOR
    assert to_the_horizon(2) * to_the_horizon(3) == to_the_horizon(6)
    assert (R * to_the_horizon(2)).raised(Fraction(-2)) == constant_to("R", -2) * to_the_horizon("1/4")
    assert constant_to("R", 6).raised(Fraction(1, 3)) == R2
    assert R.raised(Fraction(0)) == NO_FACTOR


def test_a_reading_keeps_its_factor():
    for product in (R * READING, READING * R):
        assert (product.factor, product.reading, product.random) == (R, READING.reading, True)
    assert (R * RANDOM_SLACK).random
    assert not (R * atom(Kind.SLACK, read("Max(R, c)"))).random


@pytest.mark.parametrize("other", [READING, RANDOM_SLACK])
def test_the_expectation_of_a_product_is_not_the_product_of_expectations(other):
    with pytest.raises(Unsupported, match="a product of two things"):
        READING * other


def test_a_difference_of_squares():
    r, c = single(R) * constant(fmpq(3)), single(C) * constant(HALF)
    assert ((r + c) * (r - c)).terms == {R2: 9, C * C: fmpq(-1, 4)}
    assert constant(fmpq(0)).terms == {}


def test_the_number_of_terms_of_a_product_is_limited(monkeypatch):
    monkeypatch.setattr("shufflecheck.kernel.unrolled.monomials.MAX_TERMS", 6)
    two = single(R) + single(C)
    assert len((two * (two * two)).terms) == 4
    with pytest.raises(Unsupported, match="more than 6 terms"):
        two * (two * two + single(T))


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({R: HALF, RANDOM_SLACK: arb(1, 0.5), C: fmpq(0)}, True),
        ({R: HALF, C: -HALF}, False),
        ({R: HALF, READING: HALF}, False),
        ({R: arb(0, 1e-30)}, False),
    ],
)
def test_a_polynomial_is_nonnegative_if_each_term_is(terms, expected):
    assert Polynomial(terms).nonnegative is expected


def test_a_ball_around_0_is_kept():
    assert collected([(R, arb(1, 1e-30)), (R, fmpq(-1))]).terms.keys() == {R}


@pytest.mark.parametrize(
    ("large", "small", "factor"),
    [
        (T, NO_FACTOR, 1),
        (R2, R2 * horizon_to(-1), 1),
        (horizon_to("1/2"), NO_FACTOR, 1),
        (horizon_to(-1, plus=3), horizon_to(-1), fmpq(1, 4)),
        (horizon_to(-2, plus=3), horizon_to(-2), fmpq(1, 16)),
        (horizon_to(-1), horizon_to(-1, plus=3), 1),
        (to_the_horizon("1/2"), to_the_horizon("1/3"), fmpq(3, 2)),
        (to_the_horizon(3) * horizon_to(-1, plus=1), horizon_to(-1), fmpq(3, 2)),
    ],
)
def test_dominance_holds_at_every_horizon(large, small, factor):
    def value(monomial, at):
        horizons = [(at + one.expr.value) ** power for one, power in monomial.powers if one.kind is Kind.HORIZON]
        return prod(horizons) * monomial.base**at

    assert dominance(large, small) == factor
    assert all(value(large, at) >= Fraction(str(factor)) * value(small, at) for at in range(1, 30))


@pytest.mark.parametrize(
    ("large", "small"),
    [
        (NO_FACTOR, T),
        (NO_FACTOR, horizon_to("1/100")),
        (to_the_horizon("99/100") * T, NO_FACTOR),
        (R2, R),
        (R * T, NO_FACTOR),
        (NO_FACTOR, ABOVE_ONE),
        (atom(Kind.CONSTANT, read("2")), NO_FACTOR),
        (READING * T, NO_FACTOR),
        (T, READING),
    ],
)
def test_no_multiple_is_dominated(large, small):
    assert dominance(large, small) is None


@pytest.mark.parametrize("exponent", [Fraction(1), Fraction(1, 2)])
def test_what_is_at_least_1_dominates_1(exponent):
    assert dominance(ABOVE_ONE.raised(exponent), NO_FACTOR) == 1


@pytest.mark.parametrize(
    ("monomial", "name"),
    [
        (NO_FACTOR, "1"),
        (R2 * horizon_to(-1, plus=3) * to_the_horizon("1/2"), "(T + 3)^-1·R^2·(1/2)^T"),
        (atom(Kind.SLACK, read("Max(R, 1)")), "slack[Max(R, 1)]^1"),
        (C * Monomial(reading=read("Sum(F(w(s)), (s, 1, T))")), "c^1·Sum over s(F(w(s)), 1, T)"),
    ],
)
def test_the_names_that_stored_proofs_know_their_facts_by(monomial, name):
    assert str(monomial) == name


def test_a_term_of_a_list_and_a_buffer_are_spelled_by_their_names():
    assert spelled(read("h[2]", stated(let={"h": ["5", "7"]}))) == "h(2)"
    assert spelled(Local("m", Shape.PRIMAL)) == "m"

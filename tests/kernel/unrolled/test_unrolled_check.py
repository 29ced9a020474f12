"""Small identities whose multipliers are known by hand pass, and nothing else does."""

from dataclasses import replace

import pytest
from flint import fmpq
from small_windows import read, statement, window

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import UNIT, scalar
from shufflecheck.kernel.unrolled.check import ACROSS, Block, Identity, Spread, check_identity, implies_claim
from shufflecheck.kernel.unrolled.monomials import HORIZON, LEAST_VALUE, NO_FACTOR, Polynomial, constant, single
from shufflecheck_problems.errors import InvalidEvidence


def multipliers(groups):
    return {group: {name: fmpq(value) for name, value in own.items()} for group, own in groups.items()}


@pytest.fixture
def identity():
    """Two blocks of one window, of which `first` has the weight T. With g = ‖∇F(w)‖² it has the facts

    2 − g ≥ 0 and g − 2 = 0 in each block, and across them g₁ − g₂ ≥ 0 and g₂ − g₁ = 0. The claim is g₂ ≤ 4T."""
    found = window(statement(), 0)
    g, two = read(found, "norm(grad_F(w(0)))**2"), scalar(UNIT) * 2
    first, second = Block("first", found, single(HORIZON)), Block("second", found, single(NO_FACTOR))
    return Identity(
        blocks=[first, second],
        bound=Spread(constants=Polynomial({HORIZON: fmpq(4)})),
        quantity=Spread([(second, g)]),
        inequalities={"falls": Spread([(first, g), (second, -g)])},
        equations={"stays": Spread([(second, g), (first, -g)])},
        pointwise=[],
        on_the_run={found: [Fact("at most", two - g), Fact("equal", g - two, equation=True)]},
        monotone=True,
    )


@pytest.mark.parametrize("across", [{"falls": 1}, {"stays": -1}, {"falls": 1, "stays": 0}, {"falls": 0, "stays": -1}])
@pytest.mark.parametrize("within", [{"at most": 1}, {"equal": -1}])
def test_the_least_ceiling_passes_and_a_lower_one_does_not(identity, across, within):
    proof = multipliers({ACROSS: across, "first": within})
    check_identity(identity, fmpq(1, 2), proof)
    check_identity(identity, fmpq(1), proof)
    with pytest.raises(InvalidEvidence, match="does not pay for its term in"):
        check_identity(identity, fmpq(499, 1000), proof)


@pytest.mark.parametrize(
    ("groups", "reason"),
    [
        ({}, "the inequality of 'second' does not follow"),
        ({ACROSS: {"falls": 1}}, "the inequality of 'first' does not follow"),
        ({"second": {"at most": 1}}, "does not pay for its term in 1"),
        ({ACROSS: {"falls": -1}}, "multiplier of 'falls' is negative"),
        ({"first": {"at most": -1}}, "multiplier of 'at most' is negative"),
        ({ACROSS: {"at most": 1}}, "no fact 'at most'"),
        ({"first": {"falls": 1}}, "no fact 'falls'"),
        ({"third": {}}, "no block 'third'"),
    ],
)
def test_wrong_multipliers_are_refused(identity, groups, reason):
    with pytest.raises(InvalidEvidence, match=reason):
        check_identity(identity, fmpq(1), multipliers(groups))


@pytest.mark.parametrize(
    ("bound", "passes"),
    [(constant(fmpq(1, 2)), True), (constant(fmpq(-1, 2)), False), (single(LEAST_VALUE), False)],
    ids=["positive", "negative", "of any sign"],
)
def test_what_is_left_over_must_be_at_least_zero(identity, bound, passes):
    left_over = replace(identity, bound=Spread(constants=bound), quantity=Spread())
    if passes:
        check_identity(left_over, fmpq(1), {})
    else:
        with pytest.raises(InvalidEvidence, match="does not pay"):
            check_identity(left_over, fmpq(1), {})


@pytest.mark.parametrize(
    ("ceiling", "monotone", "implies"),
    [
        ("1", False, True),
        ("1/2", True, True),
        ("1/2", False, False),
        ("0", True, False),
        ("-1", True, False),
        ("3/2", True, False),
    ],
)
def test_a_ceiling_below_one_implies_the_claim_only_if_a_side_has_a_sign(identity, ceiling, monotone, implies):
    assert implies_claim(replace(identity, monotone=monotone), fmpq(ceiling)) == implies

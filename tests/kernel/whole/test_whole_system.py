"""The check of a solution of a system of matrix inequalities."""

from dataclasses import replace

import pytest
from flint import fmpq

from shufflecheck.kernel.gram.linear import UNIT as NUMBER
from shufflecheck.kernel.gram.linear import basis_vector, dot, scalar, square
from shufflecheck.kernel.whole.box import UNIT, Box, Interval
from shufflecheck.kernel.whole.forms import Obligations
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Condition, Limit, Region
from shufflecheck.kernel.whole.system import KNOWN, Inequality, Layout, Solution, System, Unknown, check_solution
from shufflecheck_problems.errors import InvalidEvidence

x, y = Ratio.symbol("x"), Ratio.symbol("y")
u, v = basis_vector("u"), basis_vector("v")
OPEN = Interval(fmpq(0), fmpq(1), False, False)
TINY = fmpq(1, 10**30)


def system(known, interval=UNIT, unknown=None, **kind):
    obligations = Obligations()
    obligations.add("it", KNOWN, known)
    if unknown is not None:
        obligations.add("it", obligations.declare("a", Unknown(**kind)), unknown)
    return obligations.system(lambda _: Region(Box({"x": interval})))


def solution(basis=({0: ONE}, {1: ONE}), factor=ONE, degree=2, expansions=None, **values):
    return Solution((), expansions or {}, values, {"it, u": Layout(tuple(basis), factor, {"x": degree})})


def test_a_singular_matrix_is_proved_after_scaling_and_a_slightly_smaller_one_is_not():
    scaled = solution([{0: 1 / x}, {1: ONE}], degree=0)
    check_solution(system(square(u * x + v)), scaled)
    with pytest.raises(InvalidEvidence):
        check_solution(system(square(u * x + v) - square(v) * TINY), scaled)


@pytest.mark.parametrize(
    "bad",
    [
        solution([{0: ONE}, {0: ONE}]),
        solution([{0: ONE}, {0: ONE, 1: ZERO}]),
        solution([{0: ONE}]),
        solution(factor=ZERO),
        Solution((), {}, {}, {}),
    ],
)
def test_a_layout_cannot_hide_a_negative_direction(bad):
    with pytest.raises(InvalidEvidence):
        check_solution(system(square(u) + dot(u, v) * 2 - square(v) * x), bad)


def test_a_basis_must_be_triangular():
    with pytest.raises(InvalidEvidence):
        check_solution(system(dot(u, v)), solution([{0: ONE, 1: ONE}, {0: ONE, 1: ONE}]))


def test_a_factor_cannot_change_the_sign():
    for factor, known in ((-ONE, -square(u + v)), (2 * x - 1, square(u + v) * (2 * x - 1))):
        with pytest.raises(InvalidEvidence):
            check_solution(system(known), solution(factor=factor))


def test_stated_degrees_cannot_leave_a_term_or_a_denominator_out():
    for known in (square(u + v) * (1 - 2 * x**3), square(u + v) / (x - 2)):
        with pytest.raises((InvalidEvidence, ValueError)):
            check_solution(system(known), solution())


def test_a_multiplier_with_a_pole_at_an_allowed_point_is_refused():
    known, unknown = -square(u + v), square(u + v) * x
    check_solution(system(known, OPEN, unknown), solution(a=1 / x))
    with pytest.raises(InvalidEvidence, match="defined"):
        check_solution(system(known, UNIT, unknown), solution(a=1 / x))
    with pytest.raises(InvalidEvidence, match="defined"):
        check_solution(system(square(u + v) / x, UNIT), solution(factor=x))


def test_an_unknown_keeps_its_sign_and_its_independence():
    known, unknown = square(u + v) * (x - 1), -square(u + v)
    check_solution(system(known, UNIT, unknown), solution(a=x - 1))
    for kind in ({"nonnegative": True}, {"independent_of": frozenset("x")}):
        with pytest.raises(InvalidEvidence):
            check_solution(system(known, UNIT, unknown, **kind), solution(a=x - 1))
    with pytest.raises(InvalidEvidence, match="no unknown"):
        check_solution(system(known, UNIT, unknown), solution(a=x - 1, **{KNOWN: ZERO}))


def test_a_free_scalar_must_cancel_and_a_constant_must_be_nonnegative():
    nothing = Solution((), {}, {}, {})
    check_solution(system(scalar(NUMBER) * x), nothing)
    for known in (scalar("F") * x, scalar(NUMBER) * (x - TINY)):
        with pytest.raises(InvalidEvidence):
            check_solution(system(known), nothing)


def test_an_expansion_checks_every_coefficient():
    expanded = Solution((), {"x": 4}, {}, {})
    check_solution(system(scalar(NUMBER) * (x**2 - x + fmpq(3, 10))), expanded)
    for polynomial in (x**2 - x + fmpq(1, 4) - TINY, 1 - x - TINY, x - TINY):
        with pytest.raises(InvalidEvidence):
            check_solution(system(scalar(NUMBER) * polynomial), expanded)


def test_an_expansion_replaces_an_inequality_by_its_bernstein_coefficients():
    """On [0, 1], those of x² are 0, 0, 1 and those of x are 0, 1/2, 1."""
    varies = Inequality("varies", ("u",), {(0, 0): {KNOWN: x**2 * y, "a": x}}, equation=True)
    others = Inequality("in y", ("u",), {(0, 0): {KNOWN: y}}), Inequality("empty", ("u",), {})
    whole = System(Region(Box({"x": UNIT, "y": UNIT})), {"a": Unknown()}, (varies, *others))
    *parts, in_y, empty = whole.on_box((), {"x": 1}).inequalities
    assert [part.coefficients for part in parts] == [[0, 0], [0, fmpq(1, 2)], [y, 1]]
    assert all(part.equation for part in parts)
    assert (in_y, empty) == others


def test_a_coefficient_in_a_variable_without_an_interval_is_refused():
    with pytest.raises(InvalidEvidence, match="not shown to be defined"):
        check_solution(system(square(u) * y**2), Solution((), {}, {}, {}))


def test_a_solution_is_checked_after_its_changes():
    limited = replace(system(scalar(NUMBER) * (1 - 2 * x)), region=Region(Box({"x": UNIT}), (Condition(1 - 2 * x),)))
    half = Ratio.of(fmpq(1, 2))
    check_solution(limited, Solution((Change("x", Limit(ZERO), Limit(half, 0, half)),), {}, {}, {}))
    with pytest.raises(InvalidEvidence, match="not shown to hold"):
        check_solution(limited, Solution((), {}, {}, {}))


def test_a_layout_is_c_times_b_m_b_transposed():
    """M = [[1, x], [x, x² + d]]/(1 + x), and the rows (1, 0) and (−x, 1) of B leave the diagonal 1, d."""
    layout = solution([{0: ONE}, {0: -x, 1: ONE}], factor=1 + x, degree=0)
    check_solution(system(square(u + v * x) / (1 + x)), layout)
    with pytest.raises(InvalidEvidence, match="not shown to hold"):
        check_solution(system((square(u + v * x) - square(v) * TINY) / (1 + x)), layout)


def test_a_layout_sees_the_entries_off_the_diagonal_at_every_point():
    check_solution(system(square(u) + square(v) + dot(u, v) * (2 * x)), solution())
    for cross in (2 * x + TINY, 2 - 2 * x + TINY):
        with pytest.raises(InvalidEvidence, match="not shown to hold"):
            check_solution(system(square(u) + square(v) + dot(u, v) * cross), solution())


def test_a_basis_has_no_column_before_the_first():
    with pytest.raises(InvalidEvidence, match="not shown to hold"):
        check_solution(system(square(u + v)), solution([{-1: ONE, 0: ONE}, {1: ONE}]))

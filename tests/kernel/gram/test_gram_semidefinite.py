"""The test for sums of squares, on matrices whose eigenvalues are known."""

import numpy as np
import pytest
from flint import arb, fmpq

from shufflecheck.kernel.gram.linear import Form, basis_vector, dot, same_vector, square
from shufflecheck.kernel.gram.semidefinite import positive_semidefinite, real, sum_of_squares
from shufflecheck_problems.precision import working_precision

A, B, C = map(basis_vector, "abc")
TINY = fmpq(1, 10**400)


def matrix(*rows):
    return [[entry if isinstance(entry, arb) else fmpq(entry) for entry in row] for row in rows]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (matrix([1, 1], [1, 1]), True),
        (matrix([fmpq(1, 3), fmpq(1, 3)], [fmpq(1, 3), fmpq(1, 3)]), True),
        (matrix([1, 1], [1, 1 - TINY]), False),
        (matrix([5, TINY], [TINY, 0]), False),
        (matrix([0, TINY], [TINY, 5]), False),
        (matrix([0, 0], [0, 0]), True),
        (matrix([-1, 0], [0, 0]), False),
        (matrix([1, 0], [0, -TINY]), False),
        (matrix([1, arb(0.9, 0.01)], [arb(0.9, 0.01), 1]), True),
        (matrix([1, arb(1, 1e-30)], [arb(1, 1e-30), 1]), False),
        (matrix([arb(0, 1e-30)]), False),
        (matrix([arb(1, 1.1)]), False),
        (matrix([1, arb(0, 1e-30)], [arb(0, 1e-30), 0]), False),
        (matrix([0, arb(0, 1e-30)], [arb(0, 1e-30), 1]), False),
        (matrix([10**80, arb(0, 0.9e40)], [arb(0, 0.9e40), 1]), True),
        (matrix([10**80, arb(0, 1.1e40)], [arb(0, 1.1e40), 1]), False),
        (matrix([1, arb(0.5, 0.51)], [arb(0.5, 0.51), 1]), False),
        (matrix([arb("nan")]), False),
        (matrix([1, arb("nan")], [0, 1]), False),
        (matrix([arb(1, 0.9)]), True),
        (matrix([100, arb(0, 110)], [arb(0, 110), 100]), False),
        (matrix([1, arb(0, 0.9)], [arb(0, 0.9), 1]), True),
        (matrix([fmpq(1, 3), fmpq(1, 3)], [fmpq(1, 3), arb(1, 0.6)]), True),
        (matrix([1, 0], [0, arb(0, 1e-30)]), False),
    ],
)
def test_the_test_sees_what_floats_cannot(rows, expected):
    assert positive_semidefinite(rows) is expected


def test_the_test_agrees_with_eigenvalues():
    rng = np.random.default_rng(0)
    answers = set()
    for _ in range(200):
        factor = rng.integers(-3, 4, size=(rng.integers(1, 6), 5))
        entries = factor.T @ factor - np.diag(rng.random(5) < 0.1)
        expected = bool(np.linalg.eigvalsh(entries)[0] > -1e-9)
        assert positive_semidefinite(matrix(*entries.tolist())) is expected
        answers.add(expected)
    assert answers == {True, False}


def test_sums_of_squares():
    third = fmpq(1, 3)
    assert sum_of_squares(Form())
    assert sum_of_squares(square(A * third - B))
    assert sum_of_squares(square(A) + square(B) - dot(A, B) - dot(B, A))
    assert not sum_of_squares(square(A) + square(B) - dot(A, B) * (2 + TINY))
    assert not sum_of_squares(square(A * third - B) - square(B) * TINY)
    assert sum_of_squares(square(A) * arb(2).sqrt() + dot(A + C, C) * third - dot(C, C + A) * third)
    assert not sum_of_squares(square(A) + dot(A, C) * arb(0, 1e-50))


def test_a_form_is_multiplied_out_only_if_balls_cannot_decide_it(monkeypatch):
    cancelling = square(A * fmpq(1, 3) - B) + square(basis_vector("a", 1))
    assert sum_of_squares(cancelling)
    monkeypatch.setattr(Form, "entries", lambda _: pytest.fail("multiplied out"))
    assert sum_of_squares(square(A) + square(B) + dot(A + B * 3, B) * fmpq(1, 2))
    assert not sum_of_squares(square(A) + square(B) + dot(A, B) * 3)
    assert not sum_of_squares(cancelling - square(basis_vector("b", 1)))


def test_each_side_of_a_product_and_its_weight_count_once():
    # a² + 4b² + c·⟨2a, 3b⟩ is a sum of squares up to |c| = 2/3.
    for weight, expected in [(fmpq(13, 20), True), (fmpq(-13, 20), True), (fmpq(7, 10), False), (fmpq(-7, 10), False)]:
        assert sum_of_squares(square(A) + square(B * 2) + dot(A * 2, B * 3) * weight) is expected
    assert not sum_of_squares(square(A) + dot(A, B))
    assert not sum_of_squares(square(A) + dot(B, A))


def test_blocks_are_orthogonal_and_each_is_tested():
    y = basis_vector("a", 1)
    assert dot(A, y).entries() == {}
    assert sum_of_squares(dot(A, y))
    assert not sum_of_squares(square(A) - square(y))
    assert not sum_of_squares(square(y) - square(A))
    assert same_vector((A + y).block(1), y)


def test_a_coefficient_that_is_not_a_number_is_refused():
    assert real(fmpq(2)) == 2
    with pytest.raises(TypeError, match="not a number"):
        real("μ")


def test_balls_do_not_widen_past_use_in_a_large_matrix():
    """The Hilbert matrix of size 30 is positive definite, and its least eigenvalue is about 2⁻¹⁴⁵."""
    with working_precision(2_000):
        hilbert = [[arb(1) / (i + j + 1) for j in range(30)] for i in range(30)]
    assert positive_semidefinite(hilbert)


def test_a_square_whose_coefficients_are_balls_needs_room():
    root = arb(2).sqrt()
    assert sum_of_squares(square(A * root - B) + square(B) / 1000)
    assert not sum_of_squares(square(A * root - B) - square(B) / 1000)


def test_terms_that_cancel_in_one_block_do_not_excuse_another():
    y = basis_vector("y", 1)
    assert sum_of_squares(square(A / 3 - B) + square(y))
    assert not sum_of_squares(square(A / 3 - B) - square(y))
    assert not sum_of_squares(square(A / 3 - B) + square(y / 3 - basis_vector("z", 1)) - square(y) * TINY)


def test_a_vector_that_occurs_only_in_terms_that_cancel_does_no_harm():
    assert sum_of_squares(square(A) + dot(A, B) / 3 - dot(B, A) / 3)

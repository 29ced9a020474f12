"""The test that a sum of inner products is at least 0, whatever the vectors are.

Σ Mₐᵦ⟨a, b⟩ ≥ 0 for all vectors exactly if the symmetric matrix M is positive semidefinite. That is decided by
completing squares: if M₁₁ > 0, then M is positive semidefinite exactly if M − M₁M₁ᵀ/M₁₁ is, where M₁ is its first
column; if M₁₁ = 0, the whole of that column must be 0.

On rationals this is exact. On balls, every comparison holds for all the numbers in the ball, so the answer
"yes" is right for every matrix that the balls enclose, while "no" may only mean that they are too wide. Balls
are tried first, because the rationals of a large matrix grow very long."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from flint import arb, arb_mat, fmpq

from shufflecheck.kernel.gram.linear import Basis, Coefficient, Form, is_zero
from shufflecheck.language.arithmetic import PRECISION
from shufflecheck_problems.precision import working_precision

Real: TypeAlias = fmpq | arb


def real(coefficient: Coefficient) -> Real:
    if not isinstance(coefficient, fmpq | arb):
        raise TypeError(f"{coefficient} is not a number")
    return coefficient


def positive_semidefinite(matrix: Sequence[Sequence[Real]]) -> bool:
    """Whether a symmetric matrix, given by its rows, certainly has no negative eigenvalue."""
    if not all(arb(entry).is_finite() for row in matrix for entry in row):
        return False
    # Each row that is eliminated widens the balls by a few bits.
    with working_precision(PRECISION + 8 * len(matrix)):
        if _squares_can_be_completed(_below([[arb(entry) for entry in row] for row in matrix])):
            return True
    rational = all(isinstance(entry, fmpq) for row in matrix for entry in row)
    return rational and _squares_can_be_completed(matrix)


def _below(matrix: list[list[arb]]) -> list[list[arb]]:
    """One matrix that is below all that the balls enclose, so that their widths do not grow in the elimination.

    An error r in the entry (a, b) changes the sum by at most 2r·|⟨a, b⟩| ≤ r·(s‖a‖² + ‖b‖²/s), for any s > 0."""
    sizes = [abs(row[i].mid()).sqrt().mid() for i, row in enumerate(matrix)]
    lower = [[entry.mid() for entry in row] for row in matrix]
    for i in range(len(matrix)):
        row = [matrix[max(i, j)][min(i, j)] for j in range(len(matrix))]
        # Where a size is 0 this is not finite, and the test fails.
        errors = [entry.rad() * sizes[i] / sizes[j] for j, entry in enumerate(row) if not entry.is_exact()]
        lower[i][i] -= sum(errors, arb(0))
    return lower


def _squares_can_be_completed(matrix: Sequence[Sequence[Real]]) -> bool:
    return _first_bad_pivot(matrix) is None


def _first_bad_pivot(matrix: Sequence[Sequence[Real]]) -> Real | None:
    """The first that is not certainly positive, and whose column is not all 0."""
    # Row i holds the entries up to the diagonal. The last row is eliminated first.
    rows = [list(row[: i + 1]) for i, row in enumerate(matrix)]
    while rows:
        *column, pivot = rows.pop()
        if is_zero(pivot) and all(map(is_zero, column)):
            continue
        if not pivot > 0:
            return pivot
        for i, entry in enumerate(column):
            factor = entry / pivot
            rows[i] = [old - factor * other for old, other in zip(rows[i], column, strict=False)]
    return None


def _certainly_not_semidefinite(matrix: Sequence[Sequence[Real]]) -> bool:
    pivot = _first_bad_pivot(matrix)
    return pivot is not None and pivot < 0


def sum_of_squares(form: Form) -> bool:
    """Whether the inner products of a form with numbers for coefficients certainly add up to at least 0."""
    basis = sorted(set[Basis]().union(*(vector.terms for pair in form.products for vector in pair)))
    blocks = [[key for key in basis if key.block == block] for block in {key.block for key in basis}]
    enclosures = [_enclosure(form, block) for block in blocks]
    if all(map(positive_semidefinite, enclosures)):
        return True
    if any(map(_certainly_not_semidefinite, enclosures)):
        return False
    # Balls cannot show that terms cancel. Multiplied out one by one, an entry is a ball only where it must be.
    entries = form.entries()
    return all(positive_semidefinite(_matrix(entries, block)) for block in blocks)


def _enclosure(form: Form, basis: list[Basis]) -> list[list[arb]]:
    """Twice the matrix of Σ cₖ⟨uₖ, vₖ⟩. That is UᵀV + VᵀU, where U has the rows uₖ and V the rows cₖvₖ."""
    place = {key: column for column, key in enumerate(basis)}
    lefts, rights = arb_mat(len(form.products), len(basis)), arb_mat(len(form.products), len(basis))
    for row, ((left, right), weight) in enumerate(form.products.items()):
        for key, coefficient in left.terms.items():
            if key in place:
                lefts[row, place[key]] = coefficient
        for key, coefficient in right.terms.items():
            if key in place:
                rights[row, place[key]] = weight * coefficient
    product = lefts.transpose() * rights
    return list((product + product.transpose()).tolist())


def _matrix(entries: Mapping[tuple[Basis, Basis], Coefficient], basis: list[Basis]) -> list[list[Real]]:
    """Twice the matrix that has these `Form.entries`."""
    zero = fmpq(0)
    return [[real(entries.get((a, b), zero) + entries.get((b, a), zero)) for b in basis] for a in basis]

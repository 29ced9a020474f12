"""Checks a program's multipliers in exact arithmetic. A proof rests on this, never on the solver."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mat

from shufflecheck.proofs.linear import SCALAR, Form, combination
from shufflecheck.proofs.polynomial import below
from shufflecheck.proofs.program import BOUND, PRECISION, Block, Program
from shufflecheck_problems.errors import InvalidEvidence
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import to_fmpq, upper_end

Multipliers: TypeAlias = Mapping[str, Sequence[Fraction]]


def positive_semidefinite(matrix: Any) -> bool:
    """The eigenvalues of a symmetric M are real, so none is negative just when det(x + M) has no
    negative coefficient."""
    return all(coefficient >= 0 for coefficient in (-matrix).charpoly().coeffs())


def is_nonnegative(form: Form, dimensions: list[int]) -> bool:
    matrices = [fmpq_mat(size, size) for size in dimensions]
    for (i, j), value in form.terms.items():
        if i == SCALAR:
            if not value >= 0:
                return False
            continue
        matrix, row, column = matrices[i % 2], i // 2, j // 2
        if not isinstance(value, fmpq):
            if not value.is_finite():
                return False
            # An error e <= width in a coefficient costs at most width·(|a|² + |b|²).
            width, value = to_fmpq(upper_end(value) - below(value)), to_fmpq(below(value))
            matrix[row, row] -= width
            matrix[column, column] -= width
        matrix[row, column] += value / 2
        matrix[column, row] += value / 2
    return all(map(positive_semidefinite, matrices))


def residual(block: Block, multipliers: Multipliers) -> Form:
    parts = [
        (sign * to_fmpq(multiplier), form)
        for group, sign, forms in block.terms
        for multiplier, form in zip(multipliers[group], forms, strict=True)
        if multiplier
    ]
    return combination([*parts, (-1, block.target)])


def checked_ceiling(program: Program, multipliers: Multipliers) -> Fraction:
    """The number c for which these multipliers prove value <= c · bound."""
    if {group: len(numbers) for group, numbers in multipliers.items()} != program.groups:
        raise InvalidEvidence("the multipliers do not match the constraints of the claim")
    for group in program.signed & set(multipliers):
        if min(multipliers[group]) < 0:
            raise InvalidEvidence(f"a multiplier of {group!r} is negative")
    total = sum(multipliers[BOUND], Fraction(0))
    # Since no quantity is negative, a positive ceiling also shows that the bound is not.
    if total <= 0:
        raise InvalidEvidence("the bound has no weight")
    with working_precision(PRECISION):
        for block in program.blocks:
            if not is_nonnegative(residual(block, multipliers), block.window.space.dimensions):
                raise InvalidEvidence(f"the inequality {block.name!r} does not follow from its multipliers")
    return total

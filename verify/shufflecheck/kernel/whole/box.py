"""Signs of polynomials on a box, from their Bernstein coefficients.

On [a, b] a polynomial of degree at most d is Σ cₖ·C(d, k)·uᵏ(1 − u)ᵈ⁻ᵏ, with u = (x − a)/(b − a). On [a, ∞) it is Σ
cₖ·(x − a)ᵏ. On a box it is a sum of products of such terms. Every term is nonnegative, so the polynomial is nonnegative
if its coefficients are, and a matrix of polynomials is positive semidefinite if its matrices of coefficients are.

Inside the interval every term is positive. At a only the first is, and at b only the last. So a polynomial with
nonnegative coefficients is positive on the whole box if, for each choice of the ends that belong to the box, one of the
coefficients that count there is positive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import comb, prod

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from shufflecheck.kernel.whole.ratio import MAX_DEGREE, Ratio, polynomial_terms
from shufflecheck_problems.errors import TooLarge

MAX_COEFFICIENTS = 2_000_000


@dataclass(frozen=True)
class Interval:
    low: fmpq
    high: fmpq | None = None
    """None if there is no upper end."""
    has_low: bool = True
    has_high: bool = True

    def conversion(self, degree: int, pieces: int = 1) -> fmpq_mat:
        """The matrix that takes the coefficients of 1, x, x², ... to those above, on each of some equal pieces."""
        if not (0 <= degree <= MAX_DEGREE and 1 <= pieces <= MAX_DEGREE):
            raise TooLarge(f"a degree and a number of pieces are limited to {MAX_DEGREE}")
        indices = range(degree + 1)
        if self.high is None:
            return fmpq_mat([[comb(j, k) * self.low ** max(j - k, 0) for j in indices] for k in indices])
        width = (self.high - self.low) / pieces
        basis = fmpq_mat([[fmpq(comb(k, j), comb(degree, j)) * width**j for j in indices] for k in indices])
        rows = []
        for piece in range(pieces):
            shift = Interval(self.low + piece * width).conversion(degree)
            rows += (basis * shift).tolist()
        return fmpq_mat(rows)


UNIT = Interval(fmpq(0), fmpq(1))


@dataclass(frozen=True)
class Box:
    """An interval for each variable. Every test says False unless it finds a proof."""

    intervals: Mapping[str, Interval]

    def bernstein(self, polynomials: Sequence[Ratio], degrees: Mapping[str, int]) -> NDArray[np.object_]:
        """The coefficients, with an axis for each variable of `degrees` and a last one for the polynomials."""
        size = prod(degree + 1 for degree in degrees.values()) * len(polynomials)
        if size > MAX_COEFFICIENTS:
            raise TooLarge(f"a proof needs {size:,} coefficients at once; the limit is {MAX_COEFFICIENTS:,}")
        table = np.full([*(degree + 1 for degree in degrees.values()), len(polynomials)], fmpq(0), dtype=object)
        for column, polynomial in enumerate(polynomials):
            too_high = any(degree > degrees.get(name, 0) for name, degree in polynomial.degrees.items())
            if too_high or not polynomial.bottom.is_one():
                raise ValueError("not a polynomial of the stated degrees")
            for powers, coefficient in polynomial_terms(polynomial.top):
                table[(*(powers.get(name, 0) for name in degrees), column)] = coefficient
        for axis, (name, degree) in enumerate(degrees.items()):
            table = np.moveaxis(table, axis, 0)
            flat = fmpq_mat(degree + 1, table[0].size, table.ravel().tolist())
            converted = self.intervals[name].conversion(degree) * flat
            entries = np.fromiter(converted.entries(), dtype=object)
            table = np.moveaxis(entries.reshape(-1, *table.shape[1:]), 0, axis)
        return table

    def nonnegative(self, ratio: Ratio) -> bool:
        """Whether it is defined and at least 0 on the whole box."""
        below = self._sign(ratio.denominator, strict=True)
        return not ratio or below * self._sign(ratio.numerator, strict=False) > 0

    def positive(self, ratio: Ratio) -> bool:
        return self._sign(ratio.denominator, strict=True) * self._sign(ratio.numerator, strict=True) > 0

    def defined(self, ratio: Ratio) -> bool:
        """Whether the box has all its variables, and its denominator is nowhere 0."""
        return ratio.variables <= self.intervals.keys() and self._sign(ratio.denominator, strict=True) != 0

    def nonnegative_where_defined(self, ratio: Ratio) -> bool:
        return not ratio or self._sign(ratio.numerator * ratio.denominator, strict=False) > 0

    def _sign(self, polynomial: Ratio, strict: bool) -> int:
        """1 or −1 if the polynomial has that sign, where it is not 0 unless `strict`. Otherwise 0."""
        if not polynomial or not polynomial.variables <= self.intervals.keys():
            return 0
        constant, factors = polynomial.top.factor()
        sign = 1 if constant > 0 else -1
        for factor, power in factors:
            if strict or power % 2 == 1:
                sign *= self._sign_of_coefficients(Ratio(factor), strict) ** int(power)
        return sign

    def _sign_of_coefficients(self, polynomial: Ratio, strict: bool) -> int:
        degrees = polynomial.degrees
        table = self.bernstein([polynomial], degrees)
        if strict:
            for face in product(*(_ends(self.intervals[name]) for name in degrees)):
                if np.all(table[face] == 0):
                    return 0
        if np.all(table >= 0):
            return 1
        return -1 if np.all(table <= 0) else 0


def _ends(interval: Interval) -> list[slice]:
    """The coefficients that count at each end that belongs to the interval, or else inside it."""
    ends = []
    if interval.has_low:
        ends.append(slice(0, 1))
    if interval.has_high and interval.high is not None:
        ends.append(slice(-1, None))
    return ends or [slice(None)]

"""Expressions in an assumption's free points, on a region where the problem is quadratic.

Let u hold the coordinates of the free points, followed by a 1. There a gradient is affine, so every vector is Mu for a
matrix M. Values and inner products are quadratic, so every scalar is uᵀQu, plus multiples of norms √(uᵀQ_k u). Both are
computed exactly, or in floats for a search. What does not depend on u stays a plain number or vector. Anything of
another form, such as a cube or the logarithm of a value, is refused.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np

from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Arithmetic, Exact, Float
from shufflecheck.language.deadline import check_time
from shufflecheck_problems.base import Problem, Region
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.matrices import exact as exact_matrix
from shufflecheck_problems.matrices import is_psd
from shufflecheck_problems.rational import Array, Real, lift, middles_and_radii


@dataclass(frozen=True, eq=False)
class Vector:
    matrix: Array


@dataclass(frozen=True, eq=False)
class Scalar:
    matrix: Array
    """Symmetric."""
    roots: tuple[tuple[Array, Array | None], ...] = ()
    """Each is a coefficient, and the semidefinite Q_k. In place of Q_k, None stands for a product of two norms, of
    which it is only known that it is not negative."""


Value: TypeAlias = Exact | Float | Vector | Scalar


def _refused(what: str) -> Unsupported:
    return Unsupported(f"it is not quadratic in its points, as it has {what}")


def _symmetric(matrix: Array) -> Scalar:
    return Scalar((matrix + matrix.T) / 2)


def _varies(*values: Value) -> bool:
    return any(isinstance(value, Vector | Scalar) for value in values)


class Forms(Arithmetic[Value]):
    """`size` is the length of u. With `by_kind`, the index of each series is known only to name a component."""

    def __init__(self, problem: Problem, size: int, *, exact: bool, by_kind: bool) -> None:
        self.problem, self.exact, self._by_kind = problem, exact, by_kind
        self.base = cast(Arithmetic[Value], RIGOROUS if exact else FLOATS)
        self.identity = lift(np.eye(size), exact)
        self._one = self.identity[-1]

    def number(self, value: Real) -> Value:
        return self.base.number(value)

    def whole(self, value: Value) -> int:
        return self.base.whole(value)

    def fold(self, word: str, term: Callable[[Value], Value], indices: range, at_once: bool) -> Value:
        """Identical components give identical terms, so each kind is evaluated once."""
        if not self._by_kind or word == "*" or indices != range(1, self.problem.n + 1):
            return super().fold(word, term, indices, at_once)
        total = None
        for first, count in zip(self.problem.kind_starts.tolist(), self.problem.counts, strict=True):
            check_time()
            value = term(self.number(first + 1))
            if word == "+":
                value = self.function("*")(value, self.number(count))
            total = value if total is None else self.function(word)(total, value)
        assert total is not None
        return total

    def function(self, word: str) -> Callable[..., Value]:
        on_constants = self.base.function(word)
        on_forms: Mapping[str, Callable[..., Value]] = {
            "+": self._add,
            "-": lambda a, b: self._add(a, self.function("neg")(b)),
            "neg": lambda a: self._multiply(a, self.number(-1)),
            "*": self._multiply,
            "/": self._divide,
            "**": self._power,
            "sqrt": self._root,
        }

        def apply(*arguments: Value) -> Value:
            if not _varies(*arguments):
                return on_constants(*arguments)
            if word not in on_forms:
                raise _refused(f"{word} of something that depends on a point")
            return on_forms[word](*arguments)

        return apply

    def _array(self, constant: Value) -> Array:
        return np.asarray(constant, dtype=self._one.dtype)

    def scalar(self, value: Value) -> Scalar:
        if isinstance(value, Scalar):
            return value
        if isinstance(value, Vector) or self._array(value).ndim:
            raise _refused("a vector where only a scalar can stand")
        return Scalar(np.outer(self._one, self._one) * self._array(value))

    def vector(self, value: Value, length: int) -> Array:
        """Its matrix."""
        if isinstance(value, Vector):
            return value.matrix
        if isinstance(value, Scalar):
            raise _refused("a value that depends on a point in each coordinate of a vector")
        return np.outer(np.broadcast_to(self._array(value), length), self._one)

    def _matrices(self, a: Value, b: Value) -> tuple[Array, Array]:
        """Of two vectors, one of which depends on u."""
        length = next(len(value.matrix) for value in (a, b) if isinstance(value, Vector))
        return self.vector(a, length), self.vector(b, length)

    def _add(self, a: Value, b: Value) -> Value:
        if isinstance(a, Vector) or isinstance(b, Vector):
            left, right = self._matrices(a, b)
            return Vector(left + right)
        first, second = self.scalar(a), self.scalar(b)
        return Scalar(first.matrix + second.matrix, first.roots + second.roots)

    def _multiply(self, a: Value, b: Value) -> Value:
        if not _varies(a):
            a, b = b, a
        if _varies(b):
            return self._product(self.scalar(a), self.scalar(b))
        factor = self._array(b)
        if isinstance(a, Vector):
            return Vector(a.matrix * factor[..., None])
        scalar = self.scalar(a)
        if factor.ndim:
            raise _refused("a vector times a value that depends on a point")
        return Scalar(scalar.matrix * factor, tuple((np.asarray(c * factor), Q) for c, Q in scalar.roots))

    def _product(self, a: Scalar, b: Scalar) -> Scalar:
        """Of two sums of a constant and norms."""
        if not is_constant(a.matrix) or not is_constant(b.matrix):
            raise _refused("a product of two values that depend on a point")
        matrix = a.matrix * b.matrix[-1:, -1:]
        roots = [(np.asarray(c * b.matrix[-1, -1]), Q) for c, Q in a.roots]
        roots += [(np.asarray(c * a.matrix[-1, -1]), Q) for c, Q in b.roots]
        for c, P in a.roots:
            for e, Q in b.roots:
                if P is not None and np.array_equal(P, cast(Array, Q)):
                    matrix = matrix + P * np.asarray(c * e)
                else:
                    roots.append((np.asarray(c * e), None))
        return Scalar(matrix, tuple(roots))

    def _divide(self, a: Value, b: Value) -> Value:
        if _varies(b):
            raise _refused("a divisor that depends on a point")
        return self._multiply(a, self.base.function("/")(self.number(1), b))

    def _power(self, a: Value, exponent: Value) -> Value:
        if not np.all(exponent == self.number(2)):
            raise _refused("a power other than a square")
        return self._multiply(a, a)

    def _root(self, a: Value) -> Value:
        radicand = self.scalar(a)
        if radicand.roots or (self.exact and not is_semidefinite(radicand.matrix)):
            raise _refused("the root of something that is not a sum of squares")
        return self._norm_of(radicand.matrix)

    def _norm_of(self, square: Array) -> Scalar:
        return Scalar(self.scalar(self.number(0)).matrix, ((self._array(self.number(1)), square),))

    def dot(self, a: Value, b: Value) -> Scalar:
        left, right = self._matrices(a, b)
        return _symmetric(left.T @ right)

    def norm(self, a: Value) -> Scalar:
        return self._norm_of(self.dot(a, a).matrix)


def is_constant(matrix: Array) -> bool:
    """Whether a symmetric form certainly does not depend on the points."""
    return bool((matrix[:-1] == 0).all())


def is_semidefinite(matrix: Array) -> bool:
    return is_psd(exact_matrix(rational_minorant(matrix)))


def rational_minorant(matrix: Array) -> Array:
    """A rational form that is nowhere above this one, whose entries may be balls.

    An error E with |E_ij| ≤ r_ij has |uᵀEu| ≤ Σ_i (Σ_j r_ij)·u_i², since 2|u_i·u_j| ≤ u_i² + u_j²."""
    middle, radius = middles_and_radii(matrix)
    middle, radius = (middle + middle.T) / 2, (radius + radius.T) / 2
    return np.asarray(middle - np.diag(radius.sum(axis=1)))


class OnRegions:
    """The oracles, where each free point like w or x lies in a region of its own.

    `homes` maps the place in u at which the point begins to its region. An oracle at a constant point is the problem's
    own."""

    def __init__(self, forms: Forms, homes: Mapping[int, Region]) -> None:
        self._forms, self._homes, self._problem = forms, homes, forms.problem
        self._at_constants = problem_oracles(self._problem, forms.base)

    def words(self) -> dict[str, Callable[..., Value]]:
        on_forms: dict[str, Callable[..., Value]] = {
            "dot": self._forms.dot,
            "norm": self._forms.norm,
            "F": lambda v: self._value(None, v),
            "f": self._value,
            "grad_F": lambda v: self._gradient(0, None, v),
            "grad_f": lambda j, v: self._gradient(0, j, v),
            "F_xy": lambda x, y: self._value(None, x, y),
            "f_xy": self._value,
            "grad_x": lambda x, y: self._gradient(0, None, x, y),
            "grad_y": lambda x, y: self._gradient(1, None, x, y),
            "grad_f_x": lambda j, x, y: self._gradient(0, j, x, y),
            "grad_f_y": lambda j, x, y: self._gradient(1, j, x, y),
            "Phi": lambda x: self._value(None, x, self._best_response(x)),
            "grad_Phi": lambda x: self._gradient(0, None, x, self._best_response(x)),
        }
        if not self._problem.regularised:
            on_forms |= {"psi": lambda _: self._forms.number(0), "prox": lambda _, v: v}
        elif self._problem.only_ridge is not None:
            on_forms["psi"] = self._ridge
        return {word: self._either(word, on_forms.get(word)) for word in self._at_constants}

    def _either(self, word: str, on_forms: Callable[..., Value] | None) -> Callable[..., Value]:
        def oracle(*arguments: Value) -> Value:
            if not _varies(*arguments):
                return self._at_constants[word](*arguments)
            if on_forms is None:
                raise _refused(f"{word} at a free point")
            return on_forms(*arguments)

        return oracle

    def _region(self, z: Array) -> Region:
        for place, region in self._homes.items():
            point = self._forms.identity[place : place + self._problem.blocks[0].stop]
            if region.interval is None or np.array_equal(z[: len(point)], point):
                return region
        raise Unsupported("on a piecewise function, each oracle must be taken at a free point itself, or at a constant")

    def _quadratic(self, j: Value | None, blocks: tuple[Value, ...]) -> tuple[Array, Array, Array, Array]:
        """The matrix of the point, and the Hessian, offset and level there: of component j, or of the mean."""
        forms, problem = self._forms, self._problem
        lengths = [block.stop - block.start for block in problem.blocks]
        z = np.concatenate([forms.vector(block, length) for block, length in zip(blocks, lengths, strict=True)])
        region = self._region(z)
        shared = len(region.hessians) == 1
        if j is None:
            shares = problem.shares(forms.exact)
            hessian = region.hessians[0] if shared else np.tensordot(shares, region.hessians, axes=1)
            return z, hessian, shares @ region.offsets, shares @ region.levels
        component = forms.whole(j)
        if not 1 <= component <= problem.n:
            raise Unsupported(f"there is no component {component}")
        kind = problem.kind(component - 1)
        return z, region.hessians[0 if shared else kind], region.offsets[kind], region.levels[kind]

    def _gradient(self, block: int, j: Value | None, *blocks: Value) -> Value:
        z, hessian, offset, _ = self._quadratic(j, blocks)
        gradient = hessian @ z + self._forms.vector(offset, len(z))
        return Vector(gradient[self._problem.blocks[block]])

    def _value(self, j: Value | None, *blocks: Value) -> Value:
        z, hessian, offset, level = self._quadratic(j, blocks)
        terms = z.T @ (hessian @ z / 2 + self._forms.vector(offset, len(z)))
        return _symmetric(terms + self._forms.scalar(level).matrix)

    def _ridge(self, v: Value) -> Value:
        """(λ/2)‖v‖²."""
        forms, ridge = self._forms, self._problem.only_ridge
        assert ridge is not None
        doubled = forms.function("*")(forms.dot(v, v), forms.number(ridge))
        return forms.function("/")(doubled, forms.number(2))

    def _best_response(self, x: Value) -> Value:
        """It is affine, so its values at 0 and at the unit vectors give it."""
        length = self._problem.blocks[0].stop
        responses = self._problem.best_response(lift(np.eye(length + 1, length), self._forms.exact))
        slope, level = (responses[:-1] - responses[-1]).T, responses[-1]
        return Vector(slope @ self._forms.vector(x, length) + self._forms.vector(level, len(level)))

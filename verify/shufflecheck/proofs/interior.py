"""A primal-dual interior-point method for the programs of `presolve`. Nothing that it returns is trusted.

It follows the central path with Nesterov–Todd scaling and Mehrotra's correction. Two things set it apart from a general
solver. Its steps do not depend on how vectors or facts are scaled, so tiny step sizes and a large L need no tuning. And
once the multipliers are feasible they stay strictly so, which is just the room that rounding them to rationals needs.

The remainder S of a block and the worst case's Gram matrix X are held as X = RΛRᵀ and S = R⁻ᵀΛR⁻¹, with Λ diagonal."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from shufflecheck.language.deadline import check_time
from shufflecheck.proofs.normal_equations import Group, Structure
from shufflecheck.proofs.numeric import Floats, Indices
from shufflecheck.proofs.presolve import Reduced, Sizes
from shufflecheck_problems.precision import ignoring_warnings

MAX_ITERATIONS = 120
_FEW_ENTRIES = 2_000
_MANY_FACTS = 250
"""With so many unknowns in one block, a factorisation costs far more than one more direction from it."""
_LONG_STEP = 0.8
_NEAR, _MAX_HOLDS = 1e-1, 6
"""Below this error, at most so many steps go to making the multipliers feasible."""
_ROOMY = 3e-5
_UNBOUNDED = 1e9
"""A worst case this far above the bound is taken to have no limit."""


class Start(NamedTuple):
    """How many times their typical sizes the two sides are where the solver starts."""

    multipliers: float
    worst_case: float


@dataclass(frozen=True)
class WorstCase:
    """A point of the relaxation. It need not belong to any function."""

    value: float
    """Its value / bound."""
    scalars: Floats
    """A slack or a constant for each row."""
    fact_slacks: Floats
    """By how much it meets each fact that is an inequality."""
    factors: list[tuple[Indices, Floats]]
    """The places of some cones, and for each a matrix whose rows are the basis vectors."""

    def vectors(self) -> dict[int, Floats]:
        return {int(place): one for places, stack in self.factors for place, one in zip(places, stack, strict=True)}


@dataclass(frozen=True)
class Solution:
    feasible: list[Floats]
    """Multipliers that seem strictly feasible, the best last."""
    last: Floats
    error: float
    """How far, relatively, the last of `feasible` may be from the least ceiling."""
    worst: WorstCase
    roomy: WorstCase | None
    """One that is nearly as bad, and meets every fact with some room."""
    unbounded: bool


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)


@dataclass
class _Cones:
    """One cone of each block in a group."""

    group: Group
    places: Indices
    matrices: Floats
    target: Floats
    scaling: Floats
    spectrum: Floats
    scaled: Floats = field(init=False)
    """A column for each matrix A: the upper triangle of RᵀAR, with √2 off the diagonal."""
    residual: Floats = field(init=False)
    diagonal: Floats = field(init=False)
    """Λ."""

    def __post_init__(self) -> None:
        order = self.target.shape[-1]
        rows, columns = np.triu_indices(order)
        self._upper, self._weights = rows * order + columns, np.where(rows == columns, 1.0, np.sqrt(2.0))
        table = np.zeros((order, order), dtype=np.intp)
        table[rows, columns] = table[columns, rows] = np.arange(len(rows))
        self._table, self.identity = table, np.eye(order)

    def _scaled_matrices(self) -> Floats:
        blocks, order, _, count = self.matrices.shape
        turn = _transposed(self.scaling)
        half = (turn @ self.matrices.reshape(blocks, order, order * count)).reshape(self.matrices.shape)
        if self.matrices.size < _FEW_ENTRIES * order:
            whole = (turn[:, None] @ half).reshape(blocks, order**2, count)
            return np.asarray(whole.take(self._upper, axis=1) * self._weights[:, None])
        # Row by row, only the upper triangle is computed, and nothing is copied.
        scaled = np.empty((blocks, len(self._upper), count))
        for row, start in enumerate(self._table.diagonal()):
            places = slice(start, start + order - row)
            np.matmul(turn[:, row:] * self._weights[places, None], half[:, row], out=scaled[:, places])
        return scaled

    def prepare(self, y: Floats) -> None:
        blocks, order, _, count = self.matrices.shape
        self.scaled = self._scaled_matrices()
        self.diagonal = self.spectrum[:, :, None] * self.identity
        root = np.sqrt(self.spectrum)
        self._unit = root[:, :, None] * root[:, None, :]
        total = self.matrices.reshape(blocks, order**2, count) @ y[self.group.columns][:, :, None]
        remainder = total.reshape(self.target.shape) - self.target
        self.residual = _transposed(self.scaling) @ remainder @ self.scaling - self.diagonal

    def applied(self, y: Floats) -> Floats:
        packed = (self.scaled @ y[self.group.columns][:, :, None])[:, :, 0]
        return np.asarray((packed / self._weights).take(self._table, axis=1))

    def adjoint(self, matrices: Floats, count: int) -> Floats:
        packed = matrices.reshape(len(matrices), 1, -1).take(self._upper, axis=2) * self._weights
        products = packed @ self.scaled
        return np.asarray(np.bincount(self.group.columns.ravel(), products.ravel(), count), dtype=np.float64)

    def relative_eigenvalues(self, change: Floats) -> Floats:
        """Those of Λ^(−½)·change·Λ^(−½)."""
        return np.linalg.eigvalsh(change / self._unit)

    def seems_feasible(self) -> bool:
        """Whether the true remainder is at least a tenth of S."""
        small = np.linalg.norm(self.residual / self._unit) < 0.9
        return bool(small or self.relative_eigenvalues(self.residual).min() > -0.9)

    def aim_for(self, product: Floats) -> Floats:
        """The ΔX + ΔS that changes the symmetric part of XS by that of `product`, to first order."""
        return (product + _transposed(product)) / (self.spectrum[:, :, None] + self.spectrum[:, None, :])

    def move(self, of_gram: Floats, of_remainder: Floats) -> None:
        left, right = np.linalg.cholesky(self.diagonal + np.array([of_gram, of_remainder]))
        _, self.spectrum, rotation = np.linalg.svd(_transposed(right) @ left)
        self.scaling = self.scaling @ (left @ _transposed(rotation)) / np.sqrt(self.spectrum)[:, None, :]


@dataclass(frozen=True)
class _Aim:
    """What ΔX + ΔS is to be in each cone, and Δx + (x/s)Δs."""

    cones: list[Floats]
    scalars: Floats


@dataclass(frozen=True)
class _Direction:
    y: Floats
    free: Floats
    x: Floats
    s: Floats
    grams: list[Floats]
    remainders: list[Floats]


class _Path:
    """The rows of the program, and then the signs of its unknowns, have the slacks s and the dual variables x."""

    def __init__(self, problem: Reduced, sizes: Sizes, start: Start) -> None:
        self.problem, self.structure = problem, Structure(problem)
        self.count, self.height = len(problem.cost), len(problem.row_target)
        self.signed = np.flatnonzero(problem.signed)
        self._columns, self._equation_columns = problem.rows.T.tocsr(), problem.equations.T.tocsr()
        self.unit = sizes.unknowns
        self.y = np.where(problem.signed, start.multipliers * sizes.unknowns, 0)
        self.s = np.concatenate([start.multipliers / sizes.rows, self.y[self.signed]])
        level = start.multipliers * start.worst_case
        self.x = level / self.s
        self.free = np.zeros(len(problem.equation_target))
        self.cones: list[_Cones] = []
        for group in self.structure.groups:
            for k, (matrices, target) in enumerate(zip(group.matrices, group.targets, strict=True)):
                lengths = np.sqrt([sizes.cones[place] for place in group.cones[:, k]])
                lengths *= (start.worst_case / start.multipliers) ** 0.25
                scaling = lengths[:, :, None] * np.eye(lengths.shape[1])
                spectrum = np.full(lengths.shape, np.sqrt(level))
                self.cones.append(_Cones(group, group.cones[:, k], matrices, target, scaling, spectrum))
        self._corrections = 2 if max(group.own for group in self.structure.groups) > _MANY_FACTS else 0
        self.degree = len(self.s) + sum(cones.spectrum.size for cones in self.cones)

    def _rows(self, y: Floats) -> Floats:
        return np.concatenate([self.problem.rows @ y, y[self.signed]])

    def _adjoint(self, matrices: list[Floats], x: Floats, free: Floats) -> Floats:
        total = self._columns @ x[: self.height]
        total[self.signed] += x[self.height :]
        for cones, own in zip(self.cones, matrices, strict=True):
            total += cones.adjoint(own, self.count)
        return np.asarray(total + self._equation_columns @ free if len(free) else total)

    def measure(self) -> None:
        problem = self.problem
        for cones in self.cones:
            cones.prepare(self.y)
        self.row_residual = self._rows(self.y) - self.s
        self.row_residual[: self.height] -= problem.row_target
        self.equation_residual = problem.equation_target - problem.equations @ self.y
        self.cost_residual = problem.cost - self._adjoint([c.diagonal for c in self.cones], self.x, self.free)
        self.duality_gap = float(self.x @ self.s + sum((cones.spectrum**2).sum() for cones in self.cones))

    def is_feasible(self) -> bool:
        scale = abs(self.problem.equations) @ (np.abs(self.y) + 1e-3 * self.unit) if len(self.free) else 0
        if np.any(self.row_residual < -0.9 * self.s) or np.any(np.abs(self.equation_residual) > 1e-11 * scale):
            return False
        return all(cones.seems_feasible() for cones in self.cones)

    def worst_case(self) -> WorstCase:
        problem, scalars = self.problem, self.x[: self.height]
        value = scalars @ problem.row_target + self.free @ problem.equation_target
        factors = []
        for cones in self.cones:
            factor = cones.scaling * np.sqrt(cones.spectrum)[:, None, :]
            value += ((cones.target @ factor) * factor).sum()
            factors.append((cones.places, factor))
        slacks = np.zeros(self.count)
        slacks[self.signed] = self.x[self.height :]
        return WorstCase(float(value), scalars, slacks, factors)

    def _factor(self) -> None:
        weights, sign_weights = self.x / self.s, np.zeros(self.count)
        sign_weights[self.signed] = weights[self.height :]
        scaled = [[cones.scaled for cones in self.cones if cones.group is group] for group in self.structure.groups]
        self._solve = self.structure.factor(scaled, weights[: self.height], sign_weights)

    def _direction(self, aim: _Aim, refinements: int) -> _Direction:
        """The Newton step."""
        weights, border = self.x / self.s, len(self.structure.border_rows)
        y, free = np.zeros(self.count), np.zeros(len(self.free))
        remainders, s = [cones.residual for cones in self.cones], self.row_residual
        for _ in range(refinements + 1):
            grams = [own - remainder for own, remainder in zip(aim.cones, remainders, strict=True)]
            excess = self._adjoint(grams, aim.scalars - weights * s, free) - self.cost_residual
            missing = self.equation_residual - self.problem.equations @ y if len(free) else free
            change = self._solve(np.concatenate([excess, np.zeros(border), missing]))
            y, free = y + change[: self.count], free - change[self.count + border :]
            remainders = [cones.residual + cones.applied(y) for cones in self.cones]
            s = self.row_residual + self._rows(y)
        grams = [own - remainder for own, remainder in zip(aim.cones, remainders, strict=True)]
        return _Direction(y, free, aim.scalars - weights * s, s, grams, remainders)

    def _longest(self, direction: _Direction, *, affine: bool = False) -> tuple[float, float]:
        """The steps at which the worst case and the remainder reach the edge of their cones.

        An `affine` direction has ΔX + ΔS = −Λ, so the eigenvalues of one give those of the other."""
        primal, dual = (direction.x / self.x).min(initial=-1e-9), (direction.s / self.s).min(initial=-1e-9)
        for cones, gram, remainder in zip(self.cones, direction.grams, direction.remainders, strict=True):
            of_remainder = cones.relative_eigenvalues(remainder)
            of_gram = -1 - of_remainder if affine else cones.relative_eigenvalues(gram)
            primal, dual = min(primal, of_gram.min()), min(dual, of_remainder.min())
        return -1 / primal, -1 / dual

    def _products(self, direction: _Direction, primal: float, dual: float) -> tuple[list[Floats], Floats]:
        """XS in each cone, and xs, after steps of these lengths."""
        changes = zip(self.cones, direction.grams, direction.remainders, strict=True)
        in_cones = [(c.diagonal + primal * gram) @ (c.diagonal + dual * remainder) for c, gram, remainder in changes]
        return in_cones, (self.x + primal * direction.x) * (self.s + dual * direction.s)

    def _recentred(self, aim: _Aim, products: tuple[list[Floats], Floats], level: float) -> _Aim:
        """Gondzio's correction, which brings those products that are far from the level nearer to it."""

        def correction(values: Floats) -> Floats:
            return np.maximum(np.clip(values, level / 10, 10 * level) - values, -10 * level)

        in_cones, scalars = products
        aims = []
        for cones, before, product in zip(self.cones, aim.cones, in_cones, strict=True):
            values, vectors = np.linalg.eigh((product + _transposed(product)) / 2)
            aims.append(before + cones.aim_for((vectors * correction(values)[:, None, :]) @ _transposed(vectors)))
        return _Aim(aims, aim.scalars + correction(scalars) / self.s)

    def _corrected(self, aim: _Aim, level: float, refinements: int) -> tuple[_Direction, Floats]:
        """The direction for this aim, or one near it that goes further, and its longest steps."""
        direction = self._direction(aim, refinements)
        longest = np.array(self._longest(direction))
        for _ in range(self._corrections):
            if longest.min() > _LONG_STEP:
                break
            aim = self._recentred(aim, self._products(direction, *np.minimum(1.5 * longest + 0.2, 1)), level)
            other = self._direction(aim, refinements)
            further = np.array(self._longest(other))
            if not np.minimum(further, 1).prod() > 1.01 * np.minimum(longest, 1).prod():
                break
            direction, longest = other, further
        return direction, longest

    def step(self, refinements: int, *, hold: bool) -> float:
        """Returns the shorter of its two step lengths. With `hold` it leaves the duality gap as it is."""
        self._factor()
        guess = self._direction(_Aim([-cones.diagonal for cones in self.cones], -self.x), 0)
        primal, dual = np.minimum(self._longest(guess, affine=True), 1)
        in_cones, scalars = self._products(guess, primal, dual)
        reached = scalars.sum() + sum(np.einsum("kii", product).sum() for product in in_cones)
        centring = min(max(reached / self.duality_gap, 1e-6), 1) ** max(2, 3 * min(primal, dual) ** 2)
        level = self.duality_gap / self.degree
        if not hold:
            level *= centring

        changes = zip(self.cones, guess.grams, guess.remainders, strict=True)
        aims = [c.aim_for(level * c.identity - gram @ remainder) - c.diagonal for c, gram, remainder in changes]
        aim = _Aim(aims, (level - guess.x * guess.s) / self.s - self.x)
        direction, longest = self._corrected(aim, level, refinements)
        primal, dual = np.minimum((0.9 + 0.09 * min(primal, dual)) * longest, 1)
        if not np.isfinite(direction.y).all():
            raise LinAlgError
        for cones, gram, remainder in zip(self.cones, direction.grams, direction.remainders, strict=True):
            cones.move(primal * gram, dual * remainder)
        self.x, self.free = self.x + primal * direction.x, self.free + primal * direction.free
        self.y, self.s = self.y + dual * direction.y, self.s + dual * direction.s
        return float(min(primal, dual))


def solve(problem: Reduced, sizes: Sizes, start: Start, *, tolerance: float = 2e-8) -> Solution:
    """Without a cost, it ends at the first feasible multipliers."""
    path = _Path(problem, sizes, start)
    feasible: list[Floats] = []
    roomy, holds = None, 0
    best, least_error, least_gap, stalled = path.worst_case(), np.inf, np.inf, 0
    endless = max(_UNBOUNDED, 100 * abs(best.value))
    with np.errstate(all="ignore"), ignoring_warnings(), suppress(LinAlgError):
        for _ in range(MAX_ITERATIONS):
            check_time()
            path.measure()
            ceiling = float(problem.cost @ path.y)
            unit = max(abs(ceiling), 1e-4) if problem.cost.any() else 1.0
            gap = path.duality_gap / unit
            error = gap + float(np.abs(path.cost_residual) @ np.abs(path.y)) / unit
            if path.is_feasible() and (not feasible or ceiling < problem.cost @ feasible[-1]):
                feasible.append(path.y)
            # Near the end, rounding spoils the worst case sooner than the multipliers.
            if error < least_error or not (feasible or least_error < 1e-3):
                best, least_error = path.worst_case(), error
            if roomy is None and error < _ROOMY:
                roomy = best
            stalled = 0 if gap < 0.9 * least_gap else stalled + 1
            least_gap = min(least_gap, gap)
            spoilt = error > 100 * least_error
            done = not problem.cost.any() or (gap < tolerance and (least_error < 1e-4 or spoilt))
            if (feasible and done) or gap < 1e-13 or stalled > (3 if feasible and least_error < 1e-5 else 15):
                break
            if not feasible and best.value > max(endless, _UNBOUNDED * ceiling):
                break
            # Only a full step makes the multipliers feasible, and one that also closes the gap may never be full.
            hold = bool(not feasible and problem.cost.any() and error < _NEAR and holds < _MAX_HOLDS)
            holds += hold
            if path.step(refinements=int(gap < 1e-2), hold=hold) < 1e-8:
                break
    return Solution(feasible, path.y, least_error, best, roomy, unbounded=not feasible and best.value > endless)

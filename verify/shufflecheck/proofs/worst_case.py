"""The solver's worst case as points, gradients and values in a real space. It is only a guess at a function.

One window's Gram matrix is factored into vectors. The next window is turned so that its link lies on that of the one
before. The whole is then seen along its main directions, the longest first. In a game, x and y lie in two
spaces of their own, and each is treated so."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, orthogonal_procrustes

from shufflecheck.kernel.gram.interpret import Value
from shufflecheck.kernel.gram.linear import Basis, Form, Vector
from shufflecheck.kernel.gram.semidefinite import real
from shufflecheck.kernel.unrolled.check import Block
from shufflecheck.kernel.unrolled.functions import Function
from shufflecheck.kernel.unrolled.monomials import NO_FACTOR
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.program import State
from shufflecheck.proofs.ceiling import Attempt
from shufflecheck.proofs.interior import WorstCase
from shufflecheck.proofs.numeric import Coordinates, Floats

_INSIDE = 1 - 1e-6
"""Constants that are fixed leave no room for rounding, so the worst case is shrunk a little."""


class Samples(NamedTuple):
    """Of one function, a row for each point."""

    points: Floats
    gradients: Floats
    values: Floats

    def moved(self, matrix: Floats, scale: float = 1.0) -> "Samples":
        return Samples(self.points @ matrix * scale, self.gradients @ matrix * scale, self.values * scale**2)


@dataclass(frozen=True)
class Picture:
    start: Floats
    objective: Samples
    components: list[Samples]
    """In the order of the run, or none if they were not all sampled."""
    regulariser: Samples | None
    solution: Floats | None
    spread: Floats
    """How far the points and gradients reach in each direction, as a part of the first."""
    blocks: int = 1
    """Two in a game, where x has the first half of the coordinates."""

    def moved(self, matrix: Floats, scale: float = 1.0) -> "Picture":
        return replace(
            self,
            start=self.start @ matrix * scale,
            objective=self.objective.moved(matrix, scale),
            components=[samples.moved(matrix, scale) for samples in self.components],
            regulariser=self.regulariser and self.regulariser.moved(matrix, scale),
            solution=None if self.solution is None else self.solution @ matrix * scale,
        )

    def projected(self, dimension: int) -> "Picture":
        """On so many directions in each block."""
        within_a_block = np.eye(len(self.start) // self.blocks, dimension)
        return self.moved(np.asarray(block_diag(*[within_a_block] * self.blocks)))

    def centred(self) -> "Picture":
        """With the solution at 0, if it has one."""
        solution = self.solution
        if solution is None:
            return self

        def shifted(samples: Samples) -> Samples:
            return samples._replace(points=samples.points - solution)

        return replace(
            self,
            start=self.start - solution,
            objective=shifted(self.objective),
            components=list(map(shifted, self.components)),
            regulariser=self.regulariser and shifted(self.regulariser),
            solution=solution - solution,
        )

    def rank(self, tolerance: float) -> int:
        return max(int((self.spread > tolerance).sum()), 1)


class _Frame:
    """One block's vectors and values."""

    def __init__(self, block: Block, coordinates: Coordinates, vectors: Floats, slacks: Floats) -> None:
        self.problem, self._coordinates, self.vectors = block.window.problem, coordinates, vectors
        values = coordinates.values(vectors @ vectors.T, slacks)
        self._scalars = dict(zip(coordinates.scalars, values.tolist(), strict=True))
        self.start = np.zeros(vectors.shape[1])
        for part in block.window.space.blocks:
            if Basis("w", part) in coordinates.basis:
                self.start += vectors[coordinates.basis.index(Basis("w", part))]

    def vector(self, vector: Vector) -> Floats:
        return self._coordinates.vector(vector) @ self.vectors

    def value(self, form: Form) -> float:
        terms = [(weight, self._scalars.get(str(name), 0.0)) for name, weight in form.scalars.items()]
        terms += [(weight, float(self.vector(u) @ self.vector(v))) for (u, v), weight in form.products.items()]
        return math.fsum(float(real(weight)) * value for weight, value in terms)

    def samples(self, function: Function, shift: Floats, tilt: float) -> Samples:
        own = [sample for sample in function.samples.values() if sample.name not in function.without_gradient]
        shape = len(own), len(shift)
        points = np.reshape([self.vector(sample.point) for sample in own], shape) + shift
        gradients = np.reshape([self.vector(sample.gradient) for sample in own], shape)
        values = np.array([self.value(sample.value) for sample in own])
        if self.problem.solution is None:
            return Samples(points, gradients, values)
        slope = tilt * self.vector(self.problem.tilt)
        offsets = points - shift - self.vector(self.problem.solution.vector)
        return Samples(points, gradients + slope, values + offsets @ slope)


def _frames(attempt: Attempt, worst: WorstCase) -> list[_Frame]:
    numeric, problem, factors = attempt.numeric, attempt.problem, worst.vectors()
    scalars = np.zeros(len(numeric.row_names))
    scalars[problem.row_places] = worst.scalars
    owners = np.array([block for block, _ in numeric.row_names])
    dimension = max(max(len(cone.basis) for cone in problem.cones), 1)
    frames = []
    for place, block in enumerate(numeric.identity.blocks):
        coordinates, parts = numeric.coordinates[block.window], block.window.space.blocks
        vectors = np.zeros((len(coordinates.basis), len(parts) * dimension))
        for part in parts:
            number = place * len(parts) + part
            if basis := problem.cones[number].basis:
                rows = [coordinates.basis.index(key) for key in basis]
                vectors[rows, part * dimension : part * dimension + len(basis)] = factors[number]
        frames.append(_Frame(block, coordinates, vectors, scalars[owners == place]))
    return frames


def _rotation(now: Floats, wanted: Floats, blocks: int) -> Floats:
    """That which takes the rows of `now` nearest to those of `wanted`, and keeps x apart from y."""
    pairs = zip(np.split(now, blocks, axis=1), np.split(wanted, blocks, axis=1), strict=True)
    return np.asarray(block_diag(*(orthogonal_procrustes(*pair)[0] for pair in pairs)))


def _turned_together(attempt: Attempt, frames: list[_Frame]) -> None:
    identity = attempt.numeric.identity
    place_of = {block: place for place, block in enumerate(identity.blocks)}
    shared: dict[int, list[tuple[Vector, Vector]]] = {}
    for equation in identity.equations.values():
        (later, after), (_, before) = equation.pieces
        if len(after.products) == len(before.products) == 1:
            [(u, v)], [(earlier, _)] = after.products, before.products
            if u is v:
                shared.setdefault(place_of[later], []).append((u, earlier))
    for place, pairs in sorted(shared.items()):
        now = np.array([frames[place].vector(vector) for vector, _ in pairs])
        wanted = np.array([frames[place - 1].vector(vector) for _, vector in pairs])
        lengths = np.maximum(np.linalg.norm(wanted, axis=1, keepdims=True), 1e-300)
        # A vector that is all but 0 has no direction to speak of.
        weights = np.minimum(1 / lengths, 1e3 / np.median(lengths))
        blocks = len(frames[place].problem.space.blocks)
        frames[place].vectors = frames[place].vectors @ _rotation(now * weights, wanted * weights, blocks)


def _continued(parts: list[Samples], more: Samples) -> None:
    """Appends samples whose values may be off by a constant, which the two nearest points then settle."""
    if parts and len(more.values) and len(parts[-1].values):
        last = parts[-1]
        moves = more.points[:, None] - last.points
        i, j = np.unravel_index(np.argmin((moves**2).sum(axis=2)), moves.shape[:2])
        rise = (more.gradients[i] + last.gradients[j]) @ moves[i, j] / 2
        more = more._replace(values=more.values - more.values[i] + last.values[j] + rise)
    parts.append(more)


def _joined(parts: list[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _iterate(state: State[Value], statement: Statement) -> Vector:
    """w, or (x, y)."""
    total = Vector()
    for slot in statement.program.slots[: 1 + statement.claim.game]:
        part = state[slot.name]
        assert isinstance(part, Vector)
        total = total + part
    return total


def picture(attempt: Attempt, worst: WorstCase) -> Picture:
    """Of a chain, or of a lemma's one window."""
    blocks, frames = attempt.numeric.identity.blocks, _frames(attempt, worst)
    _turned_together(attempt, frames)
    first, n = frames[0], frames[0].problem.n
    objective: list[Samples] = []
    regulariser: list[Samples] = []
    components: list[list[Samples]] = [[] for _ in range(n)]
    position = first.start
    for block, frame in zip(blocks, frames, strict=True):
        path, problem = block.window.paths[0], frame.problem
        begin, end = (_iterate(moment.state, problem.statement) for moment in (path.moments[0], path.moments[-1]))
        shift = position - frame.vector(begin)
        _continued(objective, frame.samples(problem.objective, shift, 1))
        if problem.regulariser is not None:
            _continued(regulariser, frame.samples(problem.regulariser, shift, -1))
        for draw in (draw for draw in problem.draws if draw.complete):
            for parts, member in zip(components, draw.members, strict=True):
                _continued(parts, frame.samples(member, shift, 1))
        position = frame.vector(end) + shift

    solution = first.problem.solution and first.vector(first.problem.solution.vector)
    found = Picture(
        first.start,
        _joined(objective),
        [_joined(parts) for parts in components if parts],
        _joined(regulariser) if regulariser else None,
        solution,
        np.ones(1),
        len(first.problem.space.blocks),
    )
    return _along_main_directions(found, _unit(attempt, worst))


def _unit(attempt: Attempt, worst: WorstCase) -> float | None:
    """What the number 1 is in the worst case, if the claim has a constant term. It is otherwise free to scale."""
    for row, value in zip(attempt.problem.row_places, worst.scalars, strict=True):
        if attempt.numeric.row_names[row] == (-1, NO_FACTOR):
            return float(value)
    return None


def _along_main_directions(found: Picture, unit: float | None) -> Picture:
    everything = _joined([found.objective, *found.components, *filter(None, [found.regulariser])])
    kinds = [np.vstack([everything.points, found.start]), everything.gradients]
    sizes = [max(float(np.linalg.norm(kind)), 1e-300) for kind in kinds]
    vectors = np.vstack([kinds[0] / sizes[0], kinds[1] / sizes[1]])
    analyses = [np.linalg.svd(part, full_matrices=False) for part in np.split(vectors, found.blocks, axis=1)]
    directions = block_diag(*(analysis.Vh for analysis in analyses))
    spread = np.max([analysis.S for analysis in analyses], axis=0)
    reach = float(np.linalg.norm(kinds[0], axis=1).max()) or 1.0
    scale = 1 / reach if unit is None else _INSIDE / np.sqrt(unit)
    return replace(found.moved(directions.T, scale), spread=spread / max(spread[0], 1e-300))

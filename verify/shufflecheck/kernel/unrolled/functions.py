"""An unknown function of a class, known only through its samples.

The basis has one vector for each sample: the change of the gradient since the sample before. The value has for its
pivot the interpolation inequality from that same sample. Both are changes of variables, which assume nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple, TypeAlias

from shufflecheck.kernel.gram.facts import Curvature, Fact, Sample, at_most, convex_concave, interpolation
from shufflecheck.kernel.gram.linear import Coefficient, Form, Vector, square
from shufflecheck.kernel.gram.space import Space
from shufflecheck.language.deadline import check_time

Wanted: TypeAlias = Callable[[str], bool]
"""Whether the fact of this name is to be written out. A proof uses few of all that there are."""


class Point(NamedTuple):
    name: str
    vector: Vector


@dataclass(eq=False)
class Function:
    space: Space
    name: str
    curvature: Curvature | None
    """None if nothing is assumed of it."""
    modulus: Coefficient | None = None
    """In a game, that of the strong monotonicity of its field, if that is monotone."""
    nonnegative: bool = False
    """Whether its values, which are measured from its infimum, are known to be at least 0."""
    blocks: range | None = None
    """Those that it depends on, if not all."""
    samples: dict[str, Sample] = field(default_factory=dict)
    without_gradient: set[str] = field(default_factory=set)
    """The points at which a regulariser may have no subgradient."""
    _previous: Sample | None = None

    def add(self, sample: Sample, *, aside: bool = False) -> Sample:
        """A sample that lies `aside` is not the one that the next is measured from, unless it is the only one."""
        assert sample.name not in self.samples
        self.samples[sample.name] = sample
        if self._previous is None or not aside:
            self._previous = sample
        return sample

    def at(self, point: Point, gradient: Vector | None = None) -> Sample:
        """The sample at a point, with an unknown value and, unless it is given, an unknown gradient."""
        if point.name in self.samples:
            return self.samples[point.name]
        if gradient is None:
            gradient = self.next_gradient(point.name)
        return self.add(self._with_value(point, gradient))

    def value_at(self, point: Point) -> Form:
        """For a function that is only convex, at a point where it may have no subgradient."""
        if point.name not in self.samples:
            self.samples[point.name] = self._with_value(point, Vector())
            self.without_gradient.add(point.name)
        return self.samples[point.name].value

    def next_gradient(self, point: str) -> Vector:
        change = self.space.vector(f"∇{self.name}({point})", self.blocks)
        return change if self._previous is None else self._previous.gradient + change

    def _with_value(self, point: Point, gradient: Vector) -> Sample:
        def pivot(value: Form) -> Fact | None:
            sample = Sample(point.name, point.vector, gradient, value)
            if self._previous is not None:
                for relation in self._relations().values():
                    return relation(sample, self._previous)
            return self._above_infimum(sample) if self.nonnegative else None

        return Sample(point.name, point.vector, gradient, self.space.value(f"{self.name}({point.name})", pivot))

    def _relations(self) -> dict[str, Callable[[Sample, Sample], Fact]]:
        """The kinds of fact that hold between any two samples."""
        curvature, modulus = self.curvature, self.modulus
        relations: dict[str, Callable[[Sample, Sample], Fact]] = {}
        if curvature is not None:
            relations["interpolation"] = lambda i, j: interpolation(self.name, curvature, i, j)
        if modulus is not None:
            relations["convex-concave"] = lambda i, j: convex_concave(self.name, modulus, i, j)
        return relations

    def _above_infimum(self, sample: Sample) -> Fact:
        """A step of −∇f/L lowers f by ‖∇f‖²/(2L) or more, and cannot lead below the infimum."""
        descent = Form()
        if self.curvature is not None and self.curvature.high is not None:
            descent = square(sample.gradient) / self.curvature.high / 2
        return at_most(f"infimum[{self.name}; {sample.name}]", descent, sample.value)

    def facts(self, wanted: Wanted) -> Iterator[Fact]:
        for kind, relation in self._relations().items():
            for i, j in permutations(self.samples.values(), 2):
                if j.name not in self.without_gradient and wanted(f"{kind}[{self.name}; {i.name}; {j.name}]"):
                    check_time()
                    yield relation(i, j)
        if self.nonnegative:
            yield from map(self._above_infimum, self.samples.values())

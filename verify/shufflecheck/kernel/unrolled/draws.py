"""The components of F, numbered in the order in which they are drawn.

A class of functions does not change when the components are renumbered. So one numbering stands for every
permutation, and where the permutation may change, the next epoch gets a `Draw` of its own, which shares only F with
the others. A step that draws with replacement has a draw of one component.

If the numbering is uniformly random, forms stand for expectations, and more is known. Call a point *known* if it was
fixed before the draw. At a known point let ξᵢ = ∇fᵢ − ∇F be the deviation of the i-th component drawn, and let ζᵢ be
the same at another or the same known point. Each sums to 0 over all n components. Then:

- E⟨v, ξᵢ⟩ = 0 for every v that was fixed before the draw, and E fᵢ = F at the point;
- E⟨ξᵢ, ζⱼ⟩ depends only on whether i = j. As the ζⱼ sum to 0, it is −E⟨ξ₁, ζ₁⟩/(n − 1) for i ≠ j;
- E⟨v, ξᵢ⟩ is the same for all i > k, if v depends only on the first k components drawn."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, pairwise, product

from flint import fmpq

from shufflecheck.kernel.gram.facts import Curvature, Fact, Sample, equal
from shufflecheck.kernel.gram.linear import ONE, Basis, Form, Vector, dot, mean_form, mean_vector
from shufflecheck.kernel.unrolled.functions import Function, Point


class Draw:
    def __init__(
        self, name: str, objective: Function, curvature: Curvature | None, n: int, count: int, *, shuffled: bool
    ) -> None:
        """`count` of the n components, without replacement. Fewer than all must be `shuffled`."""
        assert shuffled or count == n
        self.name, self.n, self.shuffled, self.complete = name, n, shuffled and n > 1, count == n
        self._objective, self._space = objective, objective.space
        self.members = [Function(self._space, f"f{i + 1} of {name}", curvature) for i in range(count)]
        if n == 1:
            self.members = [objective]
        self._earlier: dict[Basis, None] = {}
        self._deviations: dict[str, list[Vector]] = {}
        """At each known point."""
        self._revealed: dict[str, tuple[int, Vector]] = {}
        """Vectors that depend only on so many of the first members."""
        self._means: list[Fact] = []
        self._levels: list[Form] = []

    def open(self) -> None:
        """The draw takes place. Every unknown that exists so far is independent of it."""
        self._earlier = dict(self._space.basis)

    def knows(self, point: Point) -> bool:
        return point.vector.terms.keys() <= self._earlier.keys()

    def all_sampled(self, point: Point) -> bool:
        return all(point.name in member.samples for member in self.members)

    def gradient_of_mean(self, point: Point) -> Vector:
        return mean_vector([member.at(point).gradient for member in self.members])

    def spread(self, point: Point) -> None:
        """Samples every member at a point where F has been sampled, and says that F is their mean.

        At the first such point each member is shifted by a constant, so that it equals F there. See `level`."""
        mean = self._objective.samples[point.name]
        missing = [member for member in self.members if point.name not in member.samples]
        alike = self.shuffled and self.knows(point)
        equal_to_mean = alike or not self.members[0].samples
        for member in missing:
            if self.complete and member is missing[-1]:
                others = [other.samples[point.name].gradient for other in self.members if other is not member]
                gradient = mean.gradient * self.n - sum(others, Vector())
            elif member.samples:
                gradient = member.next_gradient(point.name)
            else:
                gradient = mean.gradient + member.next_gradient(point.name)
            if equal_to_mean:
                member.add(Sample(point.name, point.vector, gradient, mean.value))
            else:
                member.at(point, gradient)
        samples = [member.samples[point.name] for member in self.members]
        if alike:
            self._deviations[point.name] = [sample.gradient - mean.gradient for sample in samples]
        if self.complete and not (equal_to_mean and missing == self.members):
            values = mean_form([sample.value for sample in samples])
            self._means.append(equal(f"mean[{self.name}; {point.name}]", values, mean.value))

    def level(self, index: int) -> Form:
        """The constant by which a member was shifted. They sum to 0, so each is 0 in expectation if it is shuffled."""
        if self.shuffled or self.n == 1:
            return Form()
        if not self._levels:
            self._levels = [self._space.value(f"level of {member.name}") for member in self.members[:-1]]
            self._levels.append(-sum(self._levels, Form()))
        return self._levels[index]

    def reveal(self, index: int, point: Point, drawn: int) -> None:
        """A member's gradient was taken at a point that depends only on the first `drawn`, of which it is one."""
        if self.shuffled and not self.knows(point):
            member = self.members[index]
            change = member.samples[point.name].gradient - member.samples[next(reversed(self._deviations))].gradient
            self._revealed[f"∇{member.name}({point.name})"] = drawn, change

    def facts(self) -> Iterator[Fact]:
        yield from self._means
        # The last member of a complete draw is determined by the others.
        free = range(len(self.members) - self.complete)
        yield from self._unbiased(free)
        for block in self._space.blocks:
            yield from self._alike(free, block)
            yield from self._exchangeable(block)

    def _unbiased(self, free: range) -> Iterator[Fact]:
        known = {key: Vector({key: ONE}) for key in self._earlier}
        for point, block in product(self._deviations, self._space.blocks):
            gradient = self._objective.samples[point].gradient.block(block)
            if not gradient.terms.keys() <= self._earlier.keys():
                known[Basis(f"the whole of ∇F({point})", block)] = gradient
        for (point, deviations), (key, vector), i in product(self._deviations.items(), known.items(), free):
            name = f"unbiased[{self.name}; {i + 1}; {point}; {key.name}; {key.block}]"
            yield Fact(name, dot(vector, deviations[i]), equation=True)

    def _alike(self, free: range, block: int) -> Iterator[Fact]:
        for here, there in combinations_with_replacement(self._deviations, 2):
            first = [deviation.block(block) for deviation in self._deviations[here]]
            second = self._deviations[there]
            for i, j in product(free, free):
                if (i, j) != (0, 0) and (here != there or i <= j):
                    share = ONE if i == j else fmpq(-1, self.n - 1)
                    name = f"alike[{self.name}; {i + 1}; {here}; {j + 1}; {there}; {block}]"
                    yield equal(name, dot(first[i], second[j]), dot(first[0], second[0]) * share)

    def _exchangeable(self, block: int) -> Iterator[Fact]:
        for (label, (drawn, vector)), (point, deviations) in product(self._revealed.items(), self._deviations.items()):
            part = vector.block(block)
            for i, j in pairwise(range(drawn, len(self.members))):
                name = f"exchangeable[{self.name}; {i + 1}; {point}; {label}; {block}]"
                yield Fact(name, dot(part, deviations[i] - deviations[j]), equation=True)

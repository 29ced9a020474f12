"""The problem as one step with a fresh random batch sees it.

Given the past, a vector that depends on the batch is its mean plus a part with mean 0. That part lies in a block of its
own, whose inner product is the expectation over the batch. A vector that depends on a component j, such as a table's
entry, is split in the same way. So the expectation of a form is that form, with the products of different blocks left
out.

At points that the batch does not affect, the batch's deviations have c times the inner products of the components'
deviations, with c = 1/b for b independent draws and c = (n − b)/(b(n − 1)) for a subset. The two kinds get the same
names, and `in_components` writes the first as c times the second. If b = 1, the batch is a uniform component, so any
function of the one has the inner products of the same function of the other. docs/whole-proofs.md has the proofs."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, permutations

from shufflecheck.kernel.gram.facts import Fact, Sample, at_most
from shufflecheck.kernel.gram.linear import Basis, Form, Vector, combination, dot, square
from shufflecheck.kernel.whole.problem import (
    COMPONENT,
    DEVIATIONS,
    SOLUTION,
    Function,
    Problem,
    coordinate,
    curvature_facts,
    unknown,
)
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.values import Symbolic, Value, as_form, as_number, as_vector
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import Series, free_names
from shufflecheck.language.symmetry import indexes_only_components
from shufflecheck.language.words import is_static
from shufflecheck_problems.errors import Unsupported

BATCH = 2 * DEVIATIONS
"""What depends on the batch, of a vector of block k, is in block k + 4."""
STRONGLY_CONVEX = frozenset({"strongly-convex", "mean-strongly-convex"})
DRAWN = Ratio.symbol("_drawn")
"""The index of the one component that the step has drawn."""
DRAWN_BEFORE = Ratio.symbol("_drawn_before")
"""The same component, but a table's entry is read as it was before the step."""


def has_part(vector: Vector, kind: int) -> bool:
    """Whether it depends on the component, for the kind `DEVIATIONS`, or on the batch."""
    return any(basis.block in (kind, kind + 1) for basis in vector.terms)


def _moved(vector: Vector, old: int, new: int) -> Vector:
    def moved(basis: Basis) -> Basis:
        return Basis(basis.name, basis.block - old + new) if basis.block in (old, old + 1) else basis

    if has_part(vector, new):
        raise Unsupported("a point that depends both on the batch and on a further component")
    return Vector({moved(basis): coefficient for basis, coefficient in vector.terms.items()})


def at_the_draw(vector: Vector) -> Vector:
    """A function of the component, at the one that was drawn."""
    return _moved(vector, DEVIATIONS, BATCH)


def in_components(form: Form, share: Ratio) -> Form:
    """The form with each product in the batch's blocks written as `share` times that in the components'."""
    if not any(has_part(vector, BATCH) for pair in form.products for vector in pair):
        return form
    parts = []
    for pair, coefficient in form.entries().items():
        left, right = (
            _moved(Vector({basis: ONE}), BATCH, DEVIATIONS) if basis.block >= BATCH else Vector({basis: ONE})
            for basis in pair
        )
        parts.append((coefficient * share if pair[0].block >= BATCH else coefficient, dot(left, right)))
    return combination(parts) + Form(scalars=form.scalars)


def _joined(parts: tuple[Value, ...]) -> Vector:
    return sum(map(as_vector, parts), Vector())


class _RandomFunction(Function):
    """Its gradient at a point depends on whatever the point depends on."""

    curvature: Ratio | None = None
    """If the function is known to be c‖·‖²/2 plus an affine one, this is c. Its first sample then gives the others."""

    def at(self, point: Vector, name: str | None = None, near: int = 0) -> Sample:
        if self.curvature is not None and self.samples and self.find(point) is None:
            first = self.samples[0]
            dx = point - first.point
            value = first.value + dot(first.gradient, dx) + square(dx) * (self.curvature / 2)
            return self.add(Sample(f"p{len(self.samples)}", point, first.gradient + dx * self.curvature, value))
        if self.find(point) is not None or not has_part(point, BATCH):
            return super().at(point, name, near)
        if not self.samples:
            raise Unsupported("a first point that is random")
        sample = super().at(point, name, near)
        noise = unknown(f"Δ∇{self.name}({sample.name})", tuple(block + BATCH for block in self.blocks))
        self.samples[-1] = sample._replace(gradient=sample.gradient + noise)
        return self.samples[-1]


class Draw(Problem):
    def __init__(self, arithmetic: Symbolic, single: bool, quadratic: bool, noiseless: bool) -> None:
        """With `single` there is one component, and so nothing is random. With `quadratic`, the first constant of
        smoothness is at most μ. With `noiseless`, σ* is 0."""
        super().__init__(arithmetic)
        self.single = single
        self.mean = mean = _RandomFunction("F", self.blocks)
        self.envelope = _RandomFunction("Φ", (0,))
        if quadratic:
            if not self.smoothness or not self.assume & STRONGLY_CONVEX:
                raise Unsupported("a quadratic that the assumptions do not give")
            mean.curvature = self.names["mu"]
        self.own_points = Function("f", (*self.blocks, *(block + DEVIATIONS for block in self.blocks)))
        """The typical component, at points that depend on which it is."""
        self.further.append(self.own_points)
        self.entries_changed = 0
        """How often a changed table has been read at the typical component."""
        self.same_curvature = quadratic and {"smooth", "strongly-convex"} <= self.assume
        """Whether the components differ only by affine functions."""
        if noiseless:
            if "sigma_star" not in self.claim.constants:
                raise Unsupported("an absence of noise that the assumptions do not give")
            self.deviations[SOLUTION] = Vector()
        if self.has_solution:
            self.typical(self.solution().point)

    def at(self, point: Vector, name: str | None = None) -> Sample:
        if has_part(point, DEVIATIONS):
            raise Unsupported("the mean of the components at a point that depends on one of them")
        return super().at(point, name)

    def deviation(self, sample: Sample) -> Vector:
        if not self.single and self.same_curvature and self.deviations:
            self.deviations[sample.name] = next(iter(self.deviations.values()))
        return Vector() if self.single else super().deviation(sample)

    def typical(self, point: Vector) -> Sample:
        if has_part(point, BATCH):
            raise Unsupported("a further component at a point that depends on the batch")
        if not has_part(point, DEVIATIONS):
            return super().typical(point)
        if not self.own_points.samples:
            self.own_points.add(super().typical(self.mean.samples[0].point))
        return self.own_points.at(point, f"e{len(self.own_points.samples)}")

    def drawn(self, point: Vector) -> Sample:
        """The mean of the batch. Its value is an expectation, like every scalar."""
        if has_part(point, BATCH) and self.arithmetic.batch != 1:
            raise Unsupported("a batch of several components that is used again at a point that it has moved")
        sample = self.typical(_moved(point, BATCH, DEVIATIONS))
        return sample._replace(point=point, gradient=at_the_draw(sample.gradient))

    def psi(self, point: Vector) -> Form:
        if has_part(point, DEVIATIONS):
            raise Unsupported("the regulariser at a point that depends on a component")
        return super().psi(point)

    def prox(self, step: Ratio, point: Vector) -> Vector:
        if has_part(point, DEVIATIONS):
            raise Unsupported("the prox at a point that depends on a component")
        super().prox(step, point)
        sample = self.regulariser.samples[-1]
        noise = unknown(f"∂ψ({sample.name})", (BATCH,) if has_part(point, BATCH) else ())
        self.regulariser.samples[-1] = sample._replace(
            point=sample.point - noise * step, gradient=sample.gradient + noise
        )
        return self.regulariser.samples[-1].point

    def component(self, index: Value, *parts: Value) -> Sample:
        if index == COMPONENT:
            return self.typical(_joined(parts))
        if index in (DRAWN, DRAWN_BEFORE):
            return self.drawn(_joined(parts))
        raise Unsupported("a single component, outside a mean over all of them")

    def scope(self, component: Callable[[Vector], Sample] | None = None) -> Scope[Value]:
        """Every index names the typical component or the drawn one, so `component` is not needed."""
        oracles: dict[str, Callable[..., Value]] = {
            "F": lambda w: self.at(as_vector(w)).value,
            "grad_F": lambda w: self.at(as_vector(w)).gradient,
            "f": lambda j, w: self.component(j, w).value,
            "grad_f": lambda j, w: self.component(j, w).gradient,
            "psi": lambda w: self.psi(as_vector(w)),
            "prox": lambda step, w: self.prox(as_number(step), as_vector(w)),
            "F_xy": lambda *z: self.at(_joined(z)).value,
            "grad_x": lambda *z: coordinate(self.at(_joined(z)).gradient, 0),
            "grad_y": lambda *z: coordinate(self.at(_joined(z)).gradient, 1),
            "f_xy": lambda j, *z: self.component(j, *z).value,
            "grad_f_x": lambda j, *z: coordinate(self.component(j, *z).gradient, 0),
            "grad_f_y": lambda j, *z: coordinate(self.component(j, *z).gradient, 1),
            "Phi": lambda x: self.envelope_at(as_vector(x)).value,
            "grad_Phi": lambda x: self.envelope_at(as_vector(x)).gradient,
        }
        return super().scope().with_oracles(oracles)

    def envelope_at(self, point: Vector) -> Sample:
        if has_part(point, DEVIATIONS):
            raise Unsupported("Φ at a point that depends on a component")
        return self.envelope.at(point)

    def batch_oracles(self) -> dict[str, Callable[..., Value]]:
        return {
            "grad": lambda w: self.drawn(as_vector(w)).gradient,
            "batch_x": lambda *z: coordinate(self.drawn(_joined(z)).gradient, 0),
            "batch_y": lambda *z: coordinate(self.drawn(_joined(z)).gradient, 1),
        }

    def entry(self, state: Mapping[str, Vector], table: str, index: Value) -> Vector:
        """A state holds a table's typical entry as it was before the step, and as `table[i]` the one that is new."""
        new = state.get(f"{table}[i]")
        if index == COMPONENT:
            self.entries_changed += new is not None
            return state[table]
        if index not in (DRAWN, DRAWN_BEFORE):
            raise Unsupported("a single entry of a table, outside a mean over all of them")
        return at_the_draw(state[table]) if new is None or index == DRAWN_BEFORE else new

    def mean_over_components(self, term: Callable[[Ratio], Value]) -> Value:
        """If the step has changed entry i of a table, the mean gains 1/n of the change in its term i."""
        changed_before = self.entries_changed
        typical = term(COMPONENT)
        changed = self.entries_changed > changed_before
        if isinstance(typical, Vector):
            mean = typical - typical.block(DEVIATIONS) - typical.block(DEVIATIONS + 1)
            return (
                mean + (as_vector(term(DRAWN)) - as_vector(term(DRAWN_BEFORE))) / self.names["n"] if changed else mean
            )
        if not changed:
            return as_form(typical)
        return as_form(typical) + (as_form(term(DRAWN)) - as_form(term(DRAWN_BEFORE))) / self.names["n"]

    def series(self, series: Series, scope: Scope[Value]) -> Value:
        """A series of numbers, or a sum or a mean over all components."""
        if is_static(series):
            return self.arithmetic.series_of_numbers(series, scope)
        first, count = self.arithmetic.extent(series, scope)
        nested = any(scope.names.get(name) in (COMPONENT, DRAWN_BEFORE) for name in free_names(series))
        over_all = first == 1 and count == self.names["n"] and indexes_only_components(series)
        if series.word not in ("Sum", "Mean") or nested or not over_all:
            raise Unsupported(f"this {series.word}")
        mean = self.mean_over_components(
            lambda index: self.arithmetic.value(series.body, scope | {series.index: index}, self.series)
        )
        return self.arithmetic.function("*")(mean, count if series.word == "Sum" else ONE)

    def facts(self, start: Mapping[str, Vector] | None = None) -> list[Fact]:
        found = super().facts(start)
        self.own_points.closed = True
        shared = [self.typical(sample.point) for sample in self.mean.samples if sample.name in self.deviations]
        own = self.own_points.samples[1:]
        for i, j in [*combinations(own, 2), *((i, j) for i in shared for j in own)]:
            found += curvature_facts("mean f", *self.component_curvature(), i, j)
        if "strongly-convex" in self.assume and "smooth" in self.assume:
            found += self._interpolations("mean f", shared + own, self.names["L"])
        if self.assume & STRONGLY_CONVEX:
            for index, smooth in enumerate(self.smoothness):
                found += self._interpolations("F" + "′" * index, self.mean.samples, smooth)
            found += self._growth_facts()
        return found

    def _interpolations(self, function: str, samples: list[Sample], high: Ratio) -> Iterator[Fact]:
        """`gram.facts.interpolation` for the curvatures μ and L, times 2(L − μ). In that form it holds at μ = L too."""
        low = self.names["mu"]
        for i, j in permutations(samples, 2):
            dx, dg = i.point - j.point, i.gradient - j.gradient
            above = i.value - j.value - dot(j.gradient, dx) - square(dx) * (low / 2)
            name = f"interpolation[{function}, from both sides; {i.name}; {j.name}]"
            yield at_most(name, square(dg - dx * low), above * (2 * (high - low)))

    def _growth_facts(self) -> Iterator[Fact]:
        """With a kink, the chosen gradient at w* need not be 0. But 0 is a subgradient there."""
        if self.smoothness or self.regularised:
            return
        for sample in self.mean.samples[1:]:
            distance = square(sample.point - self.solution_point) * (self.names["mu"] / 2)
            yield at_most(f"growth[{sample.name}]", distance, sample.value - self.infimum())

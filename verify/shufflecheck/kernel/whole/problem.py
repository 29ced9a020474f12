"""The problem's functions at some points, and the facts that the claim's assumptions give there.

A point of a game is one vector, with x in block 0 and y in block 1. What is asked for at a new point is a new unknown.

The components' deviations from the mean gradient at a point, (∇f₁ − ∇F, ..., ∇fₙ − ∇F), are one vector of a further
block, whose inner product is the mean over the components. Since the deviations sum to 0, the mean over j of a form in
∇fⱼ is that form in ∇F + deviations. So the mean of any fact about one component is a fact about this *typical
component*."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, permutations

from shufflecheck.kernel.gram.facts import Curvature, Fact, Sample, at_most, interpolation
from shufflecheck.kernel.gram.linear import Basis, Form, Vector, basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.goal import CONVEX
from shufflecheck.kernel.whole.ratio import ZERO, Ratio
from shufflecheck.kernel.whole.values import Symbolic, Value, as_form, as_number, as_vector
from shufflecheck.language.evaluate import PAST, Scope
from shufflecheck.language.expr import EVERY_COMPONENT, EVERY_POINT, Series
from shufflecheck.language.formula import Inequality
from shufflecheck.language.symmetry import indexes_only_components
from shufflecheck.language.words import is_static
from shufflecheck_problems.errors import Unsupported

DEVIATIONS = 2
"""The deviations of block k are in block k + 2."""
COMPONENT = Ratio.symbol("_component")
"""The value of an index that names a component. It is in no box, so it cannot be used as a number."""
SOLUTION = "w*"

_CURVATURE = CONVEX | {"smooth", "mean-smooth"}


def curvature_facts(function: str, low: Ratio | None, high: Ratio | None, i: Sample, j: Sample) -> Iterator[Fact]:
    """For a function that is `low`-strongly convex, where 0 is merely convex, and `high`-smooth. None says nothing.

    The first fact is the sum of the two interpolation inequalities, and the only one without values."""
    if high is not None:
        dx, dg = i.point - j.point, i.gradient - j.gradient
        least = -high if low is None else low
        yield Fact(f"curvature[{function}; {i.name}; {j.name}]", dot(dg - dx * least, dx * high - dg))
    for a, b in ((i, j), (j, i)):
        if high is not None:
            yield interpolation(function, Curvature(-high if low is None else ZERO, high), a, b)
        if low or (low is not None and high is None):
            yield interpolation(f"{function}, from below", Curvature(low, None), a, b)


class Function:
    """The samples of one function. A new gradient is that of sample number `near` plus an unknown."""

    def __init__(self, name: str, blocks: tuple[int, ...]) -> None:
        self.name, self.blocks = name, blocks
        self.samples: list[Sample] = []
        self.closed = False

    def find(self, point: Vector) -> Sample | None:
        return next((sample for sample in self.samples if same_vector(sample.point, point)), None)

    def add(self, sample: Sample) -> Sample:
        if self.closed:
            raise Unsupported(f"{self.name} at a further point")
        if any(other.name == sample.name for other in self.samples):
            raise ValueError(f"two points are called {sample.name}")
        self.samples.append(sample)
        return sample

    def at(self, point: Vector, name: str | None = None, near: int = 0) -> Sample:
        known = self.find(point)
        if known is not None:
            return known
        name = name or f"p{len(self.samples)}"
        if not self.samples:
            return self.add(Sample(name, point, unknown(f"∇{self.name}({name})", self.blocks), self._value(name)))
        # Measured from that sample's tangent, a value's size shows in the forms and not in a cancellation.
        first = self.samples[near]
        gradient = first.gradient + unknown(f"Δ∇{self.name}({name})", self.blocks)
        value = first.value + dot(first.gradient, point - first.point) + self._value(name)
        return self.add(Sample(name, point, gradient, value))

    def _value(self, name: str) -> Form:
        return scalar(f"{self.name}({name})")


def unknown(name: str, blocks: tuple[int, ...]) -> Vector:
    return sum((basis_vector(name, block) for block in blocks), Vector())


def coordinate(vector: Vector, block: int) -> Vector:
    """Its w or x for block 0, and its y for block 1, with the parts that depend on a component or on the batch."""
    return Vector({basis: coefficient for basis, coefficient in vector.terms.items() if basis.block % 2 == block})


class Problem:
    """What one obligation knows of the problem. Unknowns of the same name in two obligations need not be equal."""

    def __init__(self, arithmetic: Symbolic) -> None:
        self.arithmetic = arithmetic
        self.claim = claim = arithmetic.claim
        self.assume, self.names = set(claim.assume), arithmetic.symbols.names
        self.blocks = (0, 1) if claim.game else (0,)
        self.mean = Function("F", self.blocks)
        self.envelope = Function("Φ", (0,))
        self.regulariser = Function("ψ", (0,))
        self.further: list[Function] = []
        """Those that a proof method samples by itself, for display."""
        self.subgradients: set[str] = set()
        """The samples of ψ whose gradient is a subgradient. At the others ψ may be infinite."""
        self.deviations: dict[str, Vector] = {}
        self.regularised = "regulariser" in self.assume
        self.smoothness = [self.names[c] for a, c in (("smooth", "L"), ("mean-smooth", "L_F")) if a in self.assume]
        self.has_solution = bool(claim.words & {"w_star", "x_star", "y_star"})
        self.has_infimum = self.has_solution or bool(claim.words & {"F_star", "Phi_star"})
        self.solution_point = unknown(SOLUTION, self.blocks)

    def component_curvature(self) -> tuple[Ratio | None, Ratio | None]:
        low = self.names["mu"] if "strongly-convex" in self.assume else ZERO if "convex" in self.assume else None
        return low, self.names["L"] if "smooth" in self.assume else None

    def solution(self) -> Sample:
        """F at the solution. Its gradient is 0 there if F is smooth and has no regulariser, or if the game is
        monotone."""
        known = self.mean.find(self.solution_point)
        if known is not None:
            return known
        if not self.has_solution:
            raise Unsupported("a solution that the claim does not speak of")
        stationary = bool(self.smoothness) and not self.regularised
        if self.claim.game:
            stationary = bool(self.assume & {"monotone", "strongly-monotone"})
        gradient = Vector() if stationary else unknown("∇F(w*)", self.blocks)
        sample = self.mean.add(Sample(SOLUTION, self.solution_point, gradient, scalar("F(w*)")))
        if self.regularised:
            self.regulariser.add(Sample(SOLUTION, sample.point, -gradient, scalar("ψ(w*)")))
            self.subgradients |= {SOLUTION} if self.smoothness else set()
        return sample

    def at(self, point: Vector, name: str | None = None) -> Sample:
        if same_vector(point, self.solution_point):
            return self.solution()
        return self.mean.at(point, name)

    def infimum(self) -> Form:
        """F*, or Φ* in a game."""
        if self.claim.game or not self.has_solution:
            return scalar("the infimum")
        return scalar("F(w*)") + (scalar("ψ(w*)") if self.regularised else Form())

    def psi(self, point: Vector) -> Form:
        if same_vector(point, self.solution_point):
            self.solution()
        name = f"q{len(self.regulariser.samples)}"
        sample = self.regulariser.find(point) or self.regulariser.add(
            Sample(name, point, Vector(), scalar(f"ψ({name})"))
        )
        return sample.value

    def prox(self, step: Ratio, point: Vector) -> Vector:
        """For a positive step, the prox is v − step·s for a subgradient s of ψ at the prox."""
        if not self.arithmetic.symbols.box.positive(step):
            raise Unsupported("a prox whose step may be 0")
        name = f"q{len(self.regulariser.samples)}"
        subgradient = basis_vector(f"∂ψ({name})")
        at_solution = self.regulariser.find(self.solution_point)
        subgradient += Vector() if at_solution is None else at_solution.gradient
        self.subgradients.add(name)
        return self.regulariser.add(Sample(name, point - subgradient * step, subgradient, scalar(f"ψ({name})"))).point

    def deviation(self, sample: Sample) -> Vector:
        """Like gradients, the deviations at a point are those at the first point plus an unknown."""
        if sample.name not in self.deviations:
            if self.mean.closed:
                raise Unsupported("the components at a further point")
            own = unknown(f"ξ({sample.name})", tuple(block + DEVIATIONS for block in self.blocks))
            self.deviations[sample.name] = next(iter(self.deviations.values()), Vector()) + own
        return self.deviations[sample.name]

    def typical(self, point: Vector) -> Sample:
        sample = self.at(point)
        return sample._replace(gradient=sample.gradient + self.deviation(sample))

    def scope(self, component: Callable[[Vector], Sample] | None = None) -> Scope[Value]:
        """With the problem's oracles. `component` gives the samples of the one that an index names."""

        def joined(parts: tuple[Value, ...]) -> Vector:
            return sum(map(as_vector, parts), Vector())

        def of_component(index: Value, *parts: Value) -> Sample:
            point = joined(parts)
            if component is None or index != COMPONENT or any(basis.block >= DEVIATIONS for basis in point.terms):
                raise Unsupported("a single component, outside a mean over all of them")
            return component(point)

        def of_mean(*parts: Value) -> Sample:
            return self.at(_same_for_all(joined(parts)))

        oracles: dict[str, Callable[..., Value]] = {
            "F": lambda w: of_mean(w).value,
            "grad_F": lambda w: of_mean(w).gradient,
            "f": lambda j, w: of_component(j, w).value,
            "grad_f": lambda j, w: of_component(j, w).gradient,
            "w_star": lambda: self.solution().point,
            "F_star": self.infimum,
            "psi": lambda w: self.psi(_same_for_all(as_vector(w))),
            "prox": lambda step, w: self.prox(as_number(step), _same_for_all(as_vector(w))),
            "F_xy": lambda x, y: of_mean(x, y).value,
            "grad_x": lambda x, y: coordinate(of_mean(x, y).gradient, 0),
            "grad_y": lambda x, y: coordinate(of_mean(x, y).gradient, 1),
            "f_xy": lambda j, x, y: of_component(j, x, y).value,
            "grad_f_x": lambda j, x, y: coordinate(of_component(j, x, y).gradient, 0),
            "grad_f_y": lambda j, x, y: coordinate(of_component(j, x, y).gradient, 1),
            "Phi": lambda x: self.envelope.at(_same_for_all(as_vector(x))).value,
            "grad_Phi": lambda x: self.envelope.at(_same_for_all(as_vector(x))).gradient,
            "Phi_star": self.infimum,
            "x_star": lambda: self.solution().point.block(0),
            "y_star": lambda: self.solution().point.block(1),
        }
        return self.arithmetic.scope.with_oracles(oracles)

    def series(self, series: Series, scope: Scope[Value]) -> Value:
        """A series of numbers, or a scalar's sum or mean over all components."""
        if is_static(series):
            return self.arithmetic.series_of_numbers(series, scope)
        first, count = self.arithmetic.extent(series, scope)
        nested = any(value == COMPONENT for value in scope.names.values())
        over_all = first == 1 and count == self.names["n"] and indexes_only_components(series)
        if series.word not in ("Sum", "Mean") or nested or not over_all:
            raise Unsupported(f"this {series.word}")
        typical = self.scope(self.typical).oracles
        inside = scope.with_oracles({word: typical[word] for word in ("f", "grad_f", "f_xy", "grad_f_x", "grad_f_y")})
        mean = as_form(self.arithmetic.value(series.body, inside | {series.index: COMPONENT}, self.series))
        return mean * count if series.word == "Sum" else mean

    @property
    def assumptions(self) -> list[Inequality]:
        """Those that stay true if a large number stands in for each infinite value of ψ."""
        return [inequality for inequality in self.claim.inequalities if not inequality.may_compare_infinities]

    def facts(self, start: Mapping[str, Vector] | None = None) -> list[Fact]:
        """All that is known at the samples so far. `start` holds the first iterates, if the obligation speaks of
        them."""
        found = [fact for inequality in self.assumptions for fact in self._at_no_point(inequality, start)]
        for function in (self.mean, self.envelope, self.regulariser):
            function.closed = True
        for inequality in self.assumptions:
            found += self.instances(inequality, self.mean.samples, self.typical if inequality.every_component else None)
        strongly = self.assume & {"strongly-convex", "mean-strongly-convex"}
        low = self.names["mu"] if strongly else ZERO if self.assume & CONVEX else None
        highs: list[Ratio | None] = [*self.smoothness] or [None]
        for i, j in combinations(self.mean.samples, 2):
            for index, high in enumerate(highs):
                found += curvature_facts("F" + "′" * index, low, high, i, j)
            if i.name in self.deviations and j.name in self.deviations:
                found += curvature_facts(
                    "mean f", *self.component_curvature(), self.typical(i.point), self.typical(j.point)
                )
        modulus = _modulus_of_regulariser(self.arithmetic)
        for i, j in permutations(self.regulariser.samples, 2):
            if j.name in self.subgradients:
                found.append(interpolation("ψ", Curvature(modulus, None), i, j))
        return [*found, *(self._game_facts() if self.claim.game else self._above_infimum())]

    def _at_no_point(self, inequality: Inequality, start: Mapping[str, Vector] | None) -> Iterator[Fact]:
        """An assumption about the start or the solution."""

        def past(slot: str, *_: Value | None) -> Value:
            if start is None or slot not in start:
                raise Unsupported("the start")
            return start[slot]

        if not inequality.points:
            scope = self.scope(self.typical if inequality.every_component else None).with_oracles({PAST: past})
            yield from self._instance(inequality, scope, "")

    def instances(
        self, inequality: Inequality, samples: list[Sample], component: Callable[[Vector], Sample] | None
    ) -> Iterator[Fact]:
        """An assumption about every point, or every two, at these. Those about curvature have stronger facts."""
        if not inequality.points or inequality.origin in _CURVATURE:
            return
        letters = ("xy", "uv") if self.claim.game else ("w", "v")
        needed = [group for group in letters if any(EVERY_POINT[letter] in inequality.points for letter in group)]
        for chosen in permutations(samples, len(needed)):
            points: dict[str, Value] = {}
            for group, sample in zip(needed, chosen, strict=True):
                points |= {EVERY_POINT[letter]: sample.point.block(block) for block, letter in enumerate(group)}
            where = "; ".join(sample.name for sample in chosen)
            yield from self._instance(inequality, self.scope(component) | points, where)

    def _instance(self, inequality: Inequality, scope: Scope[Value], where: str) -> Iterator[Fact]:
        """Nothing, if the assumption is not understood or needs a further point."""
        if inequality.on_the_run or inequality.every_tick:
            return
        scope |= {EVERY_COMPONENT: COMPONENT} if inequality.every_component else {}
        try:
            sides = [
                self.arithmetic.value(side.expr, scope, self.series) for side in (inequality.small, inequality.large)
            ]
            form = self.arithmetic.slack(*sides)
        except Unsupported:
            return
        number = self.claim.inequalities.index(inequality) + 1
        yield Fact(f"{inequality.origin or 'assumption'} {number}[{where}]", form)

    def _above_infimum(self) -> Iterator[Fact]:
        """A gradient step lowers a smooth function by ‖∇F‖²/(2L), and cannot take it below its infimum."""
        for sample in self.mean.samples if self.has_infimum else ():
            gap, psi = sample.value - self.infimum(), self.regulariser.find(sample.point)
            if psi is not None:
                yield Fact(f"infimum[{sample.name}]", gap + psi.value)
            elif not self.regularised:
                yield Fact(f"infimum[{sample.name}]", gap)
                for index, smooth in enumerate(self.smoothness):
                    yield at_most(f"gradient step {index}[{sample.name}]", square(sample.gradient), gap * (2 * smooth))

    def _game_facts(self) -> Iterator[Fact]:
        """docs/sgda-proofs.md, step 1, with κ = L/μ₂: ‖∇ₓF − ∇Φ‖ ≤ κ‖∇ᵧF‖, and Φ has curvature in [−L, L(1 + κ)]."""
        if not {"smooth", "dual-pl"} <= self.assume:
            return
        smooth, kappa = self.names["L"], self.names["L"] / self.names["mu2"]
        for sample in self.mean.samples:
            top = self.envelope.find(coordinate(sample.point, 0))
            if top is not None:
                ascent, descent = square(coordinate(sample.gradient, 1)), coordinate(sample.gradient, 0)
                yield at_most(f"maximum[{sample.name}]", ascent, (top.value - sample.value) * (2 * smooth))
                yield at_most(f"best response[{sample.name}]", square(descent - top.gradient), ascent * kappa**2)
        for top in self.envelope.samples if "Phi_star" in self.claim.words else ():
            yield Fact(f"infimum[{top.name}]", top.value - self.infimum())
        for i, j in permutations(self.envelope.samples, 2):
            dx = i.point - j.point
            upper = j.value + dot(j.gradient, dx) + square(dx) * (smooth * (1 + kappa) / 2)
            yield at_most(f"descent[Φ; {i.name}; {j.name}]", i.value, upper)


def _modulus_of_regulariser(arithmetic: Symbolic) -> Ratio:
    """ν, if an assumption says ψ((w + v)/2) ≤ (ψ(w) + ψ(v))/2 − (ν/8)‖w − v‖², and otherwise 0.

    That makes ψ − ν‖·‖²/2 convex at midpoints. It is closed, so it is convex."""
    w, v = basis_vector("w"), basis_vector("v")
    for inequality in arithmetic.claim.written_out:
        if len(inequality.points) != 2 or "psi" not in inequality.small.words | inequality.large.words:
            continue
        problem = Problem(arithmetic)
        convexity = (problem.psi(w) + problem.psi(v)) / 2 - problem.psi((w + v) / 2)
        points = [Sample(name, point, Vector(), Form()) for name, point in (("w", w), ("v", v))]
        for fact in problem.instances(inequality, points, None):
            rest = convexity - fact.form
            modulus = as_ratio(rest.entries().get((Basis("w"), Basis("w")), ZERO)) * 8
            # A value of ψ at a fourth point may be infinite, even if it cancels.
            three_points = len(problem.regulariser.samples) == 3
            if three_points and not rest.scalars and not (rest - square(w - v) * (modulus / 8)).entries():
                return modulus
    return ZERO


def _same_for_all(point: Vector) -> Vector:
    if any(basis.block >= DEVIATIONS for basis in point.terms):
        raise Unsupported("a point that depends on the component")
    return point

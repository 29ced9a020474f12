"""The unknown problem of one window: F, its components, the solution, a regulariser ψ, and in a game Φ.

Values are measured from the least value, if the claim speaks of it. With a regulariser and a minimiser w*, the
functions that are sampled are F − ⟨g*, · − w*⟩ and ψ + ⟨g*, · − w*⟩, where g* = ∇F(w*). They are of the same classes as
F and ψ, have the same sum, and both have the gradient 0 at w*. The oracles put g* and the least value back."""

from collections import Counter
from collections.abc import Callable, Iterator

from flint import fmpq

from shufflecheck.kernel.gram.facts import Curvature, Fact, Sample, at_most
from shufflecheck.kernel.gram.interpret import INNER_PRODUCTS, Value, as_number, as_vector
from shufflecheck.kernel.gram.linear import Form, Vector, dot, same_vector, scalar, square
from shufflecheck.kernel.gram.semidefinite import Real, real
from shufflecheck.kernel.gram.space import Space
from shufflecheck.kernel.unrolled.draws import Draw
from shufflecheck.kernel.unrolled.functions import Function, Point, Wanted
from shufflecheck.kernel.unrolled.monomials import LEAST_VALUE
from shufflecheck.kernel.unrolled.statement import GRAM, Statement
from shufflecheck.language.arithmetic import Operation
from shufflecheck_problems.errors import Unsupported

SOLUTION_WORDS = frozenset({"w_star", "x_star", "y_star"})
Component = tuple[Draw, int]


class NotSampled(Unsupported):
    """Something was asked of a point that is not among those of the window, after they were all chosen."""


def curvature_of(statement: Statement, *, mean: bool) -> Curvature | None:
    """What the named assumptions say of each component or, with `mean`, of F."""
    assumed = set(statement.claim.assume)
    if mean:
        assumed |= {name.removeprefix("mean-") for name in assumed - {"mean-smooth"}}
    highs = [statement.constant("L")] if "smooth" in assumed else []
    if mean and "mean-smooth" in assumed:
        highs.append(statement.constant("L_F"))
    # Each is an upper bound, so it does not matter if balls are put in the wrong order.
    high = min(highs, default=None)
    if "strongly-convex" in assumed:
        return Curvature(_below(statement.constant("mu"), high), high)
    if "convex" in assumed:
        return Curvature(fmpq(0), high)
    return None if high is None else Curvature(-high, high)


def _below(low: Real, high: Real | None) -> Real:
    if high is not None and not low <= high:
        raise Unsupported("no function has a modulus of strong convexity above its smoothness")
    return low


def modulus_of(statement: Statement) -> Real | None:
    """That of the strong monotonicity of a game's field, or None if it need not be monotone."""
    if "strongly-monotone" in statement.claim.assume:
        return statement.constant("mu")
    return fmpq(0) if "monotone" in statement.claim.assume else None


class Problem:
    def __init__(self, statement: Statement, space: Space, start: Vector, *, minimiser: bool) -> None:
        """`start` is where the window begins."""
        claim = statement.claim
        self.statement, self.space, self.n = statement, space, statement.setting.n
        self.label = "start"
        """What new points are named after."""
        self.points: list[Point] = []
        self.draws: list[Draw] = []
        """Those that have taken place, in order."""
        self.closed = False
        self._labels: Counter[str] = Counter()
        self._extra: list[Fact] = []

        has_least = bool(claim.words & {"F_star", "Phi_star", *SOLUTION_WORDS})
        self._least = scalar(LEAST_VALUE) if has_least else Form()
        self.regulariser = None
        if "regulariser" in claim.assume:
            self.regulariser = Function(space, "ψ", Curvature(fmpq(0), None))
        self._bounded_sum = has_least and self.regulariser is not None
        nonnegative = has_least and not claim.game and self.regulariser is None
        self.objective = Function(space, "F", curvature_of(statement, mean=True), modulus_of(statement), nonnegative)
        self._component_curvature = curvature_of(statement, mean=False)
        self.envelope = self._envelope("Phi_star" in claim.words) if claim.game else None
        self.to_maximiser: dict[str, Vector] = {}

        self.tilt, self._split = Vector(), Form()
        self._offsets: dict[str, Vector] = {}
        self.solution = self._solution(start) if minimiser else None

    # The functions.

    def _envelope(self, bounded: bool) -> Function | None:
        """Φ(x) = max F(x, ·) has curvature in [−L, max(L, L²/μ₂)], if F is L-smooth and −F is μ₂-PŁ in y.

        Let ∇F change by (a, b) as x moves by d from a maximiser (x, y*), so that ‖a‖² + ‖b‖² ≤ L²‖d‖². The new
        maximiser is within ‖b‖/μ₂, and going there changes ∇F by (c, −b), so ‖c‖² ≤ (L²/μ₂² − 1)‖b‖². By
        Cauchy–Schwarz, ∇Φ changes by ‖a + c‖ ≤ (L²/μ₂)‖d‖. And Φ + L‖·‖²/2 is a maximum of convex functions."""
        assumed, curvature = self.statement.claim.assume, self.objective.curvature
        growth = [name for kind, name in (("dual-pl", "mu2"), ("strongly-monotone", "mu")) if kind in assumed]
        speaks_of_it = self.statement.claim.words & {"Phi", "grad_Phi"}
        if not (growth and speaks_of_it) or curvature is None or curvature.high is None:
            return None
        smooth = real(curvature.high)
        self._growth = self.statement.constant(growth[0])
        high = GRAM.function("Max")(smooth, smooth * smooth / self._growth)
        return Function(self.space, "Φ", Curvature(-smooth, as_number(high)), nonnegative=bounded, blocks=range(1))

    def _solution(self, start: Vector) -> Point:
        claim = self.statement.claim
        if not claim.words & SOLUTION_WORDS:
            raise Unsupported("the claim does not assume that there is a solution")
        if claim.game and "Phi_star" in claim.words and self.objective.modulus is None:
            raise Unsupported("a proof ties Φ* to x_star only in a monotone game")
        if self.envelope is not None and self.objective.modulus is None:
            raise Unsupported("a proof ties Φ to x_star only in a monotone game")
        solution = Point("w*", start + self.space.vector("w* − w"))
        self.points.append(solution)
        at_solution = Sample(solution.name, solution.vector, Vector(), Form())
        self.objective.add(at_solution)
        if self.regulariser is not None:
            self.regulariser.add(at_solution)
            self.tilt, self._split = self.space.vector("∇F(w*)"), self.space.value("ψ(w*)")
        if self.envelope is not None:
            x = self.point(solution.vector.block(0))
            self.envelope.add(Sample(x.name, x.vector, Vector(), Form()))
        return solution

    def new_draw(self, name: str, count: int, *, shuffled: bool) -> Draw:
        return Draw(name, self.objective, self._component_curvature, self.n, count, shuffled=shuffled)

    # Points and samples.

    def point(self, *parts: Value) -> Point:
        """The point w, or (x, y). Points that are certainly equal have one name."""
        vector = as_vector(parts[0]) if len(parts) == 1 else as_vector(parts[0]) + as_vector(parts[1])
        for point in reversed(self.points):
            if same_vector(point.vector, vector):
                return point
        self.points.append(Point(self._new_name(), vector))
        return self.points[-1]

    def _new_name(self) -> str:
        self._require_open()
        self._labels[self.label] += 1
        count = self._labels[self.label]
        return self.label if count == 1 else f"{self.label} #{count}"

    def _require_open(self) -> None:
        if self.closed:
            raise NotSampled("a point was asked for that the window does not have")

    def sample(self, point: Point) -> Sample:
        """Of F. The last complete draw before the point, and the first after it, are sampled there too."""
        if point.name in self.objective.samples:
            return self.objective.samples[point.name]
        self._require_open()
        complete = [draw for draw in self.draws if draw.complete and self.n > 1]
        before = [draw for draw in complete if not draw.knows(point) or draw.all_sampled(point)][-1:]
        after = [draw for draw in complete if draw.knows(point) and draw not in before][:1]
        ridge = self._ridge(point)
        sample = self.objective.at(point, before[0].gradient_of_mean(point) if before else None)
        for draw in before + after:
            draw.spread(point)
        if ridge is not None:
            # The PŁ inequality implies quadratic growth.
            growth = square(self.to_maximiser[point.name]) * self._growth / 2
            self._extra.append(at_most(f"growth[{point.name}]", growth, ridge.value - sample.value))
        return sample

    def _ridge(self, point: Point) -> Sample | None:
        """At the maximiser y* nearest to y, F(x, y*) = Φ(x), and the gradient of F is (∇Φ(x), 0)."""
        if self.envelope is None:
            return None
        top = self.envelope_at(point.vector.block(0))
        move = self.to_maximiser[point.name] = self.space.vector(f"y* − y({point.name})", range(1, 2))
        return self.objective.add(Sample(f"y*({point.name})", point.vector + move, top.gradient, top.value), aside=True)

    def envelope_at(self, x: Value) -> Sample:
        if self.envelope is None:
            raise Unsupported(
                "a proof about Φ needs smoothness and 'dual-pl' or 'strongly-monotone', which make Φ smooth"
            )
        point = self.point(x)
        if point.name not in self.envelope.samples:
            self._require_open()
        return self.envelope.at(point)

    def open(self, draw: Draw, first: Point) -> None:
        """The draw takes place after the point `first` is fixed."""
        self.sample(first)
        draw.open()
        self.draws.append(draw)
        if self.n > 1:
            for point in dict.fromkeys([self.solution or first, first]):
                draw.spread(point)

    def component_sample(self, component: Component, point: Point) -> Sample:
        draw, index = component
        member = draw.members[index]
        if draw not in self.draws:
            self._require_open()
            self.open(draw, point)
        if point.name in member.samples:
            return member.samples[point.name]
        self._require_open()
        unbiased = draw.shuffled and draw.knows(point)
        if unbiased or self.n == 1:
            self.sample(point)
        if point.name not in member.samples and point.name in self.objective.samples and (unbiased or draw.complete):
            draw.spread(point)
        return member.at(point)

    def prox(self, step: Value, vector: Value) -> Vector:
        """x = prox(h, v) means that (v − x)/h is a subgradient of ψ at x."""
        assert self.regulariser is not None
        size = real(as_number(step))
        if not size > 0:
            raise Unsupported("the step of a prox must be positive")
        name = self._new_name()
        subgradient = self.regulariser.next_gradient(name)
        self.points.append(Point(name, as_vector(vector) - (subgradient - self.tilt) * size))
        return self.regulariser.at(self.points[-1], subgradient).point

    def add_descents(self, count: int) -> None:
        """Samples F at w − (k/count)·∇F(w)/L for k = 1, …, count, from each w at which it has been sampled.

        The method does not go there. But an assumption on all points says more if it is imposed at more of them."""
        curvature = self.objective.curvature
        if count == 0:
            return
        if self.statement.claim.game or curvature is None or curvature.high is None:
            raise Unsupported("only a smooth function that is minimised has a step of descent")
        self.label = "descent"
        for sample in list(self.objective.samples.values()):
            for k in range(1, count + 1):
                self.sample(self.point(sample.point - sample.gradient * (fmpq(k, count) / real(curvature.high))))

    def close(self) -> None:
        """No point is added after this. F is first sampled wherever all its components are, and one component that is
        drawn at random wherever none is, so that the assumptions on components can be imposed there."""
        for point in list(self.points):
            covering = [draw for draw in self.draws if draw.all_sampled(point)]
            if any(draw.complete for draw in covering):
                self.sample(point)
            elif point.name in self.objective.samples and point is not self.solution and not covering:
                self.open(self.new_draw(f"the draw at {point.name}", 1, shuffled=True), point)
        self.closed = True

    @property
    def functions(self) -> list[Function]:
        members = [member for draw in self.draws for member in draw.members if self.n > 1]
        return list(filter(None, [self.objective, self.regulariser, self.envelope, *members]))

    def facts(self, wanted: Wanted) -> Iterator[Fact]:
        """All but those of the assumptions that are written out."""
        for function in self.functions:
            yield from function.facts(wanted)
        for draw in self.draws:
            yield from draw.facts()
        yield from self._extra
        if self.regulariser is not None and self._bounded_sum:
            for name in self.objective.samples.keys() & self.regulariser.samples.keys():
                total = self.objective.samples[name].value + self.regulariser.samples[name].value
                yield Fact(f"infimum[F + ψ; {name}]", total)

    # The words of the language.

    def _linear_part(self, point: Point) -> Form:
        """What F has, and ψ lacks, beside the functions that are sampled."""
        if self.solution is None:
            return Form()
        # One vector for each point, so that the term cancels in F + ψ even where its coefficients are balls.
        offset = self._offsets.setdefault(point.name, point.vector - self.solution.vector)
        return dot(self.tilt, offset) - self._split

    def require_own_gradient(self, sample: Sample) -> None:
        """Where F may have a kink, its gradient at w* need not be the subgradient that is 0."""
        curvature = self.objective.curvature
        kinked = curvature is not None and curvature.high is None
        if kinked and self.solution is not None and sample.name == self.solution.name:
            raise Unsupported("without smoothness, the gradients at w_star may be any subgradients")

    def gradient(self, sample: Sample, *, any_subgradient: bool = False) -> Vector:
        if not any_subgradient:
            self.require_own_gradient(sample)
        return sample.gradient + self.tilt if self.tilt else sample.gradient

    def _solution_vector(self) -> Vector:
        if self.solution is None:
            raise Unsupported("the solution is not among the points")
        return self.solution.vector

    def _psi(self, vector: Value) -> Form:
        assert self.regulariser is not None
        point = self.point(vector)
        if point.name not in self.regulariser.samples:
            self._require_open()
        return self.regulariser.value_at(point) - self._linear_part(point)

    def oracles(
        self, component: Callable[[int], Component], *, any_subgradient: bool = False
    ) -> dict[str, Operation[Value]]:
        """`component` says which component a number stands for."""

        def value(*parts: Value) -> Form:
            point = self.point(*parts)
            return self.sample(point).value + self._linear_part(point) + self._least

        def gradient(*parts: Value) -> Vector:
            return self.gradient(self.sample(self.point(*parts)), any_subgradient=any_subgradient)

        def own_value(j: Value, *parts: Value) -> Form:
            draw, index = component(GRAM.whole(j))
            point = self.point(*parts)
            sample = self.component_sample((draw, index), point)
            return sample.value + draw.level(index) + self._linear_part(point) + self._least

        def own_gradient(j: Value, *parts: Value) -> Vector:
            sample = self.component_sample(component(GRAM.whole(j)), self.point(*parts))
            return self.gradient(sample, any_subgradient=any_subgradient)

        if not self.statement.claim.game:
            return INNER_PRODUCTS | {
                "F": value,
                "grad_F": gradient,
                "f": own_value,
                "grad_f": own_gradient,
                "w_star": self._solution_vector,
                "F_star": lambda: self._least,
                "psi": self._psi,
                "prox": self.prox,
            }
        return INNER_PRODUCTS | {
            "F_xy": value,
            "grad_x": lambda x, y: gradient(x, y).block(0),
            "grad_y": lambda x, y: gradient(x, y).block(1),
            "f_xy": own_value,
            "grad_f_x": lambda j, x, y: own_gradient(j, x, y).block(0),
            "grad_f_y": lambda j, x, y: own_gradient(j, x, y).block(1),
            "Phi": lambda x: self.envelope_at(x).value + self._least,
            "grad_Phi": lambda x: self.envelope_at(x).gradient,
            "Phi_star": lambda: self._least,
            "x_star": lambda: self._solution_vector().block(0),
            "y_star": lambda: self._solution_vector().block(1),
        }

"""What a claim's assumptions say at the points that a window visits."""

from dataclasses import dataclass
from fractions import Fraction

from flint import fmpq

from shufflecheck.proofs.bounds import UNIT, Weights
from shufflecheck.proofs.functions import Function, Sample
from shufflecheck.proofs.linear import Form, Linear, Space, Vector, combination, mean, square
from shufflecheck.proofs.statement import DEGREES, Statement
from shufflecheck_problems.assumptions import noise_name
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import to_fmpq

# The interpolation inequality divides by L - mu. A smaller mu only widens the class.
_LARGEST_MU = 1 - fmpq(1, 2**24)


@dataclass(frozen=True)
class Iterate:
    """What is known at the start or end of an epoch, whichever way the components are numbered."""

    sample: Sample
    measures: dict[str, Form]
    vectors: list[tuple[int, Vector]]
    """Each with its block."""
    scalars: list[Form]


class FunctionClass:
    """The objective F (f in a game) of one window, and the rules that its components obey."""

    def __init__(self, statement: Statement, constants: list[str]) -> None:
        claim = statement.claim
        self.game, self.assume = claim.game, set(claim.assume)
        self.values = {name: to_fmpq(value) for name, value in statement.values.items()}
        self.space = Space(len(claim.method.iterates))
        self.constants = {name: self.space.scalar() for name in constants}
        self._pinned = {name: statement.values[name] for name in DEGREES if name in statement.values}

        convex = bool(self.assume & {"convex", "strongly-convex"})
        if self.game and not self.assume >= {"smooth", "dual-pl"}:
            raise Unsupported("a proof about a game needs 'smooth' and 'dual-pl', which make Φ smooth")
        if not convex and "smooth" not in self.assume:
            raise Unsupported("a proof needs 'smooth' or 'convex': nothing else ties two points together")
        high = self.values.get("L")
        low = self.values.get("mu", fmpq(0)) if convex else -self.values["L"]
        self.curvature = (low, high) if high is None else (min(low, high * _LARGEST_MU), high)
        self.length = fmpq(1) if high is None else 1 / high
        """A length, in units of a gradient."""

        self.objective = self.component()
        self.minimiser: Sample | None = None
        distances = "strongly-convex" in self.assume or claim.text.quantity == "last-dist-sq"
        self.has_minimiser = convex and (distances or any(self.limit(c) is not None for c in ("R", "sigma_star")))
        finite = convex or self.assume & {"bounded-below", "pl", "primal-pl"}
        self.infimum = self.space.scalar() * -self.length if finite else None
        """F* or Φ*, where the window's first value of F or Φ is 0."""
        if self.game:
            smooth = self.values["L"]
            self._envelope = Function(self.space, -smooth, max(smooth, smooth**2 / self.values["mu2"]), block=0)

    def component(self) -> Function:
        return Function(self.space, *self.curvature)

    def weighted(self, weights: Weights) -> Form:
        return combination((to_fmpq(weight), self.constants[name]) for name, weight in weights.items())

    def limit(self, name: str) -> Form | None:
        """name**DEGREES[name], or None if nothing keeps it finite."""
        if self._pinned.get(name) == 0:
            return Linear()
        if name in self._pinned:
            return self.weighted({UNIT: Fraction(self._pinned[name]) ** DEGREES[name]})
        return self.constants.get(name)

    def limited(self, form: Form, name: str) -> None:
        if (limit := self.limit(name)) is not None:
            self.space.at_most(form, limit)

    def gradient_of_component(self, gradient: Vector) -> None:
        self.limited(square(gradient), "G")

    def spread(self, gradient: Vector, deviations: list[Vector]) -> None:
        """The components' gradients differ from the objective's by `deviations`."""
        for block in range(len(self.space.dimensions)) if "variance" in self.assume else ():
            variance = mean([square(deviation.block(block)) for deviation in deviations])
            self.limited(variance - square(gradient.block(block)) * self.values["Theta"], noise_name(self.game))

    def start(self, point: Vector) -> Iterate:
        value = self.space.scalar() * -self.length if self.game else Linear()
        sample = self.objective.add(Sample(point, self.space.vector(), value))
        if self.has_minimiser and self.infimum is not None:
            best = point + self.space.vector() * self.length
            self.minimiser = self.objective.add(Sample(best, Linear(), self.infimum))
        return self.iterate(sample)

    def first_iterate(self, iterate: Iterate) -> None:
        for name, measure in (("Delta", "gap"), ("g0", "grad_sq"), ("R", "dist_sq"), ("V0", "potential")):
            if measure in iterate.measures:
                self.limited(iterate.measures[measure], name)

    def iterate(self, sample: Sample) -> Iterate:
        if self.game:
            return self._game_iterate(sample)
        measures, vectors = self._above_infimum(sample, self.objective, "mu_pl"), [(0, sample.gradient)]
        self.gradient_of_component(sample.gradient)
        if self.minimiser:
            offset = sample.point - self.minimiser.point
            vectors.append((0, offset))
            measures["dist_sq"] = square(offset)
        return Iterate(sample, measures, vectors, [measures["gap"]] if "gap" in measures else [])

    def _above_infimum(self, sample: Sample, function: Function, pl_constant: str) -> dict[str, Form]:
        grad_sq = square(sample.gradient)
        if self.infimum is None:
            return {"grad_sq": grad_sq}
        gap = sample.value - self.infimum
        # A gradient step lowers a smooth function by this much, and cannot go below its infimum.
        self.space.at_most(Linear() if function.high is None else grad_sq / (2 * function.high), gap)
        if pl_constant in self.values:
            self.space.at_most(gap, grad_sq / (2 * self.values[pl_constant]))
        return {"grad_sq": grad_sq, "gap": gap}

    def _game_iterate(self, sample: Sample) -> Iterate:
        """With y* the maximiser nearest y: f(x, y*) = Φ(x), its gradient there is (∇Φ(x), 0), and dual-pl
        gives quadratic growth, Φ - f >= μ₂|y - y*|²/2.

        Φ has curvature between -L and κ₂L. Let ∇f change by (a, b) as x moves by d from (x, y*), so that
        |a|² + |b|² <= L²|d|². The new maximiser is within |b|/μ₂, and going there changes ∇f by (c, -b),
        so |c|² <= (κ₂² - 1)|b|². By Cauchy-Schwarz, ∇Φ changes by |a + c| <= κ₂L|d|."""
        x, envelope, mu2 = sample.point.block(0), self._envelope, self.values["mu2"]
        top = envelope.at(x) if envelope.samples else envelope.add(Sample(x, self.space.vector(0), Linear()))
        to_best = self.space.vector(1) * self.length
        self.objective.add(Sample(sample.point + to_best, top.gradient, top.value))
        shortfall, dual_grad_sq = top.value - sample.value, square(sample.gradient.block(1))
        self.space.at_most(square(to_best) * (mu2 / 2), shortfall)
        self.space.at_most(shortfall, dual_grad_sq / (2 * mu2))

        measures = self._above_infimum(top, envelope, "mu1") | {"dual_grad_sq": dual_grad_sq}
        scalars = [shortfall]
        if "gap" in measures:
            measures["potential"] = measures["gap"] * 4 + shortfall
            scalars.append(measures["gap"])
        vectors = [(0, sample.gradient.block(0)), (0, top.gradient), (1, sample.gradient.block(1)), (1, to_best)]
        return Iterate(sample, measures, vectors, scalars)

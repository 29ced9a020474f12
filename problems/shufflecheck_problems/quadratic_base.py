"""What all problems with affine gradients share: exact means, measures as quadratic forms, certificates."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from shufflecheck_problems.assumptions import assumptions
from shufflecheck_problems.base import AffineField, Problem
from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve, root, tidy
from shufflecheck_problems.matrices import Matrix, entries, exact, floats, identity, part
from shufflecheck_problems.rational import Array, Real, from_fmpq, lift, round_up, to_fmpq
from shufflecheck_problems.spectrum import Spectrum
from shufflecheck_problems.variance import BlockVariance, variance_curve

EXACT = "closed form, in exact arithmetic"
_LINEAR, _LAST, _ALL = slice(0, -1), slice(-1, None), slice(None)


@dataclass
class Analysis:
    """What the mean of the components implies. A form is a matrix on (z, 1)."""

    forms: dict[str, Matrix] = field(default_factory=dict)
    constants: dict[str, Constant] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    solution: Matrix | None = None
    """The one nearest the start."""
    tolerant: bool = False


def with_one(point: Matrix) -> Matrix:
    return exact(np.vstack([entries(point), [[1]]]))


def value_at(form: Matrix, point: Matrix) -> Fraction:
    return from_fmpq((with_one(point).transpose() * form * with_one(point))[0, 0])


def around(centre: Matrix) -> Matrix:
    """The map (z, 1) ↦ z − centre."""
    return exact(np.hstack([entries(identity(centre.nrows())), -entries(centre)]))


def sandwich(outer: Matrix, inner: Matrix) -> Matrix:
    return outer.transpose() * inner * outer


class AffineProblem(Problem):
    """∇f_i(z) = H_i z + c_i."""

    @abstractmethod
    def components(self, exact: bool) -> tuple[Array, Array]:
        """H (n, D, D), or (1, D, D) if it is shared, and c (n, D)."""

    @abstractmethod
    def _mean(self) -> Matrix:
        """The mean of [H_i c_i]."""

    @abstractmethod
    def _second_moment(self, rows: slice) -> Matrix:
        """The mean of [H_i c_i]ᵀ[H_i c_i] over these rows, or an upper bound on it."""

    @abstractmethod
    def _smoothness(self) -> Constant: ...

    @abstractmethod
    def _nonconvex_component(self) -> str | None:
        """Why not every component is convex; None if each is."""

    @abstractmethod
    def _strong_convexity(self) -> Fraction | None: ...

    @abstractmethod
    def _largest_gradient(self) -> float:
        """An upper bound on max ‖∇f_i‖ at the start."""

    def _convex_exactly(self) -> bool:
        """Given that no component is clearly nonconvex, whether that needs no tolerance."""
        return True

    def _loss_at_zero(self) -> Fraction:
        return Fraction(0)

    def _covariance(self) -> Matrix | None:
        """Of the c_i, if the Hessian is shared."""
        return None

    @cached_property
    def mean(self) -> Matrix:
        return self._mean()

    @cached_property
    def smoothness(self) -> Constant:
        return self._smoothness()

    @cached_property
    def _second_moments(self) -> list[Matrix]:
        return [self._second_moment(rows) for rows in self.blocks]

    @cached_property
    def _variances(self) -> list[BlockVariance]:
        pairs = zip(self.blocks, self._second_moments, strict=True)
        return [BlockVariance(part(self.mean, rows, _ALL), second) for rows, second in pairs]

    @cached_property
    def analysis(self) -> Analysis:
        return self._analyse()

    def _analyse(self) -> Analysis:
        hessian, offset, start = (part(self.mean, _ALL, _LINEAR), part(self.mean, _ALL, _LAST), exact(self.start))
        last_row = np.append(entries(offset), 2 * to_fmpq(self._loss_at_zero()))
        result = Analysis()
        result.forms["loss"] = exact(np.vstack([entries(self.mean), last_row])) / 2
        result.forms["grad_sq"] = self.mean.transpose() * self.mean
        spectrum = Spectrum(hessian)
        step = spectrum.solve(offset, self._offset_scale()) if spectrum.semidefinite else None
        result.tolerant = spectrum.tolerant
        if step is None:
            reason = "F is linear along a line" if spectrum.semidefinite else "the mean Hessian is indefinite"
            result.failures = dict.fromkeys(("bounded-below", "pl", "convex", "strongly-convex"), reason)
            return result
        result.solution = spectrum.null_part(start) - step
        shift = around(result.solution)
        result.forms["gap"] = sandwich(shift, spectrum.matrix) / 2
        result.forms["dist_sq"] = shift.transpose() * shift
        result.constants = {
            "Delta": Constant(tidy(value_at(result.forms["gap"], start)), EXACT),
            "g0": root(value_at(result.forms["grad_sq"], start), EXACT),
            "mu_pl": spectrum.pl_constant(self.smoothness.value),
        }
        return result

    def _offset_scale(self) -> float:
        """The size of what was averaged: offsets that cancel leave a rounding error of that order."""
        return 0.0

    def _convexity(self, solution: Matrix) -> tuple[dict[str, Constant], dict[str, str]]:
        if reason := self._nonconvex_component():
            return {}, dict.fromkeys(("convex", "strongly-convex"), reason)
        constants = {
            "R": root(value_at(self.analysis.forms["dist_sq"], exact(self.start)), EXACT),
            "sigma_star": root(value_at(self._second_moments[0], solution), EXACT),
        }
        if (mu := self._strong_convexity()) is None:
            return constants, {"strongly-convex": "a component's Hessian is singular"}
        return constants | {"mu": Constant(mu, "least eigenvalue of any component, re-checked exactly")}, {}

    def _certify(self) -> Certificate:
        analysis = self.analysis
        constants, failures = {"L": self.smoothness, **analysis.constants}, dict(analysis.failures)
        curve = variance_curve(self._variances)
        if curve is None:
            failures["variance"] = "the variance grows along a line on which the mean gradient is constant"
        if not self.game:
            if self.smoothness.free:
                constants["G"] = Constant(round_up(self._largest_gradient()), "largest constant gradient")
            else:
                failures["bounded-gradient"] = "a quadratic's gradient is unbounded"
            if analysis.solution is not None:
                more, reasons = self._convexity(analysis.solution)
                constants, failures = constants | more, failures | reasons
        tolerant = set(assumptions(self.game)) if analysis.tolerant else set()
        if any(block.tolerant for block in self._variances):
            tolerant.add("variance")
        if "R" in constants and not self._convex_exactly():
            tolerant.add("convex")
        return Certificate(self.game, constants, curve, failures, tolerant=frozenset(tolerant))

    def on_ball(self, radius: Real) -> Certificate:
        everywhere, size = self.certificate, round_up(radius, 3)
        how = f"triangle inequality, on the ball of radius {float(size):g} around the start"
        found, curve = dict(everywhere.found), everywhere.curve
        if not self.game and "G" not in found:
            found["G"] = Constant(round_up(Fraction(self._largest_gradient()) + self.smoothness.value * size), how)
        if curve is None:
            centre = with_one(exact(self.start))
            curve = VarianceCurve.flat(max(block.on_ball(centre, size) for block in self._variances), how)
        failures = {k: v for k, v in everywhere.failures.items() if k not in ("variance", "bounded-gradient")}
        return replace(everywhere, found=found, curve=curve, failures=failures, radius=size)

    @cached_property
    def _centre(self) -> Array:
        """Floats next to the solution: around them, a tiny error is not lost beside large terms."""
        solution = self.analysis.solution
        return np.zeros(self.d) if solution is None else floats(solution)[:, 0]

    @cached_property
    def _from_centre(self) -> Matrix:
        change = np.eye(self.d + 1)
        change[:-1, -1] = self._centre
        return exact(change)

    @cached_property
    def _forms(self) -> dict[bool, dict[str, Array]]:
        centred = {name: entries(sandwich(self._from_centre, form)) for name, form in self.analysis.forms.items()}
        return {True: centred, False: {name: form.astype(float) for name, form in centred.items()}}

    def measures(self, points: Array) -> dict[str, Array]:
        rigorous = points.dtype == object
        # One coordinate a row, so that every operation runs along the many points.
        shifted = np.ascontiguousarray(points.T) - lift(self._centre, rigorous)[:, None]
        result = {}
        for name, form in self._forms[rigorous].items():
            terms = form[:-1, :-1] @ shifted
            terms += 2 * form[:-1, -1:]
            values = np.einsum("ij,ij->j", terms, shifted) + form[-1, -1]
            result[name] = values if rigorous or name == "loss" else np.maximum(values, 0, out=values)
        return result

    @cached_property
    def _fields(self) -> dict[bool, AffineField]:
        return {}

    def affine(self, exact: bool) -> AffineField | None:
        if exact not in self._fields:
            self._fields[exact] = self._field(exact)
        return self._fields[exact]

    def _field(self, exact: bool) -> AffineField:
        @cache
        def components() -> tuple[Array, Array]:
            # Centring cancels digits, so it is exact wherever that is cheap.
            careful = exact or self.n * self.d**2 <= 20_000
            hessians, offsets = self.components(careful)
            offsets = offsets + hessians @ lift(self._centre, careful)
            return np.broadcast_to(lift(hessians, exact), (self.n, self.d, self.d)), lift(offsets, exact)

        mean, covariance = lift(entries(self.mean * self._from_centre), exact), self._covariance()
        return AffineField(
            components,
            np.ones(self.n, dtype=int),
            mean[:, :-1],
            mean[:, -1],
            None if covariance is None else lift(entries(covariance), exact),
            lift(self._centre, exact),
            lift(lift(self.start, True) - lift(self._centre, True), exact),
            self._forms[exact],
        )

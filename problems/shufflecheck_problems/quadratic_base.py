"""What all problems with affine gradients share: f_i(z) = ½zᵀH_i z + c_iᵀz + a constant.

The mean of the components is formed exactly, and `quadratic_analysis.py` draws the consequences. Each measure is a
quadratic form in (z, 1). It is moved exactly to a centre next to the solution and only then rounded, so that a tiny
error is not lost beside large terms.
"""

from abc import abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from shufflecheck_problems.assumptions import assumptions
from shufflecheck_problems.base import AffineField, Problem, Region
from shufflecheck_problems.certificate import Certificate, Constant, known, root
from shufflecheck_problems.matrices import ALL, LINEAR, Matrix, entries, exact, floats, is_psd, part, sandwich, value_at
from shufflecheck_problems.quadratic_analysis import EXACT, Analysis, MeanQuadratic, analyse_game, analyse_minimisation
from shufflecheck_problems.rational import Array, Real, dot, is_exact, lift
from shufflecheck_problems.spectrum import Spectrum, norm_bound
from shufflecheck_problems.variance import BlockVariance, variance_curve

MAX_DIMENSION = 400


def apply(matrices: Array, z: Array) -> Array:
    """Each matrix times its point, along the leading axes."""
    return np.asarray(matrices @ z[..., None])[..., 0]


class AffineProblem(Problem):
    tolerate = True
    """Whether its numbers are a user's floats, whose rank is judged with a tolerance."""

    @abstractmethod
    def components(self, exact: bool) -> tuple[Array, Array]:
        """Of the k kinds: H (k, D, D), or (1, D, D) if it is shared, and c (k, D)."""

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
    def _strong_convexity(self) -> Constant | None: ...

    @abstractmethod
    def largest_gradient(self) -> Real:
        """An upper bound on max ‖∇f_i‖ at the start."""

    def _convex_exactly(self) -> bool:
        """Given that no component is clearly nonconvex, whether that needs no tolerance."""
        return True

    def _loss_at_zero(self) -> Fraction:
        return Fraction(0)

    def _covariance(self) -> Matrix | None:
        """Of the c_i, if the Hessian is shared."""
        return None

    def _offset_scale(self) -> float:
        """The size of what was averaged: offsets that cancel leave a rounding error of that order."""
        return 0.0

    def _spectrum(self, matrix: Matrix, scale: float) -> Spectrum:
        if not self.tolerate:
            return Spectrum(matrix)
        from shufflecheck_problems.tolerance import TolerantSpectrum

        return TolerantSpectrum(matrix, scale)

    # Constants.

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
    def variances(self) -> list[BlockVariance]:
        pairs = zip(self.blocks, self._second_moments, strict=True)
        return [BlockVariance(part(self.mean, rows, ALL), second, tolerate=self.tolerate) for rows, second in pairs]

    @cached_property
    def analysis(self) -> Analysis:
        mean = MeanQuadratic(self.mean, exact(self.start), self.smoothness.value, self._spectrum, self._offset_scale())
        return analyse_minimisation(mean) if self.split is None else analyse_game(mean, self.split)

    def _certify(self) -> Certificate:
        analysis = self.analysis
        found, failures = {"L": self.smoothness, **analysis.constants}, dict(analysis.failures)
        found["L_F"] = norm_bound([part(self.mean, ALL, LINEAR)], "norm of the mean Hessian, re-checked exactly")
        curve = variance_curve(self.variances)
        if curve is None:
            failures["variance"] = "the variance grows along a line on which the mean gradient is constant"
        if self.game:
            if "R" in found:
                found["sigma_star"] = self._noise_at_solution()
        else:
            self._certify_components(found, failures)
        tolerant = set(assumptions(self.game)) if analysis.tolerant else set()
        if any(block.tolerant for block in self.variances):
            tolerant.add("variance")
        if not self.game and "R" in found and not self._convex_exactly():
            tolerant.add("convex")
        return Certificate(self.game, found, curve, failures, tolerant=frozenset(tolerant))

    def second_moment(self, z: Array) -> Real:
        point = exact(z)
        return sum(value_at(moment, point) for moment in self._second_moments)

    def _noise_at_solution(self) -> Constant:
        return root(self.second_moment(self.solution(exact=True)), EXACT)

    def convexity(self) -> dict[str, Real]:
        found: dict[str, Real] = {}
        if self._nonconvex_component() is None and self._convex_exactly():
            mu = self._strong_convexity()
            found["mu"] = found["mu_F"] = 0 if mu is None else mu.best
        elif is_psd(part(self.mean, ALL, LINEAR)):
            found["mu_F"] = 0
        if found and "mu_F" in self.analysis.constants and not self.analysis.tolerant:
            found["mu_F"] = max(found["mu_F"], self.analysis.constants["mu_F"].best)
        return found

    def _certify_components(self, found: dict[str, Constant], failures: dict[str, str]) -> None:
        if self.smoothness.free:
            found["G"] = known(self.largest_gradient(), "largest constant gradient")
        else:
            failures["bounded-gradient"] = "a quadratic's gradient is unbounded"
        if "R_F" not in found:
            return
        found["sigma_star_F"] = self._noise_at_solution()
        reason = self._nonconvex_component()
        if reason is not None:
            failures["convex"] = failures["strongly-convex"] = reason
            return
        found["R"], found["sigma_star"] = found["R_F"], found["sigma_star_F"]
        mu = self._strong_convexity()
        if mu is None:
            failures["strongly-convex"] = "a component's Hessian is singular"
        else:
            found["mu"] = mu

    def on_ball(self, radius: Real) -> Certificate:
        from shufflecheck_problems.balls import certificate_on_ball

        return certificate_on_ball(self, radius)

    # Oracles of the mean, around the centre.

    @cached_property
    def _centre(self) -> Array:
        solution = self.analysis.solution
        return np.zeros(self.d) if solution is None else floats(solution)[:, 0]

    @cached_property
    def _from_centre(self) -> Matrix:
        change = np.eye(self.d + 1)
        change[:-1, -1] = self._centre
        return exact(change)

    @cached_property
    def _centred_mean(self) -> dict[bool, Array]:
        return _both(self.mean * self._from_centre)

    @cached_property
    def _centred_loss(self) -> dict[bool, Array]:
        rows = entries(self.mean)
        last_row = np.append(rows[:, -1], lift(2 * self._loss_at_zero(), True))
        return _both(sandwich(self._from_centre, exact(np.vstack([rows, last_row])) / 2))

    @cached_property
    def _forms(self) -> dict[bool, dict[str, Array]]:
        centred = {name: _both(sandwich(self._from_centre, form)) for name, form in self.analysis.forms.items()}
        if not self.game:
            centred = {"loss": self._centred_loss, **centred}
        return {exact: {name: form[exact] for name, form in centred.items()} for exact in (True, False)}

    def _at(self, form: Array, z: Array) -> Array:
        shifted = z - lift(self._centre, is_exact(z))
        return np.asarray(dot(shifted @ form[:-1, :-1] + 2 * form[-1, :-1], shifted) + form[-1, -1])

    def _measure(self, name: str, z: Array) -> Array:
        """One that is never negative."""
        forms = self._forms[is_exact(z)]
        if name not in forms:
            raise self._lacks(f"a least value: {self.analysis.failures['bounded-below']}")
        values = self._at(forms[name], z)
        return values if is_exact(z) else np.asarray(np.maximum(values, 0))

    def mean_gradient(self, z: Array) -> Array:
        mean = self._centred_mean[is_exact(z)]
        return np.asarray((z - lift(self._centre, is_exact(z))) @ mean[:, :-1] + mean[:, -1])

    def mean_value(self, z: Array) -> Array:
        return self._at(self._centred_loss[is_exact(z)], z)

    def gap(self, z: Array) -> Array:
        return self._measure("gap", z)

    def solution(self, exact: bool) -> Array:
        if self.analysis.solution is None:
            raise self._lacks("a solution: it has none")
        return lift(entries(self.analysis.solution)[:, 0], exact)

    def least_value(self, exact: bool) -> Array:
        return lift(self.objective(self.solution(exact=True)), exact)

    def best_response(self, x: Array) -> Array:
        if self.analysis.response is None:
            raise self._lacks("the primal function Φ: it is infinite")
        response = lift(entries(self.analysis.response), is_exact(x))
        return np.asarray(x @ response[:, :-1].T + response[:, -1])

    def measures(self, points: Array) -> dict[str, Array]:
        rigorous = is_exact(points)
        # One coordinate a row, so that every operation runs along the many points.
        shifted = np.subtract(points.T, lift(self._centre, rigorous)[:, None], order="C")
        result = {}
        for name, form in self._forms[rigorous].items():
            terms = form[:-1, :-1] @ shifted
            terms += 2 * form[:-1, -1:]
            values = np.einsum("ij,ij->j", terms, shifted) + form[-1, -1]
            result[name] = values if rigorous or name == "loss" else np.maximum(values, 0, out=values)
        return result

    # Quadratic forms.

    def mean_hessian(self, exact: bool) -> Array | None:
        return self._centred_mean[exact][:, :-1]

    def regions(self, exact: bool) -> Sequence[Region]:
        levels = self.value(self.kind_starts, lift(np.zeros(self.d), exact))
        return [Region(*self.components(exact), levels)]

    @cached_property
    def _fields(self) -> dict[bool, AffineField]:
        return {}

    def affine_piece(self, exact: bool) -> AffineField | None:
        if exact not in self._fields:
            self._fields[exact] = self._field(exact)
        return self._fields[exact]

    def _field(self, exact: bool) -> AffineField:
        kinds = len(self.counts)

        @cache
        def components() -> tuple[Array, Array]:
            # Centring cancels digits, so it is exact wherever that is cheap.
            careful = exact or kinds * self.d**2 <= 20_000
            hessians, offsets = self.components(careful)
            offsets = offsets + hessians @ lift(self._centre, careful)
            return np.broadcast_to(lift(hessians, exact), (kinds, self.d, self.d)), lift(offsets, exact)

        mean, covariance = self._centred_mean[exact], self._covariance()
        return AffineField(
            components=components,
            counts=np.array(self.counts),
            mean_hessian=mean[:, :-1],
            mean_offset=mean[:, -1],
            covariance=None if covariance is None else lift(entries(covariance), exact),
            centre=lift(self._centre, exact),
            start=lift(lift(self.start, True) - lift(self._centre, True), exact),
            forms=self._forms[exact],
        )


def _both(matrix: Matrix) -> dict[bool, Array]:
    """Its entries, by whether they are wanted exactly."""
    exactly = entries(matrix)
    return {True: exactly, False: exactly.astype(float)}

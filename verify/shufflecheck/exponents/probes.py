"""Small instances, each built so that one term of a bound dominates. They fit any given constants."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias

from shufflecheck.engines.exact import expectation
from shufflecheck.library import Claim
from shufflecheck.methods import Plan, Schedule
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Real, round_down, round_near

_ZERO, _HALF = Fraction(0), Fraction(1, 2)


@dataclass(frozen=True)
class Workshop:
    """Builds one-dimensional instances with two kinds of component: the first half, then the second.

    The gradients of the two differ by a constant. Under `bounded-gradient` they are Huber functions."""

    claim: Claim
    values: Mapping[str, Real]
    plan: Plan

    def _limit(self, name: str, default: Real = math.inf) -> Real:
        return self.values[name] if name in self.claim.constants else default

    @property
    def _smoothness(self) -> Fraction:
        return Fraction(self._limit("L", 1))

    @property
    def least_curvature(self) -> Fraction:
        return Fraction(max(self._limit(name, 0) for name in ("mu", "mu_pl", "mu1")))

    @property
    def curvature(self) -> Fraction:
        return self.least_curvature or self._smoothness / (2 if self.claim.game else 1)

    def _farthest(self, curvature: Fraction) -> Fraction:
        reach = min(
            math.sqrt(2 * self._limit("Delta") / curvature),
            math.sqrt(self._limit("V0") / (2 * curvature)),
            self._limit("g0") / curvature,
            self._limit("G") / (4 * curvature),
            self._limit("R"),
        )
        return round_down(reach * (1 - 1e-6)) if reach < math.inf else Fraction(1)

    def build(self, curvature: Fraction, start: Fraction | None, *, uneven: bool = False) -> Piecewise:
        """From `start`, or else from as far as the constants allow."""
        n = int(self.values["n"])
        counts = [n // 2, n - n // 2] if n > 1 else [1]
        signs = [Fraction(1), -Fraction(counts[0], counts[1])] if n > 1 else [_ZERO]
        noise = Fraction(min(1, self._limit("G") / 4, *map(self._limit, ("sigma", "sigma_star", "tau"))))
        offsets = [sign * noise * (_HALF if uneven else 1) for sign in signs]
        slopes = [[curvature] for _ in counts]
        if uneven:
            low = self.least_curvature or curvature / 2
            slopes = [[low], [min(2 * low, self._smoothness)]][: len(counts)]
        x = self._farthest(max(slopes)[0]) if start is None else start
        if self.claim.game:
            dual = Fraction(self._limit("mu2", self._smoothness / 2))
            response = _HALF if 2 * max(dual, curvature) <= self._smoothness and not uneven else _ZERO
            pulls = [_ZERO if uneven else offset for offset in offsets]
            return PiecewiseGame(
                slopes, offsets, (x, response * x), curvature=dual, response=response, pulls=pulls, counts=counts
            )
        if "G" not in self.claim.constants:
            return Piecewise(slopes, offsets, x, counts=counts)
        knot = (Fraction(self.values["G"]) - noise) / max(slopes)[0]
        return Piecewise([[0, *row, 0] for row in slopes], offsets, x, knots=(-knot, knot), counts=counts)

    def fits(self, problem: Piecewise) -> bool:
        """Whether its certificate has the claim's assumptions, with the constants at hand."""
        certificate = problem.certificate
        constants = {name: Fraction(self.values[name]) for name in self.claim.constants}
        return not any(map(certificate.failure, self.claim.assume)) and not certificate.rejects(constants)


Probe: TypeAlias = Callable[[Workshop], Piecewise | None]


def far(shop: Workshop) -> Piecewise:
    """Low curvature keeps the corrections of order η small."""
    return shop.build(shop.least_curvature or shop.curvature / 4, None)


def flat(shop: Workshop) -> Piecewise | None:
    """So flat that the run covers a fixed part of the way, however long it is."""
    plan = shop.plan
    reach = plan.schedule.eta * plan.epochs if plan.schedule.constant else plan.schedule.steps(plan.epochs).sum()
    curvature = round_near(float(plan.ratio if shop.claim.game else 1) / float(reach))
    return None if shop.least_curvature else shop.build(min(curvature, shop.curvature), None)


def noise_only(shop: Workshop) -> Piecewise:
    return shop.build(shop.curvature, _ZERO)


def settled(shop: Workshop) -> Piecewise:
    """Under a schedule, from the distance that the noise sustains at η_1, so that there is no transient."""
    if shop.plan.schedule.constant or shop.claim.game:
        return noise_only(shop)
    forever = replace(shop.plan, schedule=Schedule("constant", shop.plan.schedule.eta), epochs=10**6)
    try:
        gradient = math.sqrt(max(0.0, expectation(noise_only(shop), forever, "grad_sq")))
    except Unsupported:
        return noise_only(shop)
    return shop.build(shop.curvature, round_near(min(1.0, gradient / shop.curvature)))


def uneven(shop: Workshop) -> Piecewise:
    """Differing curvatures give reshuffling a bias, which a shared Hessian does not."""
    return shop.build(shop.curvature, _ZERO, uneven=True)

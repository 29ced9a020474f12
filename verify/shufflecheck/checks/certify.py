"""`certify`: a problem's constants, and how each is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from shufflecheck.catalog import ProblemLike, load_problem
from shufflecheck.display import Displayed
from shufflecheck_problems.assumptions import LOWER_BOUNDS, assumptions, constant_names, noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import RANK_TOLERANCE, Certificate, Constant
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, brief, rational, round_down, round_near, round_up
from shufflecheck_reports.schema import Block, Table, Text


def _safe_float(name: str, value: Real) -> float:
    """A float that is still a valid constant."""
    nearest, lower = float(value), name in LOWER_BOUNDS
    unsafe = Fraction(nearest) > value if lower else Fraction(nearest) < value
    return float(np.nextafter(nearest, 0 if lower else np.inf)) if unsafe else nearest


def _shown(name: str, value: Real) -> str:
    return brief(round_down(value) if name in LOWER_BOUNDS else round_up(value))


def certificate_table(certificate: Certificate, used: Mapping[str, Real]) -> Table:
    best, rows = certificate.constants(), list[list[Any]]()
    for name, value in used.items():
        how = best[name].how if name in best and best[name].value == value else "set; certified to be valid"
        rows.append([name, _shown(name, value), how])
    caption = ""
    if certificate.tolerant:
        caption = f"Rank tolerance: what is below {RANK_TOLERANCE:g} of a matrix's scale counts as 0."
    return Table(columns=["constant", "value", "how it is known"], rows=rows, caption=caption)


@dataclass(frozen=True, repr=False)
class CertifyResult(Displayed):
    problem: Problem
    certificate: Certificate
    constants: dict[str, Fraction]
    """Those that hold everywhere, or within `certificate.radius` of the start if one was asked for."""

    @property
    def failures(self) -> dict[str, str]:
        reasons = {name: self.certificate.failure(name) for name in assumptions(self.problem.game)}
        return {name: reason for name, reason in reasons.items() if reason}

    @property
    def of_the_mean(self) -> dict[str, Constant]:
        """mu, R and sigma_star as a claim gets them that assumes only the mean to be convex, where that is more."""
        own, mean = self.certificate.found, self.certificate.under(["mean-strongly-convex"]).found
        better = (name for name in mean if name not in own or own[name].value != mean[name].value)
        return {name: mean[name] for name in better}

    def curve(self) -> list[tuple[float, float]]:
        """Some certified (Θ, σ) pairs."""
        curve = self.certificate.curve
        if curve is None:
            return []
        least = curve.least_theta
        thetas = [round_near(least * factor, 4) for factor in (1.1, 2, 10)] if least else [Fraction(0), Fraction(1)]
        return [(float(t), _safe_float("sigma", s)) for t in thetas if (s := curve.sigma(t)) is not None]

    def as_json(self) -> dict[str, Any]:
        known = {name: _safe_float(name, value) for name, value in self.constants.items()}
        return {
            "problem": self.problem.name,
            "n": self.problem.n,
            "d": self.problem.d,
            "blocks": [block.stop - block.start for block in self.problem.blocks],
            "constants": {name: known.get(name) for name in constant_names(self.problem.game)},
            "how": {row[0]: row[2] for row in certificate_table(self.certificate, self.constants).rows},
            "of_the_mean": {name: _safe_float(name, constant.value) for name, constant in self.of_the_mean.items()},
            "failures": self.failures,
            "curve": self.curve(),
            "declared": self.certificate.declared,
            "rank_tolerance": RANK_TOLERANCE if self.certificate.tolerant else None,
            "radius": self.certificate.radius and float(self.certificate.radius),
        }

    def blocks(self) -> list[Block]:
        kind = "declared" if self.certificate.declared else "certified"
        table = certificate_table(self.certificate, self.constants)
        for name, constant in self.of_the_mean.items():
            table.rows.append([f"{name}, for the mean", _shown(name, constant.value), constant.how])
        return [
            Text(text=f"{self.problem.name}: n = {self.problem.n:,}, d = {self.problem.d:,}; {kind} constants"),
            table,
            *(Text(text=f"not {name}: {reason}") for name, reason in self.failures.items()),
        ]


def certify(
    problem: ProblemLike, *, set: Mapping[str, Real | str] | None = None, radius: Real | str | None = None
) -> CertifyResult:
    """`set` picks Θ or loosens a constant. With `radius`, G, σ and τ may hold only on that ball."""
    problem = load_problem(problem)
    if radius is not None and rational(radius, "radius") <= 0:
        raise InputError("the radius must be positive")
    certificate = problem.certificate if radius is None else problem.on_ball(rational(radius))
    chosen = {name: rational(value, name) for name, value in (set or {}).items()}
    for name in chosen:
        if name not in constant_names(problem.game):
            raise unknown("constant", name, constant_names(problem.game))
    if "Theta" in chosen:
        certificate = certificate.at_theta(chosen["Theta"])
    constants = {name: constant.value for name, constant in certificate.constants().items()} | chosen
    if ("Theta" in constants) != (noise_name(problem.game) in constants):
        raise InputError(f"no finite {noise_name(problem.game)} is certified for that Theta")
    if chosen and (reason := certificate.rejects(constants)):
        raise InputError(reason)
    return CertifyResult(problem, certificate, constants)

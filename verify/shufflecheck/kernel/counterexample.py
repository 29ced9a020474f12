"""What makes a counterexample: a problem and a setting that the claim covers, on which E[quantity] > E[bound].

The claim covers them if the setting meets every requirement exactly, and there is positive evidence for every
assumption. Both sides are then enclosed, as rationals or balls, and one is above the other only if all its points are.
Which engine and precision to try is the caller's choice. A poor choice may fail to decide, but never errs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias, assert_never, cast

from flint import arb

from shufflecheck.kernel.certify import unmet_assumption
from shufflecheck.kernel.runs.history import History, clock_of, fails_on_the_run, paths_of
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import RIGOROUS, Exact, Scalar, Undefined
from shufflecheck.language.claim import Claim
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.precision import working_precision

EngineName: TypeAlias = Literal["moments", "paths", "rationals"]
"""Second moments in balls; every path in balls; every path in rationals, for as long as they stay short."""
PRECISIONS = (192, 768, 3072, 12288, 49152)


@dataclass(frozen=True)
class Evidence:
    engine: EngineName
    bits: int


_ENGINES: tuple[EngineName, ...] = ("moments", "paths", "rationals")
EVERY_ATTEMPT = tuple(Evidence(engine, bits) for engine in _ENGINES for bits in PRECISIONS)


@dataclass(frozen=True)
class Comparison:
    """Enclosures of E[quantity] and E[bound]."""

    value: Scalar
    bound: Scalar
    evidence: Evidence

    @property
    def above(self) -> bool:
        return bool(arb(self.bound).is_finite() and self.value > self.bound)

    @property
    def within(self) -> bool:
        return bool(arb(self.bound).is_finite() and self.value <= self.bound)

    @property
    def sharp(self) -> bool:
        """Whether the figures are worth showing. A verdict needs only the sign of their difference."""
        value, bound = arb(self.value), arb(self.bound)
        return bool(value.rad() + bound.rad() * 1e-9 <= 1e-9 * max(value.abs_upper(), 1e-9 * bound.abs_upper()))

    @property
    def tight(self) -> bool:
        """Whether it is undecided although both sides are known to 60 digits."""
        value, bound = arb(self.value), arb(self.bound)
        narrow = value.rad() + bound.rad() <= 1e-60 * max(bound.abs_upper(), arb(1e-100))
        return bound.is_finite() and narrow and not self.above and not self.within

    @property
    def ratio(self) -> float:
        """It may be finite where value and bound are too small or too large for a float."""
        if self.bound > 0:
            return float(arb(self.value) / self.bound)
        return float("inf" if self.above else "nan")


@dataclass(frozen=True)
class Instance:
    """A problem and a setting that the claim covers, and what they give."""

    problem: Problem
    setting: Setting
    comparison: Comparison

    @property
    def claim(self) -> Claim:
        return self.setting.claim

    @property
    def refutes(self) -> bool:
        return self.comparison.above


def require_covered(problem: Problem, setting: Setting) -> None:
    """Raises `Inapplicable` unless the claim covers them, apart from assumptions that speak of the run."""
    reason = setting.unmet() or unmet_assumption(setting.claim, problem, setting.values, setting.schedule)
    if reason is not None:
        raise Inapplicable(reason)


def compare(problem: Problem, setting: Setting, evidence: Evidence) -> Comparison:
    """Raises `Inapplicable` if an assumption that speaks of the run is not seen to hold."""
    with working_precision(evidence.bits):
        match evidence.engine:
            case "moments":
                value, bound = _from_moments(problem, setting)
            case "paths" | "rationals":
                value, bound = _on_every_path(problem, setting, in_balls=evidence.engine == "paths")
            case _:
                assert_never(evidence.engine)
    return Comparison(cast(Scalar, value), cast(Scalar, bound), evidence)


def _from_moments(problem: Problem, setting: Setting) -> tuple[Exact, Exact]:
    from shufflecheck.kernel.runs.moments.expectation import sides

    value, bound = sides(problem, setting)
    return cast(Exact, value), cast(Exact, bound)


def checked_history(problem: Problem, setting: Setting, *, in_balls: bool) -> History[Exact]:
    """The run on every path. Raises `Inapplicable` unless the assumptions that speak of it hold on each."""
    claim, clock = setting.claim, clock_of(setting)
    history = History(setting, Stepper(problem, clock, RIGOROUS, in_balls=in_balls), paths_of(problem, claim, clock))
    for inequality in claim.inequalities:
        if inequality.on_the_run and fails_on_the_run(inequality, setting, history.scope):
            raise Inapplicable(f"the assumption {inequality.text} is not seen to hold on every path")
    return history


def _on_every_path(problem: Problem, setting: Setting, *, in_balls: bool) -> tuple[Exact, Exact]:
    claim, history = setting.claim, checked_history(problem, setting, in_balls=in_balls)
    return history.mean(claim.quantity.rigorous(history.scope)), history.mean(claim.bound.rigorous(history.scope))


def decide(problem: Problem, setting: Setting, attempts: Iterable[Evidence] = EVERY_ATTEMPT) -> Comparison:
    """The first comparison that decides with sharp figures, or else the best one."""
    best: Comparison | None = None
    reason = "no engine can enclose its value at this size"
    spent: set[EngineName] = set()
    for evidence in attempts:
        if evidence.engine in spent:
            continue
        try:
            comparison = compare(problem, setting, evidence)
        except (Inapplicable, Unsupported, Undefined, TooLarge) as error:
            reason = str(error)
            spent.add(evidence.engine)
            continue
        if best is None or not (best.above or best.within):
            best = comparison
        if comparison.sharp and (comparison.above or comparison.within):
            return comparison
        if comparison.tight:
            spent.add(evidence.engine)
    if best is None:
        raise Inapplicable(reason)
    return best


def confirm(problem: Problem, setting: Setting, attempts: Iterable[Evidence] = EVERY_ATTEMPT) -> Instance:
    """Trusts nothing. Raises `Inapplicable` unless the claim covers the instance and its sides can be enclosed."""
    require_covered(problem, setting)
    return Instance(problem, setting, decide(problem, setting, attempts))

"""The one chooser of engines.

An engine gives E[quantity] and E[bound] without sampling. It says which numbers it supports, or why it leaves a claim,
and roughly what it costs. The cheapest goes first. One may still give up on the way, as the moments do when they meet
a quantity that is not quadratic, and the next then takes over."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, cast

import numpy as np
from flint import arb

from shufflecheck.engines.costs import MomentCosts, path_count, paths_seconds, terms_of
from shufflecheck.engines.exact import Exact
from shufflecheck.engines.moments import Numbers, arithmetic_of, float_steps, moments_in
from shufflecheck.engines.quantity import named_measure
from shufflecheck.kernel import counterexample
from shufflecheck.kernel.counterexample import PRECISIONS, Comparison, Evidence, Instance, checked_history
from shufflecheck.kernel.runs.history import History, clock_of, interchangeable, paths_of
from shufflecheck.kernel.runs.moments.expectation import Expectations, whole_epochs
from shufflecheck.kernel.runs.moments.forms import Constant
from shufflecheck.kernel.runs.moments.laws import chain_for
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.kernel.runs.paths import MAX_DRAWS
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS, Float, Scalar
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.method import WrittenMethod, program_of
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array

MAX_SECONDS = 60.0
"""Of estimated cost, for a verdict."""
_COMPILING_SECONDS = 0.02
"""What a compiled run is charged for starting. Its true cost, about a second, comes once for each form of method."""

Over: TypeAlias = tuple[str, Sequence[int]] | None
"""A name, such as a lemma's t, and the rising values that it takes in turn on one run."""
Sides: TypeAlias = list[tuple[Constant, Constant]]


class Engine(ABC):
    name: str

    def __init__(self, problem: Problem, setting: Setting, over: Over = None) -> None:
        self.problem, self.setting, self.over = problem, setting, over
        if over is not None and over[0] == "t":
            self.setting = setting.with_values(t=over[1][-1]) if "t" in setting.chosen else setting
        self.claim, self.clock = setting.claim, clock_of(self.setting)

    @abstractmethod
    def require_supported(self, numbers: Numbers) -> None:
        """Raises `Unsupported`, with the reason."""

    @abstractmethod
    def seconds(self, numbers: Numbers) -> float: ...

    @abstractmethod
    def evaluate(self, numbers: Numbers) -> Sides:
        """One pair, or one for each value of `over`."""

    def scopes(self, scope: Scope[Constant], numbers: Numbers) -> list[Scope[Constant]]:
        if self.over is None:
            return [scope]
        name, values = self.over
        return [scope | {name: arithmetic_of(numbers).number(value)} for value in values]

    def terms(self, *, squared: bool = False) -> float:
        with np.errstate(all="ignore"):
            sides, scope = (self.claim.quantity, self.claim.bound), self.setting.scope(FLOATS)
            once = sum(terms_of(side.expr, scope, squared=squared) for side in sides)
        if self.over is None:
            return once
        name, values = self.over
        return once * len(values) if name == "t" else len(values) + once * sum(values) / values[-1]


class ByMoments(Engine):
    name = "moments"

    @cached_property
    def _steps(self) -> AffineSteps:
        return float_steps(self.problem, self.clock)

    @cached_property
    def _measured(self) -> Exact | None:
        """A named quantity is one of the problem's own measures, and floats can read it with little overhead."""
        claim, measure = self.claim, named_measure(self.claim)
        plain = claim.bound.static and claim.clock == "epochs" and not claim.lemma and not self.problem.regularised
        if measure is None or not plain or measure.measure not in self._steps.field.forms:
            return None
        return Exact(self.problem, self.setting.plan)

    def require_supported(self, numbers: Numbers) -> None:
        if numbers == "rationals" or (numbers != "floats" and self.problem.rounded):
            raise Unsupported("moments are not computed in these numbers")
        if numbers != "floats" and any(inequality.on_the_run for inequality in self.claim.inequalities):
            raise Unsupported("moments cannot show that an assumption holds on every path")
        chain_for(self._steps, whole_epochs=whole_epochs(self.claim))

    def seconds(self, numbers: Numbers) -> float:
        if numbers == "floats" and self._measured:
            return self._measured.seconds(len(self.over[1]) if self.over else 1)
        whole = whole_epochs(self.claim)
        costs = MomentCosts(self._steps, chain_for(self._steps, whole_epochs=whole), numbers)
        terms = self.terms(squared=costs.squares)
        if self.claim.clock == "steps" and self.clock.law(1).permutes:
            terms = max(terms, min(self.terms(), self.clock.per_epoch * terms))
        return costs.seconds(terms, inside=not whole)

    def evaluate(self, numbers: Numbers) -> Sides:
        claim, measure = self.claim, named_measure(self.claim)
        parameters = self.setting.scope(arithmetic_of(numbers))
        if numbers == "floats" and self._measured and measure:
            values = self._measured.values(measure, self.over[1] if self.over else [self.setting.T])
            bounds = [claim.bound.floats(cast(Scope[Float], scope)) for scope in self.scopes(parameters, numbers)]
            return list(zip(values, bounds, strict=True))
        moments = moments_in(numbers, self.problem, self.clock, whole_epochs=whole_epochs(claim))
        expectations = Expectations(moments, parameters)
        sides = []
        for scope in self.scopes(cast(Scope[Constant], expectations.scope), numbers):
            value, bound = (expectations.of(side.expr, scope) for side in (claim.quantity, claim.bound))
            sides.append((value, bound))
        expectations.require_inside()
        return sides


class ByPaths(Engine):
    """The kernel's reference run, along every path."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return "enumeration" if self.paths > 1 else "reference"

    @cached_property
    def paths(self) -> float:
        return path_count(self.clock, interchangeable(self.problem, self.claim), tables=bool(self.claim.method.tables))

    def require_supported(self, numbers: Numbers) -> None:
        program_of(self.claim.method)
        if numbers == "bounded" or (numbers != "floats" and (self.problem.rounded or not self.problem.rigorous)):
            raise Unsupported(f"{self.problem.name} cannot be evaluated in intervals")
        self.require_few()

    def require_few(self) -> None:
        if self.paths * self.clock.steps * self.clock.plan.batch > MAX_DRAWS:
            raise Unsupported("there are too many paths to list" if self.paths > 1 else "the run is too long")

    def seconds(self, numbers: Numbers) -> float:
        return paths_seconds(self.problem, self.clock, self.paths, self.terms(), numbers)

    def evaluate(self, numbers: Numbers) -> Sides:
        claim, problem = self.claim, self.problem
        if numbers == "floats":
            run = History(self.setting, Stepper(problem, self.clock, FLOATS), paths_of(problem, claim, self.clock))
            scopes = cast(list[Scope[Float]], self.scopes(cast(Scope[Constant], run.scope), numbers))
            return [(run.mean(claim.quantity.floats(s)), run.mean(claim.bound.floats(s))) for s in scopes]
        history = checked_history(problem, self.setting, in_balls=numbers == "balls")
        return [
            (history.mean(claim.quantity.rigorous(scope)), history.mean(claim.bound.rigorous(scope)))
            for scope in self.scopes(cast(Scope[Constant], history.scope), numbers)
        ]


class ByCompiledRuns(ByPaths):
    """The same paths in float64, on the engine that samples. It also runs a method's own Python."""

    @property
    def name(self) -> str:  # type: ignore[override]
        if self.paths > 1:
            return "enumeration"
        return "compiled" if isinstance(self.claim.method, WrittenMethod) else "reference"

    def require_supported(self, numbers: Numbers) -> None:
        if numbers != "floats":
            raise Unsupported("compiled runs are in float64")
        if self.paths > 1:
            self.require_few()

    def seconds(self, numbers: Numbers) -> float:
        clock, compiled = self.clock, isinstance(self.claim.method, WrittenMethod)
        step = 1e-8 * (2 + self.problem.d / 20) if compiled and self.problem.rigorous else 3e-5
        listing = 2e-6 + 3e-8 * clock.n if self.paths > 1 else 0
        draws = self.paths * clock.steps * clock.plan.batch
        return _COMPILING_SECONDS + draws * (step + listing) + self.paths * self.terms() * 1e-6

    def evaluate(self, numbers: Numbers) -> Sides:
        from shufflecheck.engines.sides import sides

        listed, weights = None, np.ones(1)
        if self.paths > 1:
            paths = paths_of(self.problem, self.claim, self.clock)
            listed, weights = paths.listed(self.clock), paths.probabilities(exact=False)
        found = sides(self.problem, self.setting, paths=listed, weights=weights, over=self.over)
        return list(zip(np.atleast_1d(weights @ found.quantity), np.atleast_1d(weights @ found.bound), strict=True))


@dataclass(frozen=True)
class Offer:
    seconds: float
    engine: Engine
    numbers: Numbers
    bits: int = 53

    @property
    def evidence(self) -> Evidence:
        if isinstance(self.engine, ByMoments):
            return Evidence("moments", self.bits)
        return Evidence("paths" if self.numbers == "balls" else "rationals", self.bits)


@dataclass(frozen=True)
class Estimate:
    """In float64, with one entry for each value of `over`. What left float64's range is infinite or nan."""

    values: Array
    bounds: Array
    engine: str


class Chooser:
    def __init__(self, problem: Problem, setting: Setting, over: Over = None) -> None:
        self._engines = [kind(problem, setting, over) for kind in (ByMoments, ByPaths, ByCompiledRuns)]
        self.reasons: dict[str, str] = {}
        """Why each engine left the claim."""

    def offers(self, *kinds: Numbers) -> list[Offer]:
        """Cheapest first, but rationals after balls: they are needed only for a tie."""
        offers = []
        for engine in self._engines:
            for numbers in kinds:
                try:
                    engine.require_supported(numbers)
                except (Unsupported, TooLarge) as reason:
                    self._note(engine, numbers, str(reason))
                    continue
                seconds = engine.seconds(numbers)
                if numbers in ("floats", "bounded"):
                    offers.append(Offer(seconds, engine, numbers))
                    continue
                offers += [Offer(seconds * (1 + (bits / 3000) ** 1.6), engine, numbers, bits) for bits in PRECISIONS]
        return sorted(offers, key=lambda offer: (offer.numbers == "rationals", offer.seconds))

    def _note(self, engine: Engine, numbers: Numbers, reason: str) -> None:
        if numbers in ("floats", "balls") and not isinstance(engine, ByCompiledRuns):
            self.reasons.setdefault("moments" if isinstance(engine, ByMoments) else "enumeration", reason)

    def _evaluated(
        self, kinds: Sequence[Numbers], seconds: float, spent: set[object], for_paths: float = math.inf
    ) -> Iterator[tuple[Offer, Sides]]:
        for offer in self.offers(*kinds):
            if {offer.engine, (offer.engine, offer.numbers)} & spent:
                continue
            if offer.seconds > seconds or (offer.seconds > for_paths and isinstance(offer.engine, ByPaths)):
                self._note(offer.engine, offer.numbers, "it would take too long")
                continue
            try:
                with np.errstate(all="ignore"), working_precision(max(offer.bits, PRECISIONS[0])):
                    sides = offer.engine.evaluate(offer.numbers)
            except (Unsupported, TooLarge) as reason:
                self._note(offer.engine, "balls", str(reason))
                spent.add((offer.engine, "bounded") if offer.numbers == "bounded" else offer.engine)
            else:
                yield offer, sides

    def estimate(self, seconds: float = math.inf) -> Estimate | None:
        for offer, sides in self._evaluated(["floats"], seconds, set()):
            values, bounds = np.array(sides, dtype=float).T
            return Estimate(values, bounds, offer.engine.name)
        return None

    def enclose(
        self, seconds: float = MAX_SECONDS, *, for_paths: float = math.inf, bounded: bool = True
    ) -> tuple[list[Comparison], str] | None:
        """The first enclosures that all decide with sharp figures, or else the best; and the engine's name.

        Raises `Inapplicable` if an assumption that speaks of the run is not seen to hold, even in rationals."""
        best, spent, failure = None, set[object](), None
        for kinds in cast(list[list[Numbers]], [["bounded", "balls"] if bounded else ["balls"], ["rationals"]]):
            try:
                for offer, sides in self._evaluated(kinds, seconds, spent, for_paths):
                    found = [Comparison(cast(Scalar, v), cast(Scalar, b), offer.evidence) for v, b in sides]
                    if best is None or _undecided(found) <= _undecided(best[0]):
                        best = found, offer.engine.name
                    if any(one.above for one in found) or all(one.within and _legible(one) for one in found):
                        return best
                    if offer.bits > PRECISIONS[0] and all(one.within or one.tight for one in found):
                        spent.add((offer.engine, offer.numbers))
            except Inapplicable as reason:
                failure = reason
            if best is not None and not _undecided(best[0]):
                break
        if best is None and failure is not None:
            raise failure
        return best

    def attempts(self, seconds: float = MAX_SECONDS) -> list[Evidence]:
        """For the kernel."""
        return [offer.evidence for offer in self.offers("balls", "rationals") if offer.seconds <= seconds]


def _legible(comparison: Comparison) -> bool:
    """Whether its figures are right to the digits that are shown."""
    return comparison.sharp or arb(comparison.value).rel_accuracy_bits() >= 17


def _undecided(comparisons: Sequence[Comparison]) -> int:
    return 0 if any(one.above for one in comparisons) else sum(not one.within for one in comparisons)


def expected(problem: Problem, setting: Setting, *, seconds: float = math.inf) -> tuple[float, float] | None:
    """E[quantity] and E[bound] in float64, or None if only sampling can give them at this cost."""
    estimate = Chooser(problem, setting).estimate(seconds)
    return None if estimate is None else (float(estimate.values[0]), float(estimate.bounds[0]))


def confirm(problem: Problem, setting: Setting, *, seconds: float = MAX_SECONDS) -> Instance:
    """The kernel's `confirm`, with the cheapest engine first, and none whose estimated cost is past `seconds`."""

    def attempts() -> Iterator[Evidence]:
        # The kernel asks for these only once it knows that the claim covers the instance.
        yield from Chooser(problem, setting).attempts(seconds)

    return counterexample.confirm(problem, setting, attempts())

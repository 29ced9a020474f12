"""Making the prover's counterexample small enough for a person to check.

It has no coordinates to shrink, but it shows at which sizes and steps the claim fails. With those pinned, the search's
own families often hold a plainer one. If they do not, it loses directions and digits while it still refutes."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product
from random import Random

import numpy as np

from shufflecheck.engines.choice import confirm
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.language.deadline import OutOfTime, seconds_left, time_limit
from shufflecheck.language.parameters import Role
from shufflecheck.language.setting import Setting
from shufflecheck.search.climb import climb
from shufflecheck.search.confirming import confirmed, shrunk
from shufflecheck.search.demands import Demands, Pins
from shufflecheck.search.families.base import Family
from shufflecheck.search.families.line import AroundAMean, SeparateKinds, Shape
from shufflecheck.search.families.maxima import Maximum
from shufflecheck.search.families.quadratics import FreeQuadratics
from shufflecheck.search.regions import Regime, Region
from shufflecheck.search.shrink import kept_score
from shufflecheck.search.trial import NOT_ADMISSIBLE, SUSPECT, Judge
from shufflecheck_problems.base import Problem
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.rational import round_up
from shufflecheck_problems.stored import problem_data, problem_from_data

_TRIALS, _SHRINKING_TRIALS = 200, 500
_CONFIRMING_SECONDS = 1.0
_DIGITS = (1, 2, 3, 4, 6)
_THERE = Regime("at the prover's parameters")
_OF_THE_CLASS = ("mu", "L")
"""The keys of a stored problem that are the claim's own curvatures."""
_VECTORS = ("slopes", "points", "tilts", "start", "minimiser")
"""Of a stored `Envelope`."""


def _plainer_families(demands: Demands, found: Instance) -> Iterator[Family]:
    """The least dimension first."""
    kinds = min(len(found.problem.counts), 3)
    shapes = (Shape.QUADRATIC, Shape.HUBER, Shape.CORNER)
    yield from (AroundAMean(shape) for shape in shapes if shape.suits(demands))
    yield SeparateKinds(kinds, 3)
    if found.problem.d == 1 or demands.game:
        return
    if not demands.bounded_gradient:
        yield FreeQuadratics(2, kinds)
    if not demands.smooth:
        yield Maximum(2, 3)


def _in_a_family(demands: Demands, found: Instance) -> Instance | None:
    parameters = demands.claim.parameters
    pinned = {
        name: value
        for name, value in found.setting.chosen.items()
        if parameters[name].degree is None and parameters[name].role is not Role.OWN and name != "d"
    }
    there = Demands(demands.claim, Pins({**pinned, **demands.pins.values}, demands.pins.steps))
    for family in _plainer_families(there, found):
        judge = Judge(there, trials=_TRIALS)
        best = climb(judge, Region(family, _THERE), Random(0))
        if best is not None and best.score > SUSPECT:
            with suppress(*NOT_ADMISSIBLE):
                small = confirmed(judge, shrunk(judge, best, _SHRINKING_TRIALS), _CONFIRMING_SECONDS)
                if small.refutes:
                    return small
    return None


def _rounded_entry(entry: object, digits: int) -> object:
    """Of a stored problem, whose rationals are text. An array keeps so many digits of its largest number."""
    if isinstance(entry, list) and entry and isinstance(entry[0], list) and len({len(row) for row in entry}) > 1:
        return [_rounded_entry(row, digits) for row in entry]
    texts = np.array(entry, dtype=object)
    if not texts.size or not all(isinstance(text, str) for text in texts.flat):
        return entry
    numbers = [Fraction(text) for text in texts.flat]
    largest = max(map(abs, numbers))
    places = digits - 1 - math.floor(math.log10(largest or 1))
    return np.reshape([str(round(number, places)) for number in numbers], texts.shape).tolist()


def _first_coordinates(entry: object, d: int) -> object:
    """Of the vectors in nested lists."""
    if not isinstance(entry, list):
        return entry
    if isinstance(entry[0], list):
        return [_first_coordinates(row, d) for row in entry]
    return entry[:d]


def _rounded_problem(problem: Problem, d: int, digits: int) -> Problem:
    """The prover puts the directions in which most happens first."""
    data = problem_data(problem)
    if d < problem.d:
        data |= {key: _first_coordinates(data[key], d) for key in _VECTORS}
    rounded = {key: _rounded_entry(data[key], digits) for key in data.keys() - {"family", *_OF_THE_CLASS}}
    new = problem_from_data(data | rounded)
    if isinstance(new, Envelope) and new.minimiser is not None and not new.optimum_known:
        return new.with_minimiser(new.minimiser)
    return new


def _refitted(demands: Demands, setting: Setting, problem: Problem, digits: int) -> Setting:
    """The constants that measure the instance's size, such as R, follow it."""
    claim = demands.claim
    best = problem.best_constants(claim.assume)
    sized = (name for name in claim.constants if claim.parameters[name].degree is not None)
    free = (name for name in sized if name in best and name in setting.chosen and name not in demands.pins.values)
    return setting.with_values(**{name: round_up(best[name], digits + 1) for name in free})


def _with_round_numbers(demands: Demands, found: Instance) -> Instance | None:
    least = math.exp(kept_score(math.log(found.comparison.ratio))) if found.comparison.ratio > 1 else 0.0
    fewer = range(1, min(found.problem.d, 4)) if isinstance(found.problem, Envelope) else ()
    for d, digits in product((*fewer, found.problem.d), _DIGITS):
        with suppress(*NOT_ADMISSIBLE):
            problem = _rounded_problem(found.problem, d, digits)
            rounder = confirm(problem, _refitted(demands, found.setting, problem, digits), seconds=_CONFIRMING_SECONDS)
            if rounder.refutes and not rounder.comparison.ratio < least:
                return rounder
    return None


def simplified(demands: Demands, found: Instance) -> Instance:
    """A counterexample that the kernel has confirmed anew, or else `found`. It takes at most half of the time left."""
    with suppress(OutOfTime), time_limit(seconds_left() / 2):
        return _in_a_family(demands, found) or _with_round_numbers(demands, found) or found
    return found

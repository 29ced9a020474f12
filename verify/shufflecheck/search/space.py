"""Everything that a claim quantifies over, as coordinates, and the instance, order and steps of a candidate."""

from fractions import Fraction
from random import Random

import numpy as np

from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import Direction, Role
from shufflecheck.language.schedules import CLASSES, PROFILES, Schedule
from shufflecheck.search.coordinates import Candidate, Coordinate, choice
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import Family, Values
from shufflecheck.search.regions import AGAINST_THE_RUN, AT_THE_OPTIMUM, NEVER_RISING, NO_NOISE, STEPS
from shufflecheck_problems.base import Problem
from shufflecheck_problems.copies import MAX_DIMENSION, Copies
from shufflecheck_problems.regularising import regularise

_REVERSALS = (2, 4, 6, 12, 56, 240, 992, 4032, 1366, 2730)
"""Bit t says whether epoch t + 1 of a period goes backwards."""
_PENALTY = Coordinate("log", (0.0, 1.0), 1e-3, 1e3, 0.7, minor=False)


def _sizes(demands: Demands, family: Family) -> dict[str, Coordinate]:
    (least_n, most_n), (least_T, most_T) = demands.sizes["n"], demands.sizes["T"]
    least_n = min(max(least_n, family.least_n), most_n)
    usual_n = tuple(min(max(n, least_n), most_n) for n in (1, 2, 2, 4))
    usual_T = tuple(min(max(T, least_T), most_T) for T in (1, 2, 3))
    return {
        "n": Coordinate("count", usual_n, least_n, most_n, minor=False),
        "T": Coordinate("count", usual_T, least_T, most_T, 0.25, minor=False),
    }


def _placement(demands: Demands) -> dict[str, Coordinate]:
    """What can be done to an instance of any family."""
    curvature, length = demands.unit_curvature, demands.unit_length
    found = {
        "copies": Coordinate("count", (1,), 1, min(demands.sizes["d"][1], MAX_DIMENSION // 2), 0.97),
        "share": Coordinate("odds", (0.5,), 1e-6, 1 - 1e-6, 0.7),
        "scale": Coordinate("log", (curvature,), 1e-4 * curvature, 1e4 * curvature, 0.9),
        "length": Coordinate("log", (length,), 1e-6 * length, 1e6 * length, 0.9),
    }
    if demands.origin_matters:
        regularised = demands.assumes("regulariser")
        found["centre"] = Coordinate("signed", (0.0, 1.0), 1e-3, 1e3, 0.4 if regularised else 0.7, not regularised)
    if demands.assumes("regulariser"):
        found |= {"l1": _PENALTY, "ridge": _PENALTY, "wall": choice(3)}
    return found


def _of_the_run(demands: Demands) -> dict[str, Coordinate]:
    claim = demands.claim
    found = {}
    if not {"eta", "lr"} & (demands.defined | demands.pins.values.keys()):
        found["step"] = Coordinate("log", (1.0,), 1e-8, 1.0)
    if claim.order.adversarial and not claim.order.opening:
        found["period"] = Coordinate("count", (1, 1, 2), 1, 12, 0.7)
        found["reversals"] = Coordinate("choice", _REVERSALS)
        found["shuffle"] = Coordinate("count", (1,), 1, 10**4, 0.9)
        found[AGAINST_THE_RUN] = Coordinate("choice", (*(0,) * 12, 1, -1))
    if claim.schedule in CLASSES and claim.usual_steps != "spelled" and demands.pins.steps is None:
        found["schedule"] = choice(len(STEPS if claim.schedule == "any" else NEVER_RISING))
        found["low step"] = Coordinate("log", (0.0, 0.5), 1e-6, 1.0, 0.2)
        found["turn at"] = Coordinate("odds", (0.5,), 1e-4, 0.9999, 0.2)
        if claim.schedule == "any":
            found["cycle"] = Coordinate("count", (4, 10, 40), 2, 300)
    return found


def _of_the_parameters(demands: Demands) -> dict[str, Coordinate]:
    """A constant is `loose` by a factor from its best value. A step or a ratio is measured from its limit."""
    claim, found = demands.claim, {}
    for name, parameter in claim.parameters.items():
        if name in demands.pins.values or name in demands.defined:
            continue
        if name in demands.assumed_parameters:
            found[f"room {name}"] = Coordinate("log", (0.0, 0.0, 1.0), 1e-3, 1e4, 0.7, minor=False)
        elif parameter.role is Role.OWN:
            found[f"own {name}"] = Coordinate("log", (1.0, 0.0, 0.5, 2.0), 1e-4, 1e4, 0.4, minor=False)
        elif name == "Theta":
            found[name] = Coordinate("log", (0.0,), 1e-4, 1e6, 0.7)
        elif parameter.role is Role.CONSTANT:
            if name in claim.names:
                often = parameter.direction is Direction.LOWER or parameter.degree is None
                found[f"loose {name}"] = Coordinate("log", (1.0,), 1.0, 1e6, 0.6 if often else 0.9)
        elif name == "beta":
            found[name] = Coordinate("odds", (0.0, 0.5, 0.9), 1e-3, 0.9999)
        elif name == "r":
            found[name] = Coordinate("log", (1.0,), 1.0, 1e6, 0.7)
        elif name == "b":
            found[name] = Coordinate("count", (1, 2, 2, 3), 1, 1e4, 0.6, minor=False)
        elif name == "lam":
            found[name] = Coordinate("log", (1.0, 0.0), 1e-3, 1e4)
        elif name == "rho":
            found[name] = Coordinate("odds", (0.1,), 1e-6, 0.9999)
    return found


def coordinates(demands: Demands, family: Family) -> dict[str, Coordinate]:
    """In the order in which they are shrunk. Sizes go last: simplifying the rest first leaves more margin for them."""
    found = _placement(demands) | family.coordinates(demands) | _of_the_run(demands) | _of_the_parameters(demands)
    idle = set[str]()
    if demands.sizes["n"][1] == 1:
        idle |= {"share", "kinds", "pattern", "spread's pattern", "spread", "period", "reversals", "shuffle", *NO_NOISE}
        idle |= {AGAINST_THE_RUN, *(name for name in found if name.startswith(("bend", "push", "tilt")))}
    if demands.vanishes("sigma", "sigma_star", "tau"):
        idle |= NO_NOISE.keys()
    if demands.vanishes("R", "Delta", "V0"):
        idle |= AT_THE_OPTIMUM.keys()
    return {name: coordinate for name, coordinate in found.items() if name not in idle} | _sizes(demands, family)


def instance(demands: Demands, family: Family, candidate: Candidate, *, exact: bool) -> Problem:
    values = Values(candidate, exact)
    problem = family.build(demands, values)
    copies = max(values.whole("copies"), -(-demands.sizes["d"][0] // problem.d))
    if copies > 1:
        problem = Copies(problem, np.tile(problem.start, (copies, 1)))
    if not demands.assumes("regulariser"):
        return problem
    scale, wall = values("scale"), values.whole("wall")
    return regularise(
        problem,
        l1=scale * values.length("l1"),
        ridge=scale * values("ridge"),
        low=Fraction(0) if wall else None,
        high=values("length") if wall == 2 else None,
    )


def order(demands: Demands, candidate: Candidate, problem: Problem) -> Order:
    """Where an adversary chooses each epoch, it goes through the kinds forwards, backwards or in a shuffled order."""
    kind, period = demands.claim.order, int(min(candidate.get("period", 1), candidate["T"]))
    if not kind.adversarial:
        return Order(kind.name)
    if period == 1 or len(problem.counts) == 1:
        return Order("ig")
    spans = np.column_stack([problem.kind_starts, problem.kind_ends])
    if candidate["shuffle"] > 1:
        random = Random(candidate["shuffle"])
        return Order("given", tuple(spans[random.sample(range(len(spans)), len(spans))] for _ in range(period)))
    reversals = int(candidate["reversals"])
    return Order("given", tuple(spans[::-1] if reversals >> t & 1 else spans for t in range(period)))


def kind_of_steps(demands: Demands, candidate: Candidate) -> str:
    if demands.pins.steps is not None:
        return demands.pins.steps.kind
    if "schedule" in candidate:
        return STEPS[int(candidate["schedule"])]
    return demands.claim.usual_steps


def steps(demands: Demands, candidate: Candidate, *, exact: bool) -> Schedule:
    """With a first step of 1."""
    if demands.pins.steps is not None:
        return demands.pins.steps
    kind = kind_of_steps(demands, candidate)
    if kind in PROFILES or kind == "spelled":
        return Schedule(kind, Fraction(1))
    T, values = int(candidate["T"]), Values(candidate, exact)
    turn, t = min(int(candidate["turn at"] * T), T - 1), np.arange(T)
    if kind == "bursts":
        # Each cycle begins with a rest, in which a buffer catches up with the gradient.
        full = t % candidate["cycle"] >= min(candidate["turn at"] * candidate["cycle"], candidate["cycle"] - 1, T - 1)
    else:
        full = {"drop": t <= turn, "rise": t >= turn, "spike": t == turn, "zigzag": t % 2 == turn % 2}[kind]
    high, low = values.number(1), values("low step")
    return Schedule("given", Fraction(1), weights=tuple(high if is_full else low for is_full in full.tolist()))

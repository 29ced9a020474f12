"""The instances that the search builds: two kinds of piecewise-quadratic component.

They differ in their gradient at 0 (`noise`) and in their curvature (`spread`), and average to one
of a few shapes. The same genome gives a float instance to search with and an exact one to confirm."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from shufflecheck.language.orders import ORDERS
from shufflecheck.language.schedules import PROFILES
from shufflecheck.library import Claim
from shufflecheck.methods import Order, Schedule
from shufflecheck.search.genes import Gene, Genome
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Real, round_near, size

SHAPES = {
    "quadratic": "quadratics",
    "huber": "Huber functions",
    "hill": "a maximum between two wells",
    "free": "five free pieces",
    "flat": "a constant mean",
}
_FREE = range(5)
_WIDTH = Gene("log", (1.0,), 1e-4, 1e4, 0.3)


def shapes_for(claim: Claim) -> list[str]:
    """Those that can meet the claim's assumptions."""
    unfit = {"quadratic"} if "bounded-gradient" in claim.assume else set()
    unfit |= {"hill"} if {"convex", "strongly-convex", "pl", "primal-pl"} & set(claim.assume) else set()
    unfit |= {"flat"} if "strongly-convex" in claim.assume else set()
    return [shape for shape in SHAPES if shape not in unfit]


def genes_for(claim: Claim, shape: str) -> dict[str, Gene]:
    """Everything that the claim quantifies over, for instances of one shape. Shrinking goes in this order."""
    genes = {
        "n": Gene("count", (1, 2, 2, 4), 1, 1e7, minor=False),
        "epochs": Gene("count", (1, 2, 3), 1, 1e12, 0.25, minor=False),
        "spread": Gene("signed", (0.0, 0.0, 0.0, 1.0), 1e-2, 1e3, 0.8),
        "share": Gene("log", (0.5,), 1e-6, 0.5, 0.8),
        "noise": Gene("signed", (0.0, 1.0), 1e-4, 1e4, 0.6, minor=False),
        "start": Gene("signed", (0.0, 1.0, 1.0), 1e-12, 1e4, 0.4, minor=False),
        "scale": Gene("log", (1.0,), 1e-4, 1e4, 0.9),
        "step": Gene("log", (1.0,), 1e-8, 1.0),
    }
    if claim.has_momentum:
        genes["beta"] = Gene("odds", (0.0, 0.5, 0.9), 1e-3, 0.9999)
    if claim.game:
        genes |= {
            "ratio": Gene("log", (1.0,), 1.0, 1e6, 0.7),
            "curvature": Gene("log", (1.0, 1.0, 0.0), 1e-3, 1e3, 0.3, minor=False),
            "response": Gene("signed", (0.0, 1.0), 1e-3, 1e2, 0.3, minor=False),
            "pull": Gene("signed", (0.0, 1.0), 1e-4, 1e4, 0.6),
            "miss": Gene("signed", (0.0, 1.0), 1e-4, 1e4, minor=False),
        }
    for name in claim.constants:
        if name == "Theta":
            genes[name] = Gene("log", (0.0,), 1e-4, 1e6, 0.7)
        elif name in claim.names:
            genes[f"loose {name}"] = Gene("log", (1.0,), 1.0, 1e6, 0.6 if name == "L" or "mu" in name else 0.9)
    if claim.order.name in ("ig", "fixed", "any"):
        genes["layout"] = Gene("choice", ("AB", "BA", "BAB"))
    if claim.order.name == "any":
        genes |= {
            "period": Gene("count", (1, 1, 2), 1, 12, 0.7),
            "reversals": Gene("choice", (2, 4, 6, 12, 56, 240, 992, 4032, 1366, 2730)),
        }
    if claim.schedule in ("nonincreasing", "any"):
        uneven = ("drop", "rise", "spike", "zigzag") if claim.schedule == "any" else ("drop",)
        spelt_out = any(r.relation == "==" and "t" in r.names for r in claim.require)
        genes["schedule"] = Gene("choice", ("drop",) if spelt_out else ("constant",) * 5 + (*PROFILES, *uneven))
        genes |= {"low step": Gene("log", (0.0, 0.5), 1e-6, 1.0, 0.2), "turn": Gene("odds", (0.5,), 1e-4, 0.9999, 0.2)}
    genes |= {"lam": Gene("log", (1.0, 0.0), 1e-3, 1e4)} if "lam" in claim.names else {}
    genes |= {"rho": Gene("odds", (0.1,), 1e-6, 0.9999)} if "rho" in claim.names else {}
    if shape in ("huber", "hill"):
        genes["width"] = _WIDTH
        if "bounded-gradient" not in claim.assume:
            genes["tail"] = Gene("log", (1.0, 0.0) if shape == "hill" else (0.0,), 1e-4, 1e2)
    if shape == "hill":
        genes |= {"dip": Gene("log", (1.0,), 1e-3, 1e3), "climb": Gene("log", (1.0, 0.0), 1e-3, 1e3)}
    if shape == "free":
        if "strongly-convex" in claim.assume:
            genes["least slope"] = Gene("log", (0.1, 0.01), 1e-4, 1.0, 0.1, minor=False)
        genes |= {f"width {j}": _WIDTH for j in _FREE[1:]}
        genes |= {f"slope {j}": Gene("linear", (0.0, 1.0, -1.0), -1.0, 1.0, 0.7, minor=False) for j in _FREE}
        genes |= {f"bend {j}": Gene("linear", (0.0,), -1.0, 1.0, 0.7) for j in _FREE[1:-1]}
    return genes


def reader(genome: Genome, exact: bool) -> Callable[[str], Real]:
    """A gene's value, or 0 if the genome does not have it."""
    return lambda name: round_near(genome.get(name, 0), 10) if exact else float(genome.get(name, 0))


def _profile(claim: Claim, shape: str, gene: Callable[[str], Real]) -> tuple[list[Real], list[Real]]:
    """The mean's knots and second derivatives."""
    width, tail = gene("width"), gene("tail")
    if shape == "huber":
        return [-width, width], [tail, 1, tail]
    if shape == "hill":
        edge = width * (1 + gene("dip") * (1 + gene("climb")))
        return [-edge, -width, width, edge], [tail, 1, -gene("dip"), 1, tail]
    if shape != "free":
        return [], [int(shape == "quadratic")]
    left, right = gene("width 2"), gene("width 3")
    slopes = [gene(f"slope {j}") for j in _FREE]
    if "bounded-gradient" in claim.assume:
        slopes[0] = slopes[-1] = 0 * left
    convex = bool({"convex", "strongly-convex"} & set(claim.assume))
    slopes = [size(s) if convex or (j in (0, 4) and len(claim.assume) > 1) else s for j, s in enumerate(slopes)]
    slopes = [max(slope, gene("least slope")) if convex else slope for slope in slopes]
    return [-left - gene("width 1"), -left, right, right + gene("width 4")], slopes


def minority(genome: Genome) -> int:
    """How many components are of the first kind."""
    return max(1, int(genome["n"] * genome["share"]))


def instance(claim: Claim, genome: Genome, exact: bool) -> Piecewise:
    gene, n, few = reader(genome, exact), genome["n"], minority(genome)
    knots, profile = _profile(claim, genome["shape"], gene)
    scale, spread, noise, pull = gene("scale"), gene("spread"), gene("noise"), gene("pull")
    alike = n == 1 or not (spread or noise or pull or any(gene(f"bend {j}") for j in _FREE))
    # Each kind's count, and its deviation from the mean; the deviations average to 0.
    first: tuple[int, Real] = (few, Fraction(n - few, few) if exact else (n - few) / few)
    kinds = [(n, 0 * scale)] if alike else [first, (n - few, 0 * scale - 1)]
    if claim.order.name == "ig" and not alike:
        kinds = [(b - a, kinds[a >= few][1]) for a, b in _spans(genome)]
    slopes = [
        [scale * (s * (1 + spread * side) + side * gene(f"bend {j}")) for j, s in enumerate(profile)]
        for _, side in kinds
    ]
    bent = [j for j in range(len(knots)) if any(row[j] != row[j + 1] for row in slopes)]
    knots, slopes = [knots[j] for j in bent], [[row[0], *(row[j + 1] for j in bent)] for row in slopes]
    offsets, counts, x = ([scale * noise * side for _, side in kinds], [count for count, _ in kinds], gene("start"))
    if not claim.game:
        return Piecewise(slopes, offsets, x, knots=knots, counts=counts, rounded=not exact)
    return PiecewiseGame(
        slopes,
        offsets,
        (x, gene("response") * x + gene("miss")),
        curvature=scale * gene("curvature"),
        response=gene("response"),
        scales=[1 + spread * side for _, side in kinds],
        pulls=[scale * pull * side for _, side in kinds],
        knots=knots,
        counts=counts,
        rounded=not exact,
    )


def _spans(genome: Genome) -> list[tuple[int, int]]:
    n, few = genome["n"], minority(genome)
    middle = {"AB": few, "BA": n, "BAB": (n + few) // 2}[genome["layout"]]
    return [(a, b) for a, b in ((few, middle), (0, few), (middle, n)) if a < b]


def order(claim: Claim, genome: Genome, problem: Piecewise) -> Order:
    if claim.order.name in ORDERS or len(problem.counts) == 1:
        return Order(claim.order.name if claim.order.name in ORDERS else "ig")
    spans, period = np.array(_spans(genome)), min(genome.get("period", 1), genome["epochs"])
    return Order("given", tuple(spans[::-1] if genome.get("reversals", 0) >> t & 1 else spans for t in range(period)))


def schedule(claim: Claim, genome: Genome, exact: bool) -> Schedule:
    """With a step of 1."""
    gene, kind, epochs = reader(genome, exact), genome.get("schedule", claim.schedule), genome["epochs"]
    if kind in PROFILES:
        return Schedule(kind, Fraction(1), **{name: gene(name) for name in ("lam", "rho") if name in genome})  # type: ignore[arg-type]
    turn, t = min(int(genome["turn"] * epochs), epochs - 1), np.arange(epochs)
    full = {"drop": t <= turn, "rise": t >= turn, "spike": t == turn, "zigzag": t % 2 == turn % 2}[kind]
    low = gene("low step")
    return Schedule("given", Fraction(1), weights=tuple(0 * low + 1 if is_full else low for is_full in full.tolist()))

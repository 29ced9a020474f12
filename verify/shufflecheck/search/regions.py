"""Where to look. A region is a family of instances in one regime, such as a start at the optimum or no noise: a bound
is weakest where one of its terms stands alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import product

from shufflecheck.language.schedules import PROFILES
from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import Family
from shufflecheck.search.families.line import AroundAMean, NonlinearCoupling, SeparateKinds, Shape
from shufflecheck.search.families.linear_models import LinearModel
from shufflecheck.search.families.maxima import Maximum
from shufflecheck.search.families.pairs import Pair
from shufflecheck.search.families.quadratics import Exchangeable, Fan, FreeQuadratics, MeanAndDeviations


class Run(Enum):
    """How n and T are drawn."""

    ANY = "any size"
    BRIEF = "a few steps"
    LARGE = "large n and T"
    SAMPLED = "runs with too many orders to list, whose expectation is estimated from a sample"


@dataclass(frozen=True)
class Regime:
    name: str
    held: Candidate = field(default_factory=dict)
    """Values that a round does not vary."""
    run: Run = Run.ANY
    raised: tuple[str, ...] = ()
    """Minor coordinates that start away from their simplest value."""
    least_T: int = 1
    """Of a sampled run."""


@dataclass(frozen=True)
class Region:
    family: Family
    regime: Regime

    @property
    def name(self) -> str:
        return f"{self.family.description}, {self.regime.name}"


NEVER_RISING = (*("constant",) * 4, *PROFILES, "drop")
STEPS = (*NEVER_RISING, "rise", "spike", "zigzag", "bursts")
"""The values of the coordinate "schedule"."""
AGAINST_THE_RUN = "against the run"
"""The coordinate that makes each epoch's order depend on the iterate: 0 for no, and otherwise a sign."""
AT_THE_OPTIMUM: Candidate = {"start": 0.0, "miss": 0.0}
NO_NOISE: Candidate = {"noise": 0.0, "pull": 0.0}
_LARGEST_STEP: Candidate = {"step": 1.0, "loose L": 1.0}

_ANYWHERE = Regime("anywhere")
_BRIEFLY = Regime("in a few steps", run=Run.BRIEF)
_FROM_THE_OPTIMUM = Regime("from the optimum", AT_THE_OPTIMUM, Run.LARGE)
_QUIET = Regime("with no noise", NO_NOISE)
_ALONE = Regime("with one component", NO_NOISE | {"n": 1})
_ESCAPING = Regime("from just beside a stationary point", _ALONE.held | {"start": 1e-9, "miss": 0.0})
_QUIET_AND_BRIEF = Regime("with no noise, in a few steps", NO_NOISE, Run.BRIEF)
_QUIET_AND_LONG = Regime("with no noise, over 200 ticks", NO_NOISE | {"T": 200})
"""A run that has to be long is judged by its rate, where a shorter one would be judged by its first steps."""
_ALONE_AND_LONG = Regime("with one component, over 5,000 ticks", _ALONE.held | {"T": 5000})
_AT_THE_LARGEST_STEP = Regime("at the largest step", NO_NOISE | _LARGEST_STEP, Run.BRIEF)
"""With small steps, several dimensions seldom do more than one."""
_NO_MOMENTUM = Regime("with no momentum", {"beta": 0.0}, Run.LARGE)
_FAR_OUT = Regime("far out", {"spread": 0.0}, Run.LARGE)
_MANY_KINDS = Regime("with many kinds", AT_THE_OPTIMUM | {"spread": 0.0}, Run.LARGE, ("kinds",))
_RARE = Regime("with a rare kind", raised=("share",))
_COPIES = Regime("in many copies", run=Run.BRIEF, raised=("copies",))
_AWAY = Regime("away from 0", run=Run.BRIEF, raised=("centre",))
_SAMPLED = Regime("on long noisy runs", AT_THE_OPTIMUM | {"spread": 0.0, "noise": 1.0}, Run.SAMPLED)
_SAMPLED_AND_RARE = Regime("on long noisy runs with one rare component", _SAMPLED.held | {"share": 1e-6}, Run.SAMPLED)
_SAMPLED_ANYWHERE = Regime("on long noisy runs from anywhere", run=Run.SAMPLED)
_PLAIN_NOISE = Regime(
    "from the optimum, with two kinds and no momentum",
    AT_THE_OPTIMUM | {"spread": 0.0, "noise": 1.0, "beta": 0.0, "schedule": 0, "width": 2.0, "share": 0.5, "kinds": 2},
)
"""Every path then stays on the middle piece of a Huber function, so a long run has an exact expectation."""
_IN_TURNS = Regime(
    "with every other epoch backwards and without a step",
    AT_THE_OPTIMUM
    | {"spread": 0.0, "noise": 1.0, "width": 1.0, "share": 0.5, "kinds": 2, "T": 1000, "beta": 0.5, "loose L": 1.0}
    | {"schedule": STEPS.index("zigzag"), "low step": 0.0, "period": 2, "reversals": 2, "shuffle": 1}
    | {AGAINST_THE_RUN: 0},
)
"""The idle epochs load the momentum with whichever kind comes last."""
_ABOUT_NOISE = (_FROM_THE_OPTIMUM, _MANY_KINDS, _RARE, _PLAIN_NOISE, _IN_TURNS)


def _on_a_line(demands: Demands, *shapes: Shape) -> list[Family]:
    return [AroundAMean(shape) for shape in shapes if shape.suits(demands)]


def _in_a_valley(game: bool) -> tuple[Family, Regime]:
    """The start is where the mean is nearly flat, so the gap is tiny, while the components' gradients are large."""
    held = NO_NOISE | _LARGEST_STEP | {"aim": 1, "start": 1.0, "spread": 1.0, "n": 2}
    if not game:
        return MeanAndDeviations(2, 2), Regime("in a flat valley", held | {"mean eigenvalue 1": 1e-6})
    # The two players are not coupled. Otherwise the variance in one would grow with the other.
    for i, j in product(range(2), repeat=2):
        held |= {f"B {i} {j}": 0.0, f"deviation 0 {i} {j + 2}": 0.0}
    return MeanAndDeviations(4, 2), Regime("in a flat valley", held | {"A eigenvalue 1": 1e-6})


def _in_bursts(n: int) -> tuple[Family, Regime]:
    """Steps for 10 epochs, which is as long as the momentum remembers, and then a rest of 30. Each burst overshoots."""
    steps = {"schedule": STEPS.index("bursts"), "cycle": 40, "turn at": 0.75, "low step": 0.0, "loose L": 1.0}
    held = NO_NOISE | steps | {"spread": 0.0, "start": 1.0, "width": 1.0, "n": n, "beta": 1 - 0.1 / n}
    return AroundAMean(Shape.HUBER), Regime(f"with steps in bursts, and n = {n}", held | {"T": 4000 if n == 1 else 800})


def _in_several_dimensions(demands: Demands) -> Iterator[tuple[Family, Regime]]:
    if not (demands.bounded_gradient or demands.convex or demands.least_curvature):
        yield _in_a_valley(demands.game)
    if demands.game:
        for d, kinds in ((2, 1), (2, 2), (2, 3), (4, 1), (4, 2)):
            yield MeanAndDeviations(d, kinds), _QUIET if kinds < 3 else _ANYWHERE
        yield MeanAndDeviations(2, 2), _BRIEFLY
        for primal in (Shape.QUADRATIC, Shape.FREE):
            yield NonlinearCoupling(AroundAMean(primal)), _QUIET
        return
    if not demands.smooth:
        for d, pieces in ((2, 3), (3, 3), (4, 5)):
            # One step meets one piece. With fewer steps the search settles on a simpler instance that is nearly as bad.
            yield Maximum(d, pieces), Regime(f"in {pieces - 1} steps", NO_NOISE | {"n": 1, "T": pieces - 1})
        yield Maximum(2, 3), _ANYWHERE
        yield Maximum(2, 2), _ALONE_AND_LONG
    yield LinearModel(2, huber=True), _ANYWHERE
    if demands.bounded_gradient:
        yield LinearModel(3, huber=True), _BRIEFLY
        return
    if demands.axes_matter:
        yield from ((FreeQuadratics(d, 1), _ALONE_AND_LONG) for d in (2, 3))
    yield LinearModel(2, huber=False), _QUIET_AND_LONG
    yield FreeQuadratics(2, 2), _AT_THE_LARGEST_STEP
    yield Fan(), _QUIET
    yield FreeQuadratics(2, 2), _BRIEFLY
    yield FreeQuadratics(2, 1), _ANYWHERE
    yield FreeQuadratics(2, 3), _QUIET_AND_LONG
    if not demands.convex:
        yield MeanAndDeviations(2, 3), _ANYWHERE
    yield Fan(), _FROM_THE_OPTIMUM
    yield FreeQuadratics(3, 3), _BRIEFLY
    yield Exchangeable(), _QUIET_AND_BRIEF
    for kinds in (3, 5):
        # Left free, the kinds tend to become equal, since that often attains a bound.
        extreme = {"eigenvalue 0": 1.0, "eigenvalue 1": min(demands.curvature.plain), "kinds": kinds, "n": kinds}
        yield Exchangeable(), Regime(f"{kinds} of them, far apart", NO_NOISE | _LARGEST_STEP | extreme, Run.BRIEF)


def _all_regions(demands: Demands) -> Iterator[tuple[Family, Regime]]:
    first, *others = _on_a_line(demands, Shape.QUADRATIC, Shape.CORNER, Shape.HUBER, Shape.HILL, Shape.FREE)
    for regime in (_ANYWHERE, _BRIEFLY, _FROM_THE_OPTIMUM, _QUIET, _NO_MOMENTUM, _FAR_OUT):
        yield first, regime
    if demands.game and demands.mean_convex:
        yield MeanAndDeviations(2, 1), _QUIET
    if demands.origin_matters:
        yield first, _AWAY
    # Many components make the other shapes slow to run, so they start with one.
    yield from ((family, _ALONE) for family in others)
    yield from ((family, _ESCAPING) for family in _on_a_line(demands, Shape.HILL))
    yield from ((family, _ANYWHERE) for family in (*others, *_on_a_line(demands, Shape.FLAT)))
    if not demands.bounded_gradient:
        yield SeparateKinds(2, 1), _RARE
        if demands.values_matter and not demands.game:
            yield FreeQuadratics(1, 2), _ANYWHERE
    else:
        yield AroundAMean(Shape.HUBER), _PLAIN_NOISE
    if demands.claim.schedule == "any" and demands.claim.has_momentum:
        yield from (_in_bursts(n) for n in (1, 400))
        if demands.claim.order.adversarial and not demands.claim.order.opening:
            yield AroundAMean(Shape.HUBER), _IN_TURNS
    yield SeparateKinds(1, 3), _QUIET_AND_LONG
    yield AroundAMean(Shape.FREE), _QUIET_AND_LONG
    yield first, _MANY_KINDS
    yield first, _COPIES
    yield from _in_several_dimensions(demands)
    yield Pair(AroundAMean(Shape.HUBER)), _ANYWHERE
    yield from ((SeparateKinds(kinds, 3), _BRIEFLY) for kinds in (1, 2, 3))
    for regime in (_BRIEFLY, _FROM_THE_OPTIMUM):
        yield from ((family, regime) for family in others)
    yield from ((family, _FROM_THE_OPTIMUM) for family in _on_a_line(demands, Shape.KINK))
    yield from ((family, _ANYWHERE) for family in _on_a_line(demands, Shape.WELLS))
    if demands.claim.order.random:
        shapes = _on_a_line(demands, Shape.FLAT, Shape.QUADRATIC, Shape.KINK, Shape.CORNER, Shape.WELLS)
        yield from ((family, _SAMPLED) for family in shapes)
        yield AroundAMean(Shape.HUBER), _SAMPLED_AND_RARE
        yield SeparateKinds(2, 3), _SAMPLED_ANYWHERE


def _nothing_moves(demands: Demands, regime: Regime) -> bool:
    at_the_optimum = regime.held.get("start") == 0 or demands.vanishes("R", "Delta", "V0")
    quiet = regime.held.get("noise") == 0 or demands.vanishes("sigma", "sigma_star", "tau")
    return at_the_optimum and quiet and regime is not _ANYWHERE


def _kept_long(demands: Demands, regime: Regime) -> Regime:
    """A short run often comes close to a bound by not moving, and other regions have those."""
    claim = demands.claim
    if regime.run is not Run.SAMPLED or "T" not in claim.quantity.names:
        return regime
    return replace(regime, least_T=100 if claim.clock == "steps" else 10)


def regions(demands: Demands) -> list[Region]:
    """Those that the claim leaves room for, in the order in which they are first searched: simple and cheap first."""
    most_components = demands.sizes["n"][1]
    found: list[Region] = []
    for family, regime in _all_regions(demands):
        about_noise = regime in _ABOUT_NOISE or regime.run is Run.SAMPLED
        if family.least_n > most_components or (most_components == 1 and about_noise):
            continue
        if regime is _NO_MOMENTUM and not demands.claim.has_momentum:
            continue
        if _nothing_moves(demands, regime):
            continue
        region = Region(family, _kept_long(demands, regime))
        if region not in found:
            found.append(region)
    return found

"""When a claim has no proof as a whole: the parts of it that are worth trying, the largest first."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from shufflecheck.kernel.whole.certificate import CONSTANT_STEPS, WholeProof
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import check_time
from shufflecheck.language.schedules import CLASSES
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.vacuity import why_unmet
from shufflecheck_problems.errors import InputError

EFFORT = 1.5
"""For each part."""


@dataclass(frozen=True)
class Restriction:
    text: str
    loss: int
    """A rough rank of how much it leaves out."""
    symbol: str
    low: float = 0
    high: float = float("inf")

    def keeps(self, point: Mapping[str, float]) -> bool:
        return self.symbol in point and self.low <= point[self.symbol] <= self.high


def _restrictions(claim: Claim) -> Iterator[Restriction]:
    names = claim.parameters.keys() - set(claim.own)
    if not any(rule.relation == "==" and "eta" in rule.names for rule in claim.require):
        if claim.schedule in CLASSES:
            yield Restriction(CONSTANT_STEPS, 1, "the schedule")
        step = ("eta" if claim.clock == "epochs" else "lr") + ("" if claim.schedule == "constant" else "(t)")
        for loss, divisor in enumerate((2, 10, 100) if "L" in names else (), 1):
            # The prover reports a point with L = 1, and the epoch step.
            symbol = "eta" if claim.clock == "epochs" else "lr"
            yield Restriction(f"{step} <= 1/({divisor}*L)", loss, symbol, high=1 / divisor)
    if claim.has_momentum and "beta" in names:
        yield Restriction("beta <= 9/10", 1, "beta", high=0.9)
        yield Restriction("beta <= 1/2", 2, "beta", high=0.5)
        yield Restriction("beta == 0", 4, "beta", high=0)
    if "Theta" in names:
        yield Restriction("Theta == 0", 2, "Theta", high=0)
    yield Restriction("n >= 10", 1, "n", low=10)
    yield Restriction("n <= 10", 3, "n", high=10)
    yield Restriction("n == 1", 6, "n", high=1)


def largest_part(
    claim: Claim, asked: tuple[str, ...], obstacle: NoProof, tries: int, between: Callable[[], None]
) -> WholeProof | None:
    """Each failure names a point with no proof, and no later part holds such a point."""
    single = list(_restrictions(claim))
    pairs = [pair for pair in combinations(single, 2) if pair[0].symbol != pair[1].symbol]
    groups: list[tuple[Restriction, ...]] = [*((restriction,) for restriction in single), *pairs]
    failed_at = [obstacle.near]
    for group in sorted(groups, key=lambda group: sum(restriction.loss for restriction in group) + len(group)):
        if any(all(restriction.keeps(point) for restriction in group) for point in failed_at):
            continue
        if not tries:
            break
        tries -= 1
        check_time()
        restrictions = asked + tuple(restriction.text for restriction in group)
        with suppress(InputError):
            # A part that no run lies in is worth nothing.
            if why_unmet(claim, restrictions):
                continue
            try:
                proof = find_proof(claim, restrictions, EFFORT, between)
            except NoProof as failure:
                failed_at.append(failure.near)
                continue
            if proof.cover is not None:
                return proof
    return None

"""Finds a proof for all of a claim's parameters, or for a part of them."""

import logging
from collections.abc import Callable, Iterator
from itertools import combinations

from shufflecheck.execution.workers import one_blas_thread
from shufflecheck.kernel.whole.certificate import (
    CONSTANT_STEPS,
    Cell,
    Cover,
    Split,
    WholeProof,
    derive,
    has_no_point,
    restricted,
    sides,
)
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.system import check_solution
from shufflecheck.language.claim import Claim
from shufflecheck.language.schedules import CLASSES
from shufflecheck.whole.charts import Crossing
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.plans import plans_for
from shufflecheck.whole.solving import EFFORTS, solve
from shufflecheck_problems.errors import InputError, InvalidEvidence, Unsupported

log = logging.getLogger(__name__)

MAX_SPLITS = 3


def find_proof(
    claim: Claim, restrictions: tuple[str, ...] = (), effort: int = EFFORTS, between: Callable[[], None] = lambda: None
) -> WholeProof:
    """A proof that the kernel has checked, or else `NoProof`. `between` is called before each attempt."""
    with one_blas_thread():
        cover = _cover(restricted(claim, restrictions), (), effort, between)
    proof = WholeProof(claim, cover, restrictions)
    proof.check()
    return proof


def _cover(claim: Claim, conditions: tuple[Condition, ...], effort: int, between: Callable[[], None]) -> Cover:
    if has_no_point(claim, conditions):
        return None
    failures: list[NoProof] = []
    try:
        plans = list(dict.fromkeys(plans_for(claim)))
    except (Unsupported, ZeroDivisionError) as error:
        raise NoProof(f"no rule of induction takes {error}") from None
    for level in range(effort):
        for plan in list(plans):
            between()
            log.debug("effort %d: %s", level, plan)
            try:
                system = derive(claim, plan, conditions)
                solution = solve(system, level, may_split=len(conditions) < MAX_SPLITS)
                check_solution(system, solution)
            except Crossing as crossing:
                parts = [
                    _cover(claim, (*conditions, side), effort, between) for side in sides(claim, crossing.difference)
                ]
                return Split(crossing.difference, *parts)
            except NoProof as error:
                failures.append(error)
            except Unsupported as error:
                failures.append(NoProof(f"no proof method takes {error}", progress=0))
            except (InputError, InvalidEvidence) as error:
                failures.append(NoProof(str(error), progress=1))
            else:
                return Cell(plan, solution)
            log.debug("  %s", failures[-1])
            if not failures[-1].worth_more_effort:
                plans.remove(plan)
    raise max(
        failures, key=lambda failure: failure.progress, default=NoProof("no proof method takes this order and clock")
    )


def parts_to_try(claim: Claim) -> Iterator[tuple[str, ...]]:
    """Restrictions under which a proof is likelier, those that leave the most first."""
    names = {name for name, parameter in claim.parameters.items() if name not in claim.own}
    step = "eta(t)" if claim.clock == "epochs" else "lr(t)"
    ladders = []
    if claim.schedule in CLASSES:
        ladders.append([CONSTANT_STEPS])
    if "L" in names:
        ladders.append([f"{step} <= 1/({divisor}*L)" for divisor in (2, 10, 100)])
    if claim.has_momentum and "beta" in names:
        ladders.append(["beta <= 9/10", "beta <= 1/2", "beta == 0"])
    if "Theta" in names:
        ladders.append(["Theta == 0"])
    ladders.append(["n >= 10", "n <= 10", "n == 1"])
    ranked = [(index, rung, line) for index, ladder in enumerate(ladders) for rung, line in enumerate(ladder)]
    groups = [
        group for size in (1, 2) for group in combinations(ranked, size) if len({item[0] for item in group}) == size
    ]
    for group in sorted(groups, key=lambda group: sum(1 + rung + 2 * ("==" in line) for _, rung, line in group)):
        yield tuple(line for _, _, line in group)

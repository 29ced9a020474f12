"""From the rounds of a search to its verdict."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress

from shufflecheck.engines.choice import confirm
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import replay_counterexample
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime
from shufflecheck.language.setting import Inapplicable
from shufflecheck.search.allocation import Task
from shufflecheck.search.confirming import confirmed, shrunk
from shufflecheck.search.demands import Demands
from shufflecheck.search.describe import Sample
from shufflecheck.search.result import SearchResult
from shufflecheck.search.rounds import Round, judge_for
from shufflecheck.search.sides import WORST_SCORE

_SHRINKING_TRIALS_A_ROUND, _SHRINKING_TRIALS = 30, 250
_CONFIRMING_SECONDS = 1.0


def refuted(claim: Claim, instance: Instance, trials: int) -> SearchResult:
    how = "Confirmed in interval arithmetic, assumptions and requirements included."
    return SearchResult(claim, "refuted", instance.comparison.ratio, instance, how, trials)


def _instance_of(demands: Demands, done: Round, seed: int, trials: int) -> Instance:
    """Its best trial, made small and exact. Raises `Inapplicable` if that fails."""
    if done.proposed is not None:
        return confirm(*done.proposed)
    assert isinstance(done.task, Task) and done.closest is not None
    judge = judge_for(demands, done.task, seed)
    trial = judge(done.task.region.family, done.closest)
    if trial is None:
        raise Inapplicable("the trial cannot be repeated")
    return confirmed(judge, shrunk(judge, trial, trials), _CONFIRMING_SECONDS)


def _worst_instance(demands: Demands, rounds: Sequence[Round], seed: int) -> Instance | None:
    """What floats showed may not be there, so a few of the best rounds are tried."""
    exact = [done for done in rounds if done.closest or done.proposed]
    found: list[Instance] = []
    trials = min(_SHRINKING_TRIALS_A_ROUND * len(rounds), _SHRINKING_TRIALS)
    with suppress(OutOfTime):
        # Of those that are nearly the best, the earliest is the simplest.
        for best in sorted(exact, key=lambda done: -round(done.score, 4))[:3]:
            with suppress(Inapplicable):
                found.append(_instance_of(demands, best, seed, trials))
                if not found[-1].comparison.ratio < math.exp(best.score - 1e-3):
                    break
    return max(found, key=lambda instance: (instance.refutes, _ratio(instance) or 0), default=None)


def _family_of(done: Round) -> str:
    return done.task.region.family.description if isinstance(done.task, Task) else "the prover's worst cases"


def _ratio(instance: Instance) -> float | None:
    ratio = instance.comparison.ratio
    return None if math.isnan(ratio) else ratio


def _what_was_searched(demands: Demands, rounds: Sequence[Round]) -> str:
    claim, pinned = demands.claim, demands.pins.values
    families = dict.fromkeys(_family_of(done) for done in rounds if done.tally.admissible)
    varied = [name for name in claim.parameters if name not in pinned and name not in demands.defined]
    varied += ["the order"] if not claim.order.random and demands.sizes["n"][1] > 1 else []
    admissible = sum(done.tally.admissible for done in rounds)
    return f"Searched {admissible:,} admissible instances ({'; '.join(families)}), varying {', '.join(varied)}."


def _nothing_admissible(claim: Claim, rounds: Sequence[Round]) -> SearchResult:
    tried = sum(done.tally.tried for done in rounds)
    obstacle = next((done.tally.obstacle for done in rounds if done.tally.obstacle), None)
    if any(done.tally.too_large for done in rounds):
        why = "The claim's smallest instances are too large for an exact expectation. `check` can sample them."
    elif obstacle is not None:
        why = f"No instance could be evaluated: {obstacle}."
    elif not any(done.finished for done in rounds):
        why = "The time ran out before an instance was evaluated."
    else:
        needs = "; ".join([*claim.text.assume, *claim.text.require])
        return SearchResult(
            claim, "inapplicable", None, None, f"None of {tried:,} instances met all of: {needs}.", tried
        )
    return SearchResult(claim, "inconclusive", None, None, why, tried)


def _doubt(rounds: Sequence[Round]) -> str | None:
    """An instance that only rounding let in says nothing, unless that keeps happening."""
    open_findings = [done.finding for done in rounds if done.finding is not None and done.finding.doubt]
    if len(open_findings) <= len(rounds) / 4:
        open_findings = [finding for finding in open_findings if not finding.uncovered]
    return open_findings[0].doubt if open_findings else None


def refuted_by(claim: Claim, counterexample: "str | Sample", trials: int) -> SearchResult:
    """As a round found it: the text of a file, or a sample."""
    if isinstance(counterexample, str):
        return refuted(claim, replay_counterexample(json.loads(counterexample)), trials)
    how = "The assumptions and the requirements are confirmed exactly, and the violation by sampling."
    return SearchResult(claim, "refuted", counterexample.ratio, None, how, trials, sample=counterexample)


def summary(demands: Demands, rounds: Sequence[Round], seed: int) -> SearchResult:
    """Of rounds that found no counterexample."""
    claim, tried = demands.claim, sum(done.tally.tried for done in rounds)
    if not any(done.tally.admissible for done in rounds):
        return _nothing_admissible(claim, rounds)
    worst = _worst_instance(demands, rounds, seed)
    if worst is not None and worst.refutes:
        return refuted(claim, worst, tried)
    score = min(max(done.score for done in rounds), 0.0)
    ratio: float | None = math.exp(score) if score > WORST_SCORE else 0.0
    if worst is not None:
        ratio = _ratio(worst)
    searched = _what_was_searched(demands, rounds)
    doubt = _doubt(rounds)
    if doubt is not None:
        doubt = f"A violation in float64 could be neither confirmed nor dismissed: {doubt}."
        return SearchResult(claim, "inconclusive", ratio, worst, f"{doubt} {searched}", tried)
    return SearchResult(claim, "survived", ratio, worst, searched, tried)

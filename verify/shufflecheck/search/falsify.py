"""`falsify`: search everything that a claim quantifies over."""

import json
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from shufflecheck.checks.setting import Choices, Inapplicable, settle
from shufflecheck.execution import Runner
from shufflecheck.execution.store import digest
from shufflecheck.files import require_folder, safe_name, write_atomically
from shufflecheck.library import Claim, ClaimLike, load_claim
from shufflecheck.progress import progress_bar
from shufflecheck.search import witness
from shufflecheck.search.counterexample import Instance, confirm, read_instance
from shufflecheck.search.fitting import Pins
from shufflecheck.search.result import SearchResult
from shufflecheck.search.rounds import OutOfTime, Round, confirmed, one_round, rounds_until
from shufflecheck.search.shrink import shrink
from shufflecheck.search.trial import Judge
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational

if TYPE_CHECKING:
    from shufflecheck.search.family import Family

__all__ = ["Pins", "SearchResult", "falsify", "search", "summary"]

_CONFIRMED = "Confirmed in interval arithmetic, assumptions and requirements included."
_HOPELESS = 6000
"""So many trials with no admissible one end the search."""


def summary(claim: Claim, pins: Pins, rounds: Sequence[Round], others: Iterable[Instance] = ()) -> SearchResult:
    tried, feasible, instances = sum(r.tried for r in rounds), sum(r.feasible for r in rounds), list(others)
    for text in filter(None, (r.counterexample for r in rounds)):
        instances.append(confirm(claim, *read_instance(json.loads(text))[1:]))
    if refuting := next((instance for instance in instances if instance.refutes), None):
        return SearchResult(claim, "refuted", refuting.comparison.ratio, refuting, _CONFIRMED, tried)
    if not feasible and not instances and any(r.too_large for r in rounds):
        advice = "The claim's smallest instances are too large for an exact expectation. `check` can sample them."
        return SearchResult(claim, "inconclusive", None, None, advice, tried)
    if not feasible and not instances:
        needs = "; ".join([*claim.assume, *claim.text.require])
        return SearchResult(
            claim, "inapplicable", None, None, f"None of {tried:,} instances could meet all of: {needs}.", tried
        )
    for best in sorted(rounds, key=lambda r: -r.score)[:3]:
        judge = Judge(claim, pins, effort=best.effort, allowance=0.5)
        trial = best.genome and judge(best.genome)
        if trial and (instance := confirmed(judge, shrink(judge, trial), 1.0)):
            instances.append(instance)
            if instance.comparison.ratio >= math.exp(best.score - 3e-3):
                break
    worst = max(instances, key=lambda i: i.comparison.ratio if i.comparison.ratio > 0 else 0, default=None)
    if worst is not None and worst.refutes:
        return SearchResult(claim, "refuted", worst.comparison.ratio, worst, _CONFIRMED, tried)
    shapes = ", ".join(dict.fromkeys(witness.SHAPES[r.niche.split()[0]] for r in rounds))
    varied = (
        ["n up to 10⁷"] * (pins.n is None) + ["T up to 10¹²"] * (pins.epochs is None) + ["start", "noise", "curvatures"]
    )
    varied += ["steps"] * (pins.step is None) + ["momentum"] * (claim.has_momentum and pins.beta is None)
    varied += ["order"] * (claim.order.name in ("ig", "fixed", "any")) + ["loose constants"]
    searched = f"Searched {feasible:,} admissible instances in one variable ({shapes}), varying {', '.join(varied)}."
    ratio = worst.comparison.ratio if worst else math.exp(min(0, max(r.score for r in rounds)))
    if any(r.unconfirmed for r in rounds):
        doubt = "Float64 showed a violation that is too large, or too irrational, to confirm exactly."
        return SearchResult(claim, "inconclusive", ratio, worst, f"{doubt} {searched}", tried)
    return SearchResult(claim, "survived", ratio, worst, searched if rounds else "", tried)


def _judged(claim: Claim, pins: Pins, problem: Problem) -> Iterable[Instance]:
    fixed = {"beta": pins.beta, "r": pins.ratio, "eta": pins.step, **pins.constants}
    choices = Choices(pins.epochs or 100, pins.schedule, {k: Fraction(v) for k, v in fixed.items() if v is not None})
    with suppress(Inapplicable):
        yield confirm(claim, problem, settle(claim, problem, problem.certificate, choices)[0], seconds=5)


def search(
    claim: Claim,
    *,
    pins: Pins | None = None,
    starts: Iterable[Problem] = (),
    rounds: int,
    seed: int = 0,
    trials: int | None = None,
) -> SearchResult:
    """A repeatable search in this process. `starts` are judged as they are, in file order if the claim allows any."""
    pins = pins or Pins()
    given, done = ([instance for problem in starts for instance in _judged(claim, pins, problem)], list[Round]())
    while len(done) < rounds and not any(i.refutes for i in given) and not (done and done[-1].counterexample):
        done.append(one_round(claim, pins, seed, len(done), trials=trials))
    return summary(claim, pins, done, given)


def _pins(claim: Claim, values: Mapping[str, Fraction]) -> Pins:
    names = ("n", "T", "eta", "beta", "r", *claim.constants)
    for name, value in values.items():
        if name not in names:
            raise unknown("parameter of this claim", name, names)
        whole = value.denominator == 1 and 1 <= value <= (10**7 if name == "n" else 10**12)
        if not {"n": whole, "T": whole, "eta": value > 0, "r": value > 0, "beta": 0 <= value < 1}.get(name, value >= 0):
            raise InputError(f"{name} cannot be {value}")
    n, epochs = (int(values[name]) if name in values else None for name in ("n", "T"))
    constants = {name: value for name, value in values.items() if name in claim.constants}
    return Pins(n, epochs, None, values.get("beta"), values.get("r"), constants, values.get("eta"))


def _own_family(
    claim: Claim, family: "Family", values: dict[str, Real], seed: int, rounds: int | None, deadline: float
) -> SearchResult:
    from shufflecheck.search.family import FamilySearch

    found = FamilySearch(claim, family, values)
    found.run(seed, rounds, deadline)
    if found.counterexample is not None:
        return SearchResult(
            claim, "refuted", found.counterexample.comparison.ratio, found.counterexample, _CONFIRMED, found.tried
        )
    if (worst := found.worst) is None:
        return SearchResult(claim, "inapplicable", None, None, found.reason, found.tried)
    searched = f"Searched {found.feasible:,} settings on your family. The worst was:\n{worst}"
    doubtful = worst.verdict in ("refuted", "inconclusive") and not (worst.ratio or 0) <= 1
    return SearchResult(claim, "inconclusive" if doubtful else "survived", worst.ratio, None, searched, found.tried)


def _built_in_family(
    claim: Claim, pins: Pins, seed: int, count: int | None, deadline: float, runner: Runner
) -> SearchResult:
    from shufflecheck.search.drawing import opening

    began, done = time.monotonic(), list[Round]()
    starts = opening(Judge(claim, pins, allowance=0.5), witness.shapes_for(claim)[0], seed)
    rounds = rounds_until(claim, pins, seed, starts, runner, count=count, deadline=deadline)
    with (
        progress_bar("searching", count or deadline - began, runner.progress) as advance,
        closing(rounds),
        suppress(OutOfTime),
    ):
        for latest in rounds:
            done.append(latest)
            advance(len(done) if count else time.monotonic() - began)
            if latest.counterexample or (sum(r.tried for r in done) > _HOPELESS and not any(r.feasible for r in done)):
                break
    return summary(claim, pins, done)


def falsify(
    claim: ClaimLike,
    *,
    seconds: float = 20.0,
    rounds: int | None = None,
    family: "Family | None" = None,
    set: Mapping[str, Real | str] | None = None,
    seed: int = 0,
    out: Path | str | None = None,
    runner: Runner | None = None,
) -> SearchResult:
    """Searches for `seconds`, or for a number of `rounds`, which makes the result repeatable.

    `set` pins parameters and constants. `family` replaces the built-in instances with your own: a
    function of a seed, or a hypothesis strategy. A counterexample is saved if `out` is given."""
    if not 0 < seconds < math.inf or (rounds is not None and rounds < 1):
        raise InputError("seconds and rounds must be positive")
    out = None if out is None else require_folder(Path(out))
    deadline = math.inf if rounds else time.monotonic() + seconds
    claim, values = load_claim(claim), {name: rational(value, name) for name, value in (set or {}).items()}
    if family is not None:
        result = _own_family(claim, family, dict(values), seed, rounds, deadline)
    else:
        result = _built_in_family(claim, _pins(claim, values), seed, rounds, deadline, runner or Runner())
    if out is None or (text := result.counterexample) is None:
        return result
    # The name comes from the content, so another counterexample never replaces this one.
    path = Path(out) / f"{safe_name(claim.name)}-counterexample-{digest(text)[:6]}.json"
    write_atomically(path, text)
    return replace(result, path=path)

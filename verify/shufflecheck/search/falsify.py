"""`falsify`: search everything that a claim quantifies over."""

import math
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shufflecheck.execution import Runner
from shufflecheck.execution.store import digest
from shufflecheck.files import require_folder, safe_name, write_atomically
from shufflecheck.language.deadline import OutOfTime, time_limit
from shufflecheck.language.method import program_of
from shufflecheck.library import Claim, ClaimLike, load_claim
from shufflecheck.progress import progress_bar
from shufflecheck.resolver import read_given
from shufflecheck.search.demands import MOST, Demands, Pins
from shufflecheck.search.result import SearchResult
from shufflecheck.search.rounds import Round, rounds_of
from shufflecheck.search.summary import refuted_by, summary
from shufflecheck_problems.errors import InputError, Unsupported, unknown
from shufflecheck_problems.rational import Real

if TYPE_CHECKING:
    from shufflecheck.search.own_family import OwnFamily

__all__ = ["Pins", "SearchResult", "falsify", "search"]

_HOPELESS = 6000
"""So many trials with no admissible one end the search."""
_SECONDS_TO_SUM_UP = 1.0
"""Or a fifth of the time, if that is less."""


def _is_hopeless(demands: Demands, done: list[Round]) -> bool:
    if any(each.tally.admissible for each in done):
        return False
    return sum(each.tally.tried for each in done) > _HOPELESS or not demands.satisfiable


def search(
    claim: Claim,
    *,
    pins: Pins | None = None,
    rounds: int | None = None,
    seconds: float = math.inf,
    seed: int = 0,
    runner: Runner | None = None,
    use_prover: bool = False,
) -> SearchResult:
    """Stops at a counterexample, or after `rounds` or `seconds`. By default it stays in this process.

    With `use_prover`, some rounds ask the prover for its worst case."""
    try:
        program_of(claim.method)
    except Unsupported as reason:
        return SearchResult(claim, "inconclusive", None, None, f"Nothing could be confirmed, as {reason}.")
    demands, runner = Demands(claim, pins or Pins()), runner or Runner(1)
    began, done = time.monotonic(), list[Round]()
    with time_limit(seconds):
        with (
            progress_bar("searching", rounds or seconds, runner.progress) as advance,
            suppress(OutOfTime),
            time_limit(max(seconds - _SECONDS_TO_SUM_UP, 0.8 * seconds)),
            closing(rounds_of(demands, seed, runner, rounds, use_prover=use_prover)) as coming,
        ):
            for latest in coming:
                done.append(latest)
                advance(len(done) if rounds else time.monotonic() - began)
                if latest.counterexample or _is_hopeless(demands, done):
                    break
        if not done or done[-1].counterexample is None:
            return summary(demands, done, seed)
    return refuted_by(claim, done[-1].counterexample, sum(each.tally.tried for each in done))


def _pins(claim: Claim, values: Mapping[str, Real | str]) -> Pins:
    given = read_given(claim, values)
    for name, value in given.items():
        if name not in (*claim.parameters, "lr"):
            raise unknown("parameter of this claim", name, claim.parameters)
        if name in ("n", "T") and value > MOST[name]:
            raise InputError(f"{name} cannot be {value}: the search goes up to {MOST[name]:,}")
    return Pins(given)


def falsify(
    claim: ClaimLike,
    *,
    seconds: float = 20.0,
    rounds: int | None = None,
    family: "OwnFamily | None" = None,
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
    claim, seconds = load_claim(claim), math.inf if rounds else seconds
    pins = _pins(claim, set or {})
    if family is None:
        result = search(
            claim, pins=pins, rounds=rounds, seconds=seconds, seed=seed, runner=runner or Runner(), use_prover=True
        )
    else:
        from shufflecheck.search.own_family import search_own_family

        result = search_own_family(claim, family, pins, rounds=rounds, seconds=seconds, seed=seed)
    if out is None or (text := result.counterexample) is None:
        return result
    # The name comes from the content, so another counterexample never replaces this one.
    path = out / f"{safe_name(claim.name)}-counterexample-{digest(text)[:6]}.json"
    write_atomically(path, text)
    return replace(result, path=path)

"""`prove`: looks for a proof and for a counterexample at the same time, and stops when either is found."""

import math
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from shufflecheck.files import digest, require_folder, safe_name, write_atomically
from shufflecheck.kernel.whole.certificate import WholeProof, has_no_point, restricted
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime, seconds_left, time_limit
from shufflecheck.language.parameters import Direction
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.whole.covering import Unfinished, find_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.parts import largest_part
from shufflecheck.whole.result import WholeResult
from shufflecheck.whole.vacuity import Vacuous, caveat, why_unmet
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational
from shufflecheck_reports.schema import Block

if TYPE_CHECKING:
    from shufflecheck.proofs.prove import ProofResult

Given: TypeAlias = Real | str | None

HEAD_START = 2.0
"""Seconds. Most proofs are found before a second process would have started."""
PROVER_SHARE = 0.75
"""Of the time. The rest goes to the search near its obstacle, and to parts of the claim."""
WORK_OF_A_ROUND = 5.0
PARTS_OF_A_ROUND = 8
GRACE = 2.0
"""The falsifier stops so many seconds early, to confirm what it has found."""


@dataclass(frozen=True)
class _Searched:
    """What the falsifier found, in a form that can leave its process."""

    refutation: str | None
    note: str
    instance: object = None
    details: tuple[Block, ...] = ()
    inapplicable: bool = False
    """Whether no instance met the assumptions and the requirements."""


class _Refuted(Exception):
    def __init__(self, searched: _Searched) -> None:
        self.searched = searched


def _search(claim: Claim, values: Mapping[str, Real], until: float, rounds: int | None, seed: int) -> _Searched:
    """`until` is a time of day, which means the same in another process."""
    from shufflecheck.execution import Runner
    from shufflecheck.search.falsify import falsify

    seconds = 1.0 if rounds else max(until - time.time(), 0.1)
    try:
        found = falsify(claim, seconds=seconds, rounds=rounds, set=values, seed=seed, runner=Runner(jobs=1))
    except InputError as error:
        return _Searched(None, f"No counterexample was looked for: {error}.")
    if found.verdict == "refuted":
        return _Searched(found.counterexample, "", found.as_json()["instance"], tuple(found.blocks(plot=False)[1:]))
    worst = "" if found.ratio is None else f"; the worst value/bound was {found.ratio:.3g}"
    return _Searched(None, f"No counterexample was found{worst}.", inapplicable=found.verdict == "inapplicable")


class _Falsifier:
    """Runs in a second process, or with a number of `rounds` in this one, which makes the result repeatable."""

    def __init__(
        self, claim: Claim, values: Mapping[str, Real], rounds: int | None, seed: int, stack: ExitStack
    ) -> None:
        self.claim, self.values, self.rounds, self.seed, self.stack = claim, values, rounds, seed, stack
        self.due = seconds_left() - HEAD_START
        self.running: Future[_Searched] | None = None

    def start(self) -> None:
        if self.running is None and self.rounds is None:
            from shufflecheck.execution.workers import executor

            pool, _ = self.stack.enter_context(executor(1, None))
            self.stack.callback(pool.shutdown, wait=False, kill_workers=True)  # type: ignore[call-arg]
            self.running = pool.submit(
                _search, self.claim, self.values, time.time() + seconds_left() - GRACE, None, self.seed
            )

    def look(self) -> None:
        """Raises `_Refuted` once there is a counterexample."""
        if seconds_left() < self.due:
            self.start()
        if self.running is not None and self.running.done() and self.running.result().refutation:
            raise _Refuted(self.running.result())

    def _search_here(self, hints: Mapping[str, Real], seconds: float, seed: int) -> _Searched:
        searched = _search(self.claim, {**hints, **self.values}, time.time() + seconds, self.rounds, seed)
        if searched.refutation:
            raise _Refuted(searched)
        return searched

    def search_near(self, hints: Mapping[str, Real]) -> _Searched | None:
        """Searches in this process, with some parameters held where the prover failed. In rounds, it searches all."""
        if self.rounds is not None:
            return self._search_here({}, math.inf, self.seed)
        self.start()
        # The searches are short, so that a counterexample from the other process is not kept waiting.
        for attempt in range(1, 4) if hints else ():
            self.look()
            if seconds_left() > 4 * GRACE:
                self._search_here(hints, GRACE, self.seed + attempt)
        return None

    def finish(self) -> _Searched:
        assert self.running is not None
        if not wait([self.running], max(seconds_left(), 0)).done:
            return _Searched(None, "No counterexample was found.")
        self.look()
        return self.running.result()


def _as_requirements(values: Mapping[str, Real]) -> tuple[str, ...]:
    return tuple(f"{'eta(1)' if name == 'eta' else name} == {value}" for name, value in values.items())


def _hints(claim: Claim, obstacle: NoProof) -> dict[str, Real]:
    """The size and the momentum at which the prover failed. The falsifier finds the rest better by itself."""
    hints: dict[str, Real] = {}
    if 1 <= obstacle.near.get("n", 0) < 10**6:
        hints["n"] = math.ceil(obstacle.near["n"] - 1e-9)
    if claim.has_momentum and 0 <= obstacle.near.get("beta", -1) < 0.9999:
        hints["beta"] = rational(f"{obstacle.near['beta']:.4f}", "beta")
    return hints


def _giving_way(claim: Claim, given: Mapping[str, Real], defaults: Mapping[str, Real]) -> dict[str, Real]:
    """Without each default that the requirements rule out. Any bound would be proved there."""
    kept: dict[str, Real] = {}
    for name, value in defaults.items():
        if not why_unmet(claim, _as_requirements({**given, **kept, name: value})):
            kept[name] = value
    return kept


def _decide(
    claim: Claim, given: Mapping[str, Real], defaults: Mapping[str, Real], falsifier: _Falsifier
) -> WholeResult:
    asked = _as_requirements(given)
    if has_no_point(restricted(claim, asked)):
        return WholeResult(claim, "inapplicable", note="No parameters meet the claim's requirements.")
    unmet = why_unmet(claim, asked)
    rounds, obstacle = falsifier.rounds, NoProof("the time ran out")
    scopes = list(dict.fromkeys([asked, asked + _as_requirements(defaults)]))
    share = PROVER_SHARE * seconds_left() / len(scopes)
    for restrictions in scopes:
        try:
            with time_limit(share):
                proof = find_proof(
                    claim, restrictions, share if rounds is None else WORK_OF_A_ROUND * rounds, falsifier.look
                )
            return WholeResult(claim, "proved", proof, "Checked in exact arithmetic." + caveat(proof))
        except Vacuous as vacuous:
            if restrictions == asked:
                return WholeResult(claim, "inapplicable", note=f"There is nothing to prove, as {vacuous}.")
        except NoProof as failure:
            obstacle = failure
        except OutOfTime as late:
            obstacle = late.obstacle if isinstance(late, Unfinished) else obstacle

    searched = falsifier.search_near(_hints(claim, obstacle))
    part: WholeProof | None = None
    with suppress(OutOfTime):
        part = largest_part(claim, asked, obstacle, PARTS_OF_A_ROUND * (rounds or 10), falsifier.look)
    searched = searched or falsifier.finish()
    unread = "".join(f" The prover could not use the requirement {text}." for text in Symbolic(claim).unread)
    if unmet and searched.inapplicable and part is None:
        return WholeResult(claim, "inapplicable", note=f"No parameters were found that meet the requirements: {unmet}.")
    return WholeResult(claim, "inconclusive", part, f"No proof was found: {obstacle}.{unread} {searched.note}")


def _written(result: WholeResult, out: Path | None) -> WholeResult:
    text = result.evidence
    if out is None or text is None:
        return result
    # The name comes from the content, so another result never replaces this one.
    stem, tag = safe_name(result.claim.name), digest(text)[:8]
    path = out / f"{stem}-{result.scope}-{tag}.proof.json"
    if result.refutation:
        path = out / f"{stem}-counterexample-{tag}.json"
    write_atomically(path, text)
    return replace(result, counterexample=path) if result.refutation else replace(result, certificate=path)


def decide(
    claim: ClaimLike,
    *,
    given: Mapping[str, Real] | None = None,
    defaults: Mapping[str, Real] | None = None,
    seconds: float = 60.0,
    rounds: int | None = None,
    out: Path | str | None = None,
    seed: int = 0,
) -> WholeResult:
    """Decides the claim for all parameters that are not `given`. If that fails, those `defaults` that the requirements
    allow are given too."""
    if not 0 < seconds < math.inf or (rounds is not None and rounds < 1):
        raise InputError("seconds and rounds must be positive")
    folder = None if out is None else require_folder(Path(out))
    loaded, given, defaults = load_claim(claim), given or {}, defaults or {}
    for name, value in given.items():
        if name not in loaded.parameters:
            raise unknown("parameter of this claim", name, loaded.parameters)
        loaded.parameters[name].require(value)
    defaults = _giving_way(loaded, given, defaults)
    with time_limit(seconds if rounds is None else math.inf), ExitStack() as stack:
        try:
            result = _decide(loaded, given, defaults, _Falsifier(loaded, {**defaults, **given}, rounds, seed, stack))
        except _Refuted as refuted:
            found = refuted.searched
            result = WholeResult(
                loaded, "refuted", refutation=found.refutation, instance=found.instance, details=found.details
            )
    return _written(result, folder)


def _defaults(claim: Claim, settled: Mapping[str, Given]) -> dict[str, Real]:
    """Those of a proof at fixed parameters. The step and r stay free, which includes their extreme values."""
    defaults: dict[str, Real] = {}
    smoothness = rational(settled.get("L") or 1, "L") if settled.get("L") != "all" else None
    for name, parameter in claim.parameters.items():
        if name in settled or parameter.default is None or not (name == "beta" or parameter.direction):
            continue
        if parameter.direction is not Direction.LOWER:
            defaults[name] = parameter.default
        elif smoothness is not None:
            defaults[name] = parameter.default * smoothness
    return defaults


def prove(
    claim: ClaimLike,
    *,
    n: int | Literal["all"] | None = None,
    epochs: int | Literal["all"] | None = None,
    eta: Given = None,
    beta: Given = None,
    set: Mapping[str, Real | str] | None = None,
    seconds: float | None = None,
    rounds: int | None = None,
    out: Path | str | None = None,
    seed: int = 0,
) -> "WholeResult | ProofResult":
    """Proves or refutes a claim. With neither `n` nor `epochs`, it decides the claim for all its parameters.

    With a number `n`, and `epochs`, it brackets the worst case at fixed parameters: by default L = 1, Θ = 0, each
    μ = L/2, β = 1/2, and the step and r are the largest and the smallest that the claim allows. `set` overrides those.
    Each of `n`, `epochs`, `eta` and `beta` may be "all". `rounds` replaces the time of the search for a counterexample,
    and makes the result repeatable. `seconds` is 60 by default for a claim as a whole, and otherwise has no default.
    A certificate or counterexample is written only if `out` names a folder."""
    if n is not None and n != "all" and epochs is not None and "all" not in (eta, beta, *(set or {}).values()):
        from shufflecheck.proofs.prove import prove as at_fixed_parameters

        return at_fixed_parameters(
            claim, n=n, epochs=epochs, eta=eta, beta=beta, set=set, out=out, seed=seed, rounds=rounds, seconds=seconds
        )
    loaded = load_claim(claim)
    named = {
        name: value for name, value in (("n", n), ("T", epochs), ("eta", eta), ("beta", beta)) if value is not None
    }
    for name in named.keys() & (set or {}).keys():
        raise InputError(f"{name} is given twice")
    settled = {**named, **(set or {})}
    given = {name: rational(value, name) for name, value in settled.items() if value != "all"}
    if "beta" not in loaded.parameters:
        given.pop("beta", None)
    defaults = {} if n is None and epochs is None else _defaults(loaded, settled)
    seconds = 60.0 if seconds is None else seconds
    return decide(loaded, given=given, defaults=defaults, seconds=seconds, rounds=rounds, out=out, seed=seed)

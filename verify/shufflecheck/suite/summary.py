"""From all that was found about a claim to its one verdict, what that covers, and how tight the bound is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shufflecheck.checks.verdict import Verdict
from shufflecheck.library import Claim
from shufflecheck.search.mutants import Mutant
from shufflecheck.suite.cells import Attempt, Searched
from shufflecheck_reports.schema import Row, Theorem, Tightness

if TYPE_CHECKING:
    from shufflecheck.proofs.tightness import Tightness as AtFixedParameters

_STARTS = {"last-gap": "Delta", "last-potential": "V0", "last-dist-sq": "R**2", "last-grad-sq": "g0**2"}
"""For a quantity of the last iterate, the constant that bounds it at the start."""
_IN_WORDS: dict[Verdict, str] = {
    "proved": "proved as {it} {stands}",
    "refuted": "refuted",
    "survived": "neither refuted nor proved as a whole",
    "holds": "true on the problems that were checked",
    "inconclusive": "undecided",
    "inapplicable": "not checked, since nothing met {its} assumptions",
}


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"


def with_progress_required(claim: Claim) -> Claim | None:
    """The claim for runs over which its bound falls to half of the start's value, if it is about the last iterate.

    Any such bound that begins at the start's value is attained by a step so small that nothing moves. That says
    nothing about its tightness."""
    start = _STARTS.get(claim.named_quantity or "")
    if start is None or start.partition("*")[0] not in claim.bound.names or "$" in claim.text.bound:
        return None
    if claim.lemma or not claim.bound.static:
        return None
    narrowed = claim.edited(require=[*claim.text.require, f"2*({claim.text.bound}) <= {start}"])
    # Its counterexamples count against the claim. A requirement on lr(1) frees the first step from one on lr(t + 1).
    if not all(requirement in narrowed.require for requirement in claim.require):
        return None
    return narrowed


@dataclass
class Findings:
    claim: Claim
    rows: list[Row] = field(default_factory=list)
    whole: Attempt | None = None
    search: Searched | None = None
    moving: Searched | None = None
    """The search on `with_progress_required(claim)`."""
    fixed: "AtFixedParameters | None" = None
    sharper: list["Findings"] = field(default_factory=list)
    """Of this project's sharper forms of it."""
    mutants: list[tuple[Mutant, Searched]] = field(default_factory=list)
    mutant_proofs: dict[str, Attempt] = field(default_factory=dict)
    """By name, of the mutants that the search left open."""

    @property
    def searches(self) -> list[Searched]:
        return [found for found in (self.search, self.moving) if found is not None]

    @property
    def proved(self) -> bool:
        return self.whole is not None and self.whole.certificate is not None

    @property
    def refuted(self) -> bool:
        verdicts = [*(row.verdict for row in self.rows), *(found.verdict for found in self.searches)]
        return "refuted" in verdicts or (self.fixed is not None and self.fixed.bracket.verdict == "refuted")

    @property
    def verdict(self) -> Verdict:
        if self.refuted:
            return "refuted"
        if self.proved:
            return "proved"
        outcomes = [(row.verdict, row.ratio) for row in self.rows]
        if self.search is not None:
            outcomes.append((self.search.verdict, self.search.ratio))
        # A violation that could not be confirmed outweighs any number of checks that passed.
        if any(verdict == "inconclusive" and (ratio or 0) > 1 for verdict, ratio in outcomes):
            return "inconclusive"
        verdicts = {verdict for verdict, _ in outcomes}
        if self.fixed is not None and self.fixed.bracket.verdict == "proved":
            verdicts.add("survived")
        order: tuple[Verdict, ...] = ("survived", "holds", "inconclusive", "inapplicable")
        return next((verdict for verdict in order if verdict in verdicts), "inconclusive")

    @property
    def evidence(self) -> str:
        kinds = Counter((row.evidence or row.verdict).split(",")[0] for row in self.rows)
        parts = []
        if self.rows:
            counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
            parts.append(f"{counted(len(self.rows), 'check')}: {counts}")
        if trials := sum(found.trials for found in self.searches):
            parts.append(f"{trials:,} instances searched")
        return "; ".join(parts)

    @property
    def scope(self) -> str:
        """What the verdict covers, in words that follow it."""
        if self.verdict == "refuted":
            return self._refuted_by()
        if self.whole is not None and self.proved:
            return "as a whole: for every function and parameter that it allows." + self.whole.caveat
        checked = [row for row in self.rows if row.verdict in ("holds", "survived")]
        tried = [counted(len(checked), "check")] if checked else []
        if self.search is not None and self.search.verdict == "survived":
            tried.append(f"a search of {self.search.trials:,} instances")
        if self.verdict in ("inconclusive", "inapplicable"):
            notes = (row.note for row in self.rows if row.verdict == self.verdict and row.note)
            return next(notes, "no check or search decided it.")
        words = f"in {' and '.join(tried)}. " if tried else ""
        if self.fixed is not None and self.fixed.bracket.verdict == "proved":
            return f"{words}Proved only at {self.fixed.bracket.covers.partition(';')[0]}."
        return f"{words}It is not proved."

    def _refuted_by(self) -> str:
        for found in self.searches:
            if found.verdict == "refuted":
                return f"by a counterexample with {found.where}."
        for row in self.rows:
            if row.verdict == "refuted":
                return f"on {row.problem} ({row.evidence})."
        assert self.fixed is not None
        return f"at {self.fixed.bracket.covers.partition(';')[0]}."

    @property
    def worst(self) -> Tightness | None:
        """The largest value/bound of any instance."""
        seen = [(row.verdict, row.ratio, f"on {row.problem}") for row in self.rows]
        seen += [(found.verdict, found.ratio, f"at {found.where}") for found in self.searches]
        if self.fixed is not None:
            bracket = self.fixed.bracket
            seen.append((bracket.verdict, bracket.lower, f"at {bracket.covers.partition(';')[0]}"))
        for verdict, ratio, where in seen:
            if verdict == "refuted" and ratio is None:
                return Tightness(ratio=None, where=f"{where}, where the bound is not positive")
        known = [Tightness(ratio=ratio, where=where) for _, ratio, where in seen if ratio is not None]
        return max(known, key=lambda one: one.ratio or 0, default=None)

    @property
    def tightness(self) -> Tightness | None:
        if self.verdict != "refuted" and self.moving is not None and self.moving.ratio is not None:
            return Tightness(ratio=self.moving.ratio, where="on runs long enough for the bound to halve")
        return self.worst


def _listed(names: list[str], total: int) -> str:
    if len(names) == total:
        return "both" if total == 2 else "all"
    if len(names) > 5:
        return str(len(names))
    return f"{', '.join(names[:-1])} and {names[-1]}"


def opening(theorems: Sequence[Theorem]) -> str:
    """The report's first sentence."""
    main = [theorem for theorem in theorems if not theorem.minor]
    parts = []
    for verdict, words in _IN_WORDS.items():
        names = [theorem.name for theorem in main if theorem.verdict == verdict]
        if len(names) == 1:
            parts.append(f"{names[0]} is {words.format(it='it', its='its', stands='stands')}")
        elif names:
            subject = _listed(names, len(main))
            parts.append(f"{subject} are {words.format(it='they', its='their', stands='stand')}")
    if not parts:
        return ""
    sentence = f"This report examines {counted(len(main), 'theorem')}: {'; '.join(parts)}."
    refuted = sum(theorem.minor and theorem.verdict == "refuted" for theorem in theorems)
    return f"{sentence} It also refutes {counted(refuted, 'variant')}." if refuted else sentence

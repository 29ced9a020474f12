"""From results to what the report shows of each theorem."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shufflecheck.checks.result import CheckResult
from shufflecheck.checks.verdict import Verdict
from shufflecheck.files import digest
from shufflecheck.library import Claim
from shufflecheck.typesetting import latex_of, statement
from shufflecheck_reports.schema import Results, Row, Section, Theorem

if TYPE_CHECKING:
    from shufflecheck.search.result import SearchResult

# A theorem has the first of these that any of its evidence has.
_PRECEDENCE: tuple[Verdict, ...] = ("refuted", "inconclusive", "survived", "holds", "inapplicable")


def _evidence(rows: Sequence[Row], trials: int) -> str:
    kinds = Counter((row.evidence or "inapplicable").split(",")[0] for row in rows)
    counts = ", ".join(f"{kinds[kind]} {kind}" for kind in ("exact", "sampled", "inapplicable") if kinds[kind])
    parts = [f"{len(rows)} check{'s' * (len(rows) > 1)}: {counts}"] * bool(rows)
    return "; ".join(parts + [f"{trials:,} instances searched"] * bool(trials))


def theorem(
    claim: Claim, rows: Sequence[Row], others: Sequence[tuple[Verdict, float | None]] = (), trials: int = 0
) -> Theorem:
    """`others` are the verdicts and ratios of searches."""
    found = [*((row.verdict, row.ratio) for row in rows), *others]
    verdict = min((v for v, _ in found), key=_PRECEDENCE.index, default=_PRECEDENCE[1])
    unbounded = any(v == "refuted" and ratio is None for v, ratio in found)
    return Theorem(
        name=claim.name,
        title=claim.title,
        source=claim.text.source,
        verdict=verdict,
        evidence=_evidence(rows, trials),
        ratio=None if unbounded else max((ratio for _, ratio in found if ratio is not None), default=None),
        statement=statement(claim),
        terms=[latex_of(term.expr, claim) for term in claim.terms],
        rows=list(rows),
    )


def _identity(claim: Claim) -> str:
    """Two files of one name in different folders are different claims. The digest keeps the path out of the report."""
    if not claim.path:
        return claim.name
    return f"{claim.name} {digest(str(Path(claim.path).resolve()))[:6]}"


def single_check(result: CheckResult, command: str = "") -> Results:
    row = result.row(command)
    origin = f"check {_identity(result.claim)} on {row.problem}"
    return Results(title=result.claim.title, origin=origin, theorems=[theorem(result.claim, [row])])


def single_search(result: "SearchResult") -> Results:
    shown = theorem(result.claim, [], [(result.verdict, result.ratio)], result.trials)
    shown.sections.append(Section(title="Search", blocks=result.blocks()[1:]))
    return Results(title=result.claim.title, origin=f"falsify {_identity(result.claim)}", theorems=[shown])

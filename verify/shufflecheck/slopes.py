"""Rates: exponents that are derived from a claim's bound, beside those that exact runs show."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from shufflecheck.derivations.scope import require_derivable
from shufflecheck.derivations.settings import read_settings
from shufflecheck.execution import Cell, Crash, Runner
from shufflecheck.exponents.claim_study import claim_study
from shufflecheck.exponents.fitting import Fit, fit, judge
from shufflecheck.exponents.results import COLUMNS, LEGEND, Comparison, Rates, Study
from shufflecheck.library import ClaimLike, built_in_claims, load_claim
from shufflecheck.studies import complexities, momentum, timescales
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real
from shufflecheck_reports.schema import Section, Table, Text

__all__ = ["Comparison", "Fit", "Rates", "Study", "fit", "judge", "rate_cells", "rates", "rates_section"]

_STUDIES: tuple[Callable[[], Study], ...] = (
    momentum.first_term,
    momentum.noise_term,
    momentum.reshuffling_gain,
    momentum.single_shuffle,
    complexities.nonconvex,
    complexities.primal_pl,
    timescales.step_ratio,
    timescales.bilinear,
)


def _label(study: Callable[[], Study]) -> str:
    return f"rates: {study.__name__.replace('_', ' ')}"


def _key(study: Callable[[], Study], form: str) -> str:
    """The code's version does not cover the claim files, which the studies read."""
    return repr((_label(study), form, [load_claim(name).text for name in built_in_claims()]))


def _section(study: Callable[[], Study]) -> Section:
    return study().section()


def rates(
    claim: ClaimLike | None = None,
    *,
    set: Mapping[str, Real | str] | None = None,
    seed: int = 0,
    runner: Runner = Runner(),  # noqa: B008
) -> Rates:
    """Of one claim, or else every rate that the two papers state.

    `set` takes a claim's constants, n, beta, r, lam and rho. `seed` matters only if a method is sampled."""
    if claim is not None:
        claim = load_claim(claim)
        require_derivable(claim, "rates")
        return Rates([claim_study(claim, read_settings(claim, set or {}), seed)])
    if set:
        raise InputError("--set needs a CLAIM")
    results = runner.run([Cell(_label(study), study, Study, _key(study, "study")) for study in _STUDIES], "rates")
    return Rates([r for r in results if isinstance(r, Study)], [str(r) for r in results if isinstance(r, Crash)])


def rate_cells() -> list[Cell[Section]]:
    """The papers' rates, one report section a cell."""
    return [Cell(_label(study), partial(_section, study), Section, _key(study, "section")) for study in _STUDIES]


def rates_section(results: Sequence[Section | Crash]) -> Section:
    """One table of all the comparisons in the results of `rate_cells`. Crashes are left to the caller."""
    rows = [
        [section.title, *row]
        for section in results
        if isinstance(section, Section)
        for block in section.blocks
        if isinstance(block, Table)
        for row in block.rows
    ]
    return Section(title="Rates", blocks=[Text(text=LEGEND), Table(columns=["study", *COLUMNS], rows=rows)])

"""`verify`: run a suite and write its report."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from shufflecheck.checks.verdict import exit_status, finite
from shufflecheck.display import Displayed
from shufflecheck.execution import Cell, Crash, Runner
from shufflecheck.files import DEFAULT_OUT
from shufflecheck.library import Claim, load_claim, sharper
from shufflecheck.plugins import load_plugins
from shufflecheck.reporting import remove_report, report_folder, write_report
from shufflecheck.search.mutants import Mutant, mutants
from shufflecheck.suite.cells import Searched, check_cell, search_cell, whole_cell
from shufflecheck.suite.presenting import Attachments, theorem
from shufflecheck.suite.spec import Suite, load_suite
from shufflecheck.suite.summary import Findings, opening, with_progress_required
from shufflecheck_reports.schema import Block, Results, Section, Table, Text, Theorem

_RATES = (
    "Each study runs a method for several horizons T or sizes n, and fits the exponent of its error. F is the mean of "
    "the n components; Δ is F(w₀) − F*; L is the smoothness constant; σ² bounds the variance of the gradients; β is "
    "the momentum; and η is the step of an epoch, which a schedule derives from a scale γ and a shape λ or ρ. In a "
    "game, Φ(x) is the maximum over y, r is y's step over x's, κ₂ is L/μ₂, and ε is the accuracy that is asked for."
)


@dataclass
class _Studies:
    """What is not about one claim."""

    rates: list[Section] = field(default_factory=list)
    bugs: list[Section] = field(default_factory=list)

    def sections(self) -> list[Section]:
        sections = []
        if self.rates:
            from shufflecheck.slopes import rates_section

            table = rates_section(self.rates).blocks
            sections.append(Section(title="Rates", blocks=[Text(text=_RATES)]))
            sections.append(Section(title="Every exponent in one table", blocks=table, folded=True))
            sections += [study.model_copy(update={"folded": True}) for study in self.rates]
        for bugs in self.bugs:
            summary, *details = bugs.blocks
            sections.append(Section(title=bugs.title, blocks=[summary]))
            sections.append(Section(title="Each planted bug", blocks=details, folded=True))
        return sections


def _tightness(theorem: Theorem) -> float | None:
    if theorem.tightness is None:
        return None
    return math.inf if theorem.tightness.ratio is None else theorem.tightness.ratio


@dataclass(frozen=True, repr=False)
class VerifyResult(Displayed):
    results: Results
    report: Path

    @property
    def status(self) -> int:
        """The command line's exit status."""
        if self.results.failures:
            return 3
        if any(theorem.verdict == "refuted" for theorem in self.results.theorems):
            return 1
        return 4 if self.unchecked else 0

    @property
    def unchecked(self) -> list[str]:
        """The claims that no check, search or proof decided."""
        return [theorem.name for theorem in self.results.theorems if exit_status(theorem.verdict) == 4]

    def as_json(self) -> dict[str, Any]:
        theorems = [
            {"name": t.name, "verdict": t.verdict, "scope": t.scope, "ratio": finite(t.ratio), "evidence": t.evidence}
            for t in self.results.theorems
        ]
        files = {"report": str(self.report), "results": str(self.report.with_name("results.json"))}
        return {"theorems": theorems, "unchecked": self.unchecked, "failures": self.results.failures, **files}

    def blocks(self) -> list[Block]:
        rows: list[list[Any]] = [[t.name, t.verdict, _tightness(t), t.scope] for t in self.results.theorems]
        return [
            Table(columns=["claim", "verdict", "tightness", "scope"], rows=rows),
            *(Text(text=f"crashed: {failure}") for failure in self.results.failures),
            *(Text(text=f"not checked: {name}") for name in self.unchecked),
            Text(text=f"Report: {self.report}"),
        ]


@dataclass(frozen=True)
class _Work:
    cell: Cell[Any]
    record: Callable[[Any], object]
    """Puts the cell's result in its place."""


def _nothing_found(claim: Claim, suite: Suite) -> Findings:
    """A built-in theorem brings along the library's sharper forms, whose names begin with its own."""
    findings = Findings(claim)
    if "proofs" in suite.sections and claim.path is None:
        findings.sharper = [Findings(load_claim(name)) for name in sharper() if name.startswith(f"{claim.name}-")]
    return findings


def _search_work(findings: Findings, suite: Suite, seed: int) -> Iterator[_Work]:
    claim = findings.claim
    yield _Work(search_cell(claim, 2 * suite.rounds, seed, described=True), partial(setattr, findings, "search"))
    if (moving := with_progress_required(claim)) is not None:
        # Its further requirement makes a round several times as dear.
        rounds = max(1, suite.rounds // 2)
        yield _Work(search_cell(moving, rounds, seed, described=True), partial(setattr, findings, "moving"))


def _mutant_work(findings: Findings, suite: Suite, seed: int) -> Iterator[_Work]:
    def record(mutant: Mutant, found: Searched) -> None:
        findings.mutants.append((mutant, found))

    for mutant in mutants(findings.claim):
        yield _Work(search_cell(mutant.claim, suite.rounds, seed, described=False), partial(record, mutant))


def _mutant_proof_work(suite: Suite, findings: dict[str, Findings]) -> Iterator[_Work]:
    for found in findings.values() if "mutant-proofs" in suite.sections else ():
        for mutant, searched in found.mutants:
            if searched.verdict != "refuted":
                record = partial(found.mutant_proofs.__setitem__, mutant.claim.name)
                yield _Work(whole_cell(mutant.claim, suite.seconds), record)


def _fixed_work(suite: Suite, findings: dict[str, Findings]) -> Iterator[_Work]:
    """Proofs at fixed parameters, for the theorems that are neither proved as a whole nor refuted."""
    for name, found in findings.items():
        decided = found.proved or found.refuted
        if "proofs" in suite.sections and not decided and name not in suite.minor | suite.library:
            from shufflecheck.proofs.tightness import tightness_cell

            yield _Work(tightness_cell(found.claim), partial(setattr, found, "fixed"))


def _first_work(suite: Suite, findings: dict[str, Findings], studies: _Studies, seed: int) -> Iterator[_Work]:
    """Slowest first, so that no core is left with a long cell at the end."""
    main = [found for name, found in findings.items() if name not in suite.minor]
    own = [found for found in main if found.claim.name not in suite.library]
    if "proofs" in suite.sections:
        for found in findings.values():
            for form in (found, *found.sharper):
                yield _Work(whole_cell(form.claim, suite.seconds), partial(setattr, form, "whole"))
    if "search" in suite.sections:
        for found in main:
            yield from _search_work(found, suite, seed)
    for check in suite.checks:
        yield _Work(check_cell(check), findings[check.claim.name].rows.append)
    if "rates" in suite.sections:
        from shufflecheck.slopes import rate_cells

        yield from (_Work(cell, studies.rates.append) for cell in rate_cells())
    if "bugs" in suite.sections:
        from shufflecheck.conformance.bugs import bugs_cell

        yield _Work(bugs_cell(), studies.bugs.append)
    if "mutants" in suite.sections:
        for found in own:
            yield from _mutant_work(found, suite, seed)


def _do(work: list[_Work], runner: Runner, title: str) -> list[str]:
    """Gives the crashes."""
    crashes = []
    for one, outcome in zip(work, runner.run([one.cell for one in work], title), strict=True):
        if isinstance(outcome, Crash):
            crashes.append(str(outcome))
        else:
            one.record(outcome)
    return crashes


def verify(
    suite: Path | str | None = None,
    *,
    data: Sequence[Path | str] = (),
    loss: str | None = None,
    plugins: Sequence[Path] = (),
    library: bool = False,
    seed: int = 0,
    out: Path | str = DEFAULT_OUT,
    runner: Runner | None = None,
) -> VerifyResult:
    """Writes index.html, results.json and figures into `out`. If a cell crashes they go into
    `out`/incomplete, so that a good report is never replaced by a bad one.

    `library` adds the published theorems and lemmas, each with a proof and a search."""
    out, runner = report_folder(Path(out), "verify"), runner or Runner()
    load_plugins(plugins)
    loaded = load_suite(
        None if suite is None else Path(suite), [Path(file) for file in data], loss, plugins, seed, library
    )
    findings, studies = {claim.name: _nothing_found(claim, loaded) for claim in loaded.claims}, _Studies()
    failures = _do(list(_first_work(loaded, findings, studies, seed)), runner, "verifying")
    failures += _do(list(_fixed_work(loaded, findings)), runner, "proving at fixed parameters")
    failures += _do(list(_mutant_proof_work(loaded, findings)), runner, "proving mutants")
    for name, found in findings.items():
        if found.proved and found.refuted:
            failures.append(f"{name} is both proved and refuted, so shufflecheck itself is wrong")

    attachments: Attachments = {}
    theorems = [theorem(found, attachments) for found in findings.values()]
    for shown in theorems:
        shown.minor = shown.name in loaded.minor
    results = Results(
        title=loaded.title,
        origin="verify",
        summary=opening(theorems),
        theorems=theorems,
        sections=studies.sections(),
        failures=failures,
        attachments=attachments,
    )
    if results.failures:
        return VerifyResult(results, write_report(results, out / "incomplete", runner))
    page = write_report(results, out, runner)
    remove_report(out / "incomplete", "verify")
    return VerifyResult(results, page)

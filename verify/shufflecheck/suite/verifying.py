"""`verify`: run a suite and write its report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shufflecheck.checks.verdict import exit_status, finite
from shufflecheck.display import Displayed
from shufflecheck.execution import Cell, Crash, Runner
from shufflecheck.files import DEFAULT_OUT, safe_name
from shufflecheck.library import Claim
from shufflecheck.plugins import load_plugins
from shufflecheck.reporting import remove_report, report_folder, write_report
from shufflecheck.search.mutants import Mutant, mutants
from shufflecheck.suite.cells import Searched, check_cell, search_cell
from shufflecheck.suite.spec import Suite, load_suite
from shufflecheck.suite.summary import theorem
from shufflecheck_problems.rational import round_down, round_up
from shufflecheck_reports.schema import Block, Results, Section, Table, Text, Theorem

_Done = dict[tuple[str, str], list[Any]]
"""Results by (kind of work, claim's name)."""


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
            {"name": t.name, "verdict": t.verdict, "ratio": finite(t.ratio), "evidence": t.evidence}
            for t in self.results.theorems
        ]
        files = {"report": str(self.report), "results": str(self.report.with_name("results.json"))}
        return {"theorems": theorems, "unchecked": self.unchecked, "failures": self.results.failures, **files}

    def blocks(self) -> list[Block]:
        rows: list[list[Any]] = [[t.name, t.verdict, t.ratio, t.evidence] for t in self.results.theorems]
        return [
            Table(columns=["claim", "verdict", "value/bound", "evidence"], rows=rows),
            *(Text(text=f"crashed: {failure}") for failure in self.results.failures),
            *(Text(text=f"not checked: {name}") for name in self.unchecked),
            Text(text=f"Report: {self.report}"),
        ]


def _cells(suite: Suite, changed: dict[str, list[Mutant]], seed: int) -> list[tuple[tuple[str, str], Cell[Any]]]:
    """Slowest first."""
    cells: list[tuple[tuple[str, str], Cell[Any]]] = []
    main = [claim for claim in suite.claims if claim.name not in suite.minor]
    if "proofs" in suite.sections:
        from shufflecheck.proofs.tightness import tightness_cell

        cells += [(("proofs", claim.name), tightness_cell(claim)) for claim in main]
    cells += [(("check", c.claim.name), check_cell(c)) for c in sorted(suite.checks, key=lambda c: -c.problem.n)]
    if "search" in suite.sections:
        cells += [(("search", c.name), search_cell(c, 2 * suite.rounds, seed, described=True)) for c in main]
    if "rates" in suite.sections:
        from shufflecheck.slopes import rate_cells

        cells += [(("rates", ""), cell) for cell in rate_cells()]
    if "bugs" in suite.sections:
        from shufflecheck.conformance.bugs import bugs_cell

        cells.append((("bugs", ""), bugs_cell()))
    for name, variants in changed.items():
        cells += [(("mutants", name), search_cell(m.claim, suite.rounds, seed, described=False)) for m in variants]
    return cells


def _keep(files: dict[str, str], folder: str, name: str, found: Searched) -> str:
    if found.counterexample is None:
        return ""
    path = f"{folder}/{safe_name(name)}.json"
    files[path] = found.counterexample
    return path


def _mutants_section(variants: list[Mutant], outcomes: list[Searched | Crash], files: dict[str, str]) -> Section:
    rows: list[list[Any]] = []
    for mutant, found in zip(variants, outcomes, strict=True):
        if isinstance(found, Searched):
            ratio = "∞" if found.verdict == "refuted" and found.ratio is None else found.ratio
            rows.append(
                [
                    mutant.change,
                    found.verdict,
                    ratio,
                    found.where,
                    _keep(files, "mutants", mutant.claim.name, found) or "open",
                ]
            )
    rows.sort(key=lambda row: row[1] != "refuted")
    refuted = sum(row[1] == "refuted" for row in rows)
    note = "A refuted mutant shows that what it changes is needed. The others are open: some are true."
    table = Table(columns=["change", "verdict", "value/bound", "at", "counterexample"], rows=rows)
    return Section(title=f"Mutants: {refuted} of {len(rows)} refuted", blocks=[Text(text=note), table], folded=True)


def _theorem(
    claim: Claim, suite: Suite, changed: dict[str, list[Mutant]], done: _Done, files: dict[str, str]
) -> Theorem:
    def finished(kind: str) -> list[Any]:
        return [result for result in done[kind, claim.name] if not isinstance(result, Crash)]

    place = {check.command: index for index, check in enumerate(suite.checks)}
    rows, searches, proofs = (
        sorted(finished("check"), key=lambda row: place[row.command]),
        finished("search"),
        finished("proofs"),
    )
    others = [(found.verdict, found.ratio) for found in searches]
    others += [("refuted", found.bracket.lower) for found in proofs if found.bracket.verdict == "refuted"]
    shown = theorem(claim, rows, others, sum(found.trials for found in searches))
    shown.minor = claim.name in suite.minor
    for found in searches:
        saved = [Text(text=f"Saved as {path}.")] if (path := _keep(files, "counterexamples", claim.name, found)) else []
        title = "Counterexample" if saved else f"Search: {found.verdict}"
        shown.sections.append(Section(title=title, blocks=[*found.blocks, *saved], folded=not saved))
    for found in proofs:
        ends = (("lower", round_down), ("upper", round_up))
        outwards = {end: float(to(value, 4)) for end, to in ends if (value := getattr(found.bracket, end))}
        shown.bracket = found.bracket.model_copy(update=outwards)
        shown.sections.append(found.section)
        files.update(found.files)
    if claim.name in changed:
        shown.sections.append(_mutants_section(changed[claim.name], done["mutants", claim.name], files))
    return shown


def verify(
    suite: Path | str | None = None,
    *,
    data: Sequence[Path | str] = (),
    loss: str | None = None,
    plugins: Sequence[Path] = (),
    seed: int = 0,
    out: Path | str = DEFAULT_OUT,
    runner: Runner | None = None,
) -> VerifyResult:
    """Writes index.html, results.json and figures into `out`. If a cell crashes they go into
    `out`/incomplete, so that a good report is never replaced by a bad one."""
    out, runner = report_folder(Path(out), "verify"), runner or Runner()
    load_plugins(plugins)
    loaded = load_suite(None if suite is None else Path(suite), [Path(file) for file in data], loss, plugins, seed)
    changed = {c.name: mutants(c) for c in loaded.claims if c.name not in loaded.minor and "mutants" in loaded.sections}
    cells = _cells(loaded, changed, seed)
    outcomes, done, files = (runner.run([cell for _, cell in cells], "verifying"), defaultdict(list), dict[str, str]())
    for (owner, _), outcome in zip(cells, outcomes, strict=True):
        done[owner].append(outcome)

    theorems = [_theorem(claim, loaded, changed, done, files) for claim in loaded.claims]
    results = Results(
        title=loaded.title,
        origin="verify",
        theorems=theorems,
        failures=[str(o) for o in outcomes if isinstance(o, Crash)],
        attachments=files,
    )
    if "rates" in loaded.sections:
        from shufflecheck.slopes import rates_section

        results.sections += [
            rates_section(done["rates", ""]),
            *(s for s in done["rates", ""] if isinstance(s, Section)),
        ]
    results.sections += [section for section in done["bugs", ""] if isinstance(section, Section)]
    if results.failures:
        return VerifyResult(results, write_report(results, out / "incomplete", runner))
    page = write_report(results, out, runner)
    remove_report(out / "incomplete", "verify")
    return VerifyResult(results, page)

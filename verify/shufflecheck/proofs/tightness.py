"""How much a theorem could be improved: the part of the report that comes from proofs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

from pydantic import BaseModel

from shufflecheck.execution import Cell
from shufflecheck.library import Claim, claim_toml
from shufflecheck.proofs.ceiling import Ceiling, find_ceiling
from shufflecheck.proofs.floor import Floor, find_floor
from shufflecheck.proofs.improve import smallest_factors, without_momentum_factor, written_terms
from shufflecheck.proofs.prove import ProofResult, file_stem, judge
from shufflecheck.proofs.statement import Epochs, Statement, make_statement
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import show
from shufflecheck_reports.schema import Block, Bracket, Plot, Section, Series, Table, Text

TITLE = "Proofs and tightness"
HORIZONS = (2, 4, 8, 16, 32, 64)
BETAS = (Fraction(0), Fraction(1, 2), Fraction(9, 10))
SIZES = (2, 3, 4)


class Tightness(BaseModel):
    bracket: Bracket
    section: Section
    files: dict[str, str] = {}
    """Certificates, counterexamples and claim files, by their names in the section."""


def _applicable(claim: Claim, n: int, epochs: Epochs, **settings: Fraction) -> Statement | None:
    with suppress(InputError):
        statement = make_statement(claim, n, epochs, settings)
        return None if statement.unmet() else statement
    return None


def _beta(statement: Statement) -> str | None:
    return show(statement.values["beta"]) if "beta" in statement.shown else None


def _without_empty_columns(table: Table) -> Table:
    kept = [k for k in range(len(table.columns)) if any(row[k] is not None for row in table.rows)]
    rows = [[row[k] for k in kept] for row in table.rows]
    return Table(columns=[table.columns[k] for k in kept], rows=rows, caption=table.caption)


@dataclass
class _Study:
    claim: Claim
    base: Statement
    """The claim at its default parameters."""
    files: dict[str, str] = field(default_factory=dict)

    def over_beta(self, n: int, epochs: Epochs) -> Iterator[Statement]:
        betas = sorted({*BETAS, self.base.values["beta"]}) if "beta" in self.base.shown else [Fraction(0)]
        return filter(None, (_applicable(self.claim, n, epochs, beta=beta) for beta in betas))

    def keep(self, result: ProofResult) -> str | None:
        if result.evidence is None:
            return None
        name = f"proofs/{file_stem(result)}.{'proof' if result.verdict == 'proved' else 'counterexample'}.json"
        self.files[name] = result.evidence
        return name

    def keep_claim(self, ceiling: Ceiling) -> str | None:
        if not ceiling.proves:
            return None
        name = f"claims/{file_stem(judge(ceiling, Floor()))}.toml"
        self.files[name] = claim_toml(ceiling.statement.claim)
        return name

    def brackets(self) -> tuple[list[tuple[Statement, ProofResult]], list[Block]]:
        statements = [s for epochs in HORIZONS for s in self.over_beta(self.base.n, epochs)]
        statements.sort(key=lambda statement: statement.values["beta"])
        ceilings = map(find_ceiling, statements)
        found = [(c.statement, judge(c, find_floor(c, rounds=3))) for c in ceilings]
        series = []
        for colour, beta in enumerate(dict.fromkeys(map(_beta, statements))):
            own = [(s.horizon, result) for s, result in found if _beta(s) == beta]
            x, at = [float(epochs) for epochs, _ in own], "" if beta is None else f", β = {beta}"
            uppers, lowers = [r.upper for _, r in own], [r.lower for _, r in own]
            series.append(Series(label=f"proved ceiling{at}", x=x, y=uppers, colour=colour))
            series.append(Series(label=f"real function{at}", x=x, y=lowers, style="points", colour=colour))
        plot = Plot(title="Worst case", x_label="epochs T", y_label="value / bound", series=series, log_y=False)
        table = Table(
            columns=["β", "T", "η", "verdict", "real function", "proved ceiling", "counterexample"],
            rows=[
                [_beta(s), s.epochs, float(s.schedule.eta), r.verdict, r.lower, r.upper, self._refutation(r)]
                for s, r in found
            ],
            caption=f"The worst-case value / bound at n = {self.base.n} lies between the two.",
        )
        return found, [plot, table]

    def _refutation(self, result: ProofResult) -> str | None:
        return self.keep(result) if result.verdict == "refuted" else None

    def every_horizon(self) -> tuple[list[tuple[Statement, ProofResult]], list[Block]]:
        statements = [s for n in sorted({self.base.n, *SIZES}) for s in self.over_beta(n, "all")]
        found = [(s, judge(find_ceiling(s), Floor())) for s in statements]
        if not found:
            return found, [Text(text="Its steps or requirements change with T, so each T has its own proof.")]
        table = Table(
            columns=["n", "β", "η", "verdict", "proved ceiling", "certificate"],
            rows=[[s.n, _beta(s), float(s.schedule.eta), r.verdict, r.upper, self.keep(r)] for s, r in found],
            caption="For every T at once, by a potential. `shufflecheck replay` re-checks a certificate.",
        )
        return found, [table]

    def constants(self, proved: Statement) -> list[Block]:
        smaller = _applicable(self.claim, proved.n, proved.epochs, eta=Fraction(proved.schedule.eta) / 10)
        table = Table(columns=["term", "β", "η", "factor", "claim file"], rows=[])
        for statement in filter(None, [*self.over_beta(proved.n, proved.epochs), smaller]):
            factors = smallest_factors(statement, self.claim.name) if find_ceiling(statement).proves else []
            for term, found in zip(written_terms(self.claim), factors, strict=False):
                factor, name = (float(found[0]), self.keep_claim(found[1])) if found else (None, None)
                table.rows.append([str(term), _beta(statement), float(statement.schedule.eta), factor, name])
        table.rows.sort(key=lambda row: str(row[0]))
        horizon = "every T" if proved.epochs == "all" else f"T = {proved.epochs}"
        table.caption = (
            f"The smallest factor that one term can be given while the others stay, at n = {proved.n} and "
            f"{horizon}. Each file is a proved claim whose requirements fix these parameters; "
            f"`shufflecheck prove FILE --n {proved.n} --epochs {proved.epochs}` proves it again."
        )
        return [table]

    def momentum(self, proved: Statement) -> list[Block]:
        table = Table(columns=["β", "verdict", "proved ceiling", "claim file"], rows=[])
        table.caption = f"The bound without its factor 1/(1 − β), at n = {proved.n} and the same steps."
        for statement in self.over_beta(proved.n, proved.epochs):
            if ceiling := without_momentum_factor(statement, f"{self.claim.name}-no-momentum-factor"):
                result = judge(ceiling, Floor())
                table.rows.append([_beta(statement), result.verdict, result.upper, self.keep_claim(ceiling)])
        return [table] if table.rows else []


def _without_proof(reason: str) -> Tightness:
    bracket = Bracket(verdict="inapplicable", lower=None, upper=None, covers=reason)
    return Tightness(bracket=bracket, section=Section(title=TITLE, blocks=[Text(text=reason)]))


def tightness(claim: Claim) -> Tightness:
    candidates = (_applicable(claim, n, epochs) for n in (2, 1, 3, 4) for epochs in reversed(HORIZONS))
    base = next(filter(None, candidates), None)
    if base is None:
        return _without_proof(
            f"Its requirements exclude the default parameters at every n up to 4 and T in {list(HORIZONS)}. "
            "`shufflecheck prove` takes others."
        )
    study = _Study(claim, base)
    brackets, bracket_blocks = study.brackets()
    inductions, induction_blocks = study.every_horizon()

    def usual(statement: Statement) -> bool:
        return (statement.n, statement.values) == (base.n, base.values)

    # The headline is a refutation if there is one, else the proof for every T, else the longest run.
    refuted = [pair for pair in brackets if pair[1].verdict == "refuted"]
    always = [(s, r) for s, r in inductions if usual(s) and r.verdict == "proved"]
    statement, headline = (refuted or always or [pair for pair in brackets if usual(pair[0])] or brackets)[-1]
    lower = headline.lower
    if statement.epochs == "all":
        ceiling = find_ceiling(statement)
        seen = [r.lower for s, r in brackets if usual(s) and s.schedule == statement.schedule]
        lower = max(filter(None, [*seen, judge(ceiling, find_floor(ceiling, rounds=5)).lower]), default=None)
    evidence = study.keep(headline)
    summary = f"{headline.verdict.capitalize()} at {headline.covers}. {headline.note}".strip()
    blocks: list[Block] = [Text(text=summary + (f" The evidence is {evidence}." if evidence else ""))]
    blocks += [Text(text="The rows below change only the parameters in their columns."), *bracket_blocks]
    blocks += induction_blocks
    if headline.verdict == "proved":
        blocks += study.constants(statement) + study.momentum(statement)
    blocks = [_without_empty_columns(block) if isinstance(block, Table) else block for block in blocks]
    bracket = Bracket(verdict=headline.verdict, lower=lower, upper=headline.upper, covers=headline.covers)
    return Tightness(bracket=bracket, section=Section(title=TITLE, blocks=blocks), files=study.files)


def tightness_cell(claim: Claim) -> Cell[Tightness]:
    key = f"tightness {claim.key}"
    return Cell(f"{claim.name}: proofs", partial(tightness, claim), Tightness, key)

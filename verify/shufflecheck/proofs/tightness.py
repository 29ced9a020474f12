"""How tight a theorem is at small n: the part of the report that comes from proofs at given parameters."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

from pydantic import BaseModel

from shufflecheck.execution import Cell
from shufflecheck.kernel.unrolled.scope import fixed_values
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.setting import Inapplicable
from shufflecheck.library import Claim
from shufflecheck.proofs.bracket import bracket
from shufflecheck.proofs.prove import ProofResult, file_stem, judge
from shufflecheck.proofs.statement import Epochs, make_question
from shufflecheck.proofs.trials import first_proof
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, show
from shufflecheck_reports.schema import Block, Bracket, Plot, Section, Series, Table, Text

TITLE = "Proofs and tightness"
HORIZONS = (2, 4, 8, 16, 32, 64)
BETAS = (Fraction(0), Fraction(1, 2), Fraction(9, 10))
SIZES = (2, 3, 4)


class Tightness(BaseModel):
    bracket: Bracket
    section: Section
    files: dict[str, str] = {}
    """Certificates and counterexamples, by their names in the section."""


def _applicable(claim: Claim, n: int, epochs: Epochs, **settings: Fraction) -> Statement | None:
    with suppress(InputError, Inapplicable):
        question = make_question(claim, n, epochs, settings)
        return None if question.obstacle else question.statement
    return None


def _beta(statement: Statement) -> str | None:
    values = fixed_values(statement)
    return show(values["beta"]) if "beta" in values else None


def _step(statement: Statement) -> float:
    return (
        float(statement.setting.schedule.steps(1)[0])
        if statement.setting.schedule.rules
        else float(statement.setting.schedule.eta)
    )


def _apart_from_steps(statement: Statement) -> dict[str, Real]:
    return {name: value for name, value in fixed_values(statement).items() if name not in ("T", "eta")}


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
        if self.base.setting.chosen.get("beta") is None:
            return filter(None, [_applicable(self.claim, n, epochs)])
        betas = sorted({*BETAS, Fraction(self.base.setting.chosen["beta"])})
        return filter(None, (_applicable(self.claim, n, epochs, beta=beta) for beta in betas))

    def keep(self, result: ProofResult) -> str | None:
        if result.evidence is None:
            return None
        name = f"proofs/{file_stem(result)}.{'proof' if result.verdict == 'proved' else 'counterexample'}.json"
        self.files[name] = result.evidence
        return name

    def brackets(self) -> tuple[list[tuple[Statement, ProofResult]], list[Block]]:
        statements = [s for epochs in HORIZONS for s in self.over_beta(self.base.setting.n, epochs)]
        statements.sort(key=lambda statement: statement.setting.values.get("beta", 0))
        found = [(statement, judge(*bracket(statement, rounds=1, thorough=False))) for statement in statements]
        series = []
        for colour, beta in enumerate(dict.fromkeys(map(_beta, statements))):
            own = [(s.setting.T, result) for s, result in found if _beta(s) == beta]
            x, at = [float(epochs) for epochs, _ in own], "" if beta is None else f", β = {beta}"
            uppers, lowers = [r.upper for _, r in own], [r.lower for _, r in own]
            series.append(Series(label=f"proved ceiling{at}", x=x, y=uppers, colour=colour))
            series.append(Series(label=f"real function{at}", x=x, y=lowers, style="points", colour=colour))
        plot = Plot(title="Worst case", x_label="epochs T", y_label="value / bound", series=series, log_y=False)
        table = Table(
            columns=["β", "T", "η", "verdict", "real function", "proved ceiling", "counterexample"],
            rows=[
                [_beta(s), s.setting.T, _step(s), r.verdict, r.lower, r.upper, self._refutation(r)] for s, r in found
            ],
            caption=f"The worst-case value / bound at n = {self.base.setting.n} lies between the two.",
        )
        return found, [plot, table]

    def _refutation(self, result: ProofResult) -> str | None:
        return self.keep(result) if result.verdict == "refuted" else None

    def every_horizon(self) -> tuple[list[tuple[Statement, ProofResult]], list[Block]]:
        statements = [s for n in sorted({self.base.setting.n, *SIZES}) for s in self.over_beta(n, "all")]
        found = [(s, judge(first_proof(s))) for s in statements]
        if not found:
            return found, [Text(text="Its steps or requirements change with T, so each T has its own proof.")]
        table = Table(
            columns=["n", "β", "η", "verdict", "proved ceiling", "certificate"],
            rows=[[s.setting.n, _beta(s), _step(s), r.verdict, r.upper, self.keep(r)] for s, r in found],
            caption="For every T at once, by a potential. `shufflecheck replay` re-checks a certificate.",
        )
        return found, [table]


def _without_proof(reason: str) -> Tightness:
    ends = Bracket(verdict="inapplicable", lower=None, upper=None, covers=reason)
    return Tightness(bracket=ends, section=Section(title=TITLE, blocks=[Text(text=reason)]))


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
        return _apart_from_steps(statement) == _apart_from_steps(base)

    # The headline is a refutation if there is one, else the proof for every T, else the longest run.
    refuted = [pair for pair in brackets if pair[1].verdict == "refuted"]
    always = [(s, r) for s, r in inductions if usual(s) and r.verdict == "proved"]
    statement, headline = (refuted or always or [pair for pair in brackets if usual(pair[0])] or brackets)[-1]
    lower = headline.lower
    if "T" in statement.free:
        seen = [r.lower for s, r in brackets if usual(s) and s.setting.schedule == statement.setting.schedule]
        lower = max(filter(None, [*seen, judge(*bracket(statement, rounds=5)).lower]), default=None)
    evidence = study.keep(headline)
    summary = f"{headline.verdict.capitalize()} at {headline.covers}. {headline.note}".strip()
    blocks: list[Block] = [Text(text=summary + (f" The evidence is {evidence}." if evidence else ""))]
    blocks += [Text(text="The rows below change only the parameters in their columns."), *bracket_blocks]
    blocks += induction_blocks
    blocks = [_without_empty_columns(block) if isinstance(block, Table) else block for block in blocks]
    ends = Bracket(verdict=headline.verdict, lower=lower, upper=headline.upper, covers=headline.covers)
    return Tightness(bracket=ends, section=Section(title=TITLE, blocks=blocks), files=study.files)


def tightness_cell(claim: Claim) -> Cell[Tightness]:
    key = f"tightness {claim.key}"
    return Cell(f"{claim.name}: proofs", partial(tightness, claim), Tightness, key)

"""The cells of work that a suite is cut into."""

from functools import partial

from pydantic import BaseModel

from shufflecheck.checks.check import check
from shufflecheck.checks.result import shown_parameters
from shufflecheck.checks.verdict import Verdict
from shufflecheck.execution import Cell
from shufflecheck.library import Claim
from shufflecheck.search.falsify import search
from shufflecheck.suite.spec import Check
from shufflecheck_reports.schema import Block, Row


class Searched(BaseModel):
    verdict: Verdict
    ratio: float | None
    trials: int
    where: str
    """The size of the instance that was found."""
    blocks: list[Block]
    counterexample: str | None


def _row(work: Check) -> Row:
    return check(work.claim, work.problem, **work.options).row(work.command).model_copy(update={"problem": work.label})


def check_cell(work: Check) -> Cell[Row]:
    return Cell(f"{work.claim.name} on {work.label}", partial(_row, work), Row, f"check {work.key}")


def _searched(claim: Claim, rounds: int, seed: int, described: bool) -> Searched:
    result, where = search(claim, rounds=rounds, seed=seed), ""
    if result.instance is not None:
        shown = shown_parameters(claim, result.instance.setting)
        where = ", ".join(f"{name} = {float(shown[name]):.3g}" for name in ("n", "T", "eta"))
    return Searched(
        verdict=result.verdict,
        ratio=result.ratio,
        trials=result.trials,
        where=where,
        blocks=result.blocks(plot=result.verdict == "refuted")[1:] if described else [],
        counterexample=result.counterexample,
    )


def search_cell(claim: Claim, rounds: int, seed: int, *, described: bool) -> Cell[Searched]:
    work = partial(_searched, claim, rounds, seed, described)
    return Cell(f"search on {claim.name}", work, Searched, repr(("search", claim.key, rounds, seed, described)))

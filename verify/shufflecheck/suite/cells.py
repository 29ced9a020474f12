"""The cells of work that a suite is cut into."""

from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from shufflecheck.checks.check import check
from shufflecheck.checks.verdict import Verdict
from shufflecheck.execution import Cell
from shufflecheck.language.deadline import OutOfTime, time_limit
from shufflecheck.library import Claim
from shufflecheck.search.describe import counterexample_latex
from shufflecheck.search.falsify import search
from shufflecheck.search.result import SearchResult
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
    latex: str = ""
    """The counterexample, for a paper."""


class Attempt(BaseModel):
    """At a proof for all of a claim's parameters."""

    certificate: str | None = None
    latex: str = ""
    """The proof, written out as a document."""
    caveat: str = ""
    obstacle: str = ""


def _attempt(claim: Claim, seconds: float) -> Attempt:
    from shufflecheck.whole.appendix import appendix
    from shufflecheck.whole.covering import find_proof
    from shufflecheck.whole.elimination import NoProof
    from shufflecheck.whole.vacuity import caveat

    try:
        with time_limit(seconds):
            proof = find_proof(claim)
        warning = caveat(proof)
    except NoProof as failure:
        return Attempt(obstacle=str(failure))
    except OutOfTime:
        return Attempt(obstacle=f"none was found in {seconds:g} s")
    return Attempt(certificate=proof.text(), latex=appendix(proof), caveat=warning)


def whole_cell(claim: Claim, seconds: float) -> Cell[Attempt]:
    return Cell(
        f"proof of {claim.name}", partial(_attempt, claim, seconds), Attempt, repr(("whole", claim.key, seconds))
    )


def _row(work: Check) -> Row:
    row = check(work.claim, work.problem, **work.options).row(work.command)
    return row.model_copy(update={"problem": work.label, "about": work.about, "data": work.data})


def check_cell(work: Check) -> Cell[Row]:
    return Cell(f"{work.claim.name} on {work.label}", partial(_row, work), Row, f"check {work.key}")


def searched(result: SearchResult, *, described: bool = True) -> Searched:
    """A counterexample is always written out and drawn. The worst instance is written out if `described`."""
    where, refuted = "", result.verdict == "refuted"
    if (found := result.instance or result.sample) is not None:
        setting = found.setting
        where = f"n = {setting.n:,}, T = {setting.T:,}"
    if result.evidence == "sampled":
        where += ", on sampled runs"
    return Searched(
        verdict=result.verdict,
        ratio=result.ratio,
        trials=result.trials,
        where=where,
        blocks=replace(result, path=None).blocks(plot=refuted)[1:] if described or refuted else [],
        counterexample=result.counterexample,
        latex=counterexample_latex(found) if refuted and found is not None else "",
    )


def _search(claim: Claim, rounds: int, seed: int, described: bool) -> Searched:
    return searched(search(claim, rounds=rounds, seed=seed), described=described)


def search_cell(claim: Claim, rounds: int, seed: int, *, described: bool) -> Cell[Searched]:
    work = partial(_search, claim, rounds, seed, described)
    return Cell(f"search on {claim.name}", work, Searched, repr(("search", claim.key, rounds, seed, described)))

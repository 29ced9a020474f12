"""SMG against its baselines on nonconvex logistic regression."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shufflecheck.catalog import load_problem
from shufflecheck.experiments.figures import BAND, by_epoch, outcome_table, tuning_section
from shufflecheck.experiments.findings import Finding, is_lower
from shufflecheck.experiments.momentum import (
    AUTHORS_STEPS,
    READING,
    beta_arms,
    beta_finding,
    method_arms,
    method_findings,
)
from shufflecheck.experiments.request import Account, Request
from shufflecheck.experiments.study import Outcome, Size, Study
from shufflecheck.experiments.theory import allowed, assumption_table
from shufflecheck.experiments.trainer import ProblemTrainer
from shufflecheck.language.schedules import PROFILES
from shufflecheck.library import load_claim
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.logistic import Logistic
from shufflecheck_reports.schema import Block, Section, Table, Text

FULL = Size(epochs=200, seeds=10, trials=8, tuning_seeds=5)
START = 0.5
BUNDLED = "breast-cancer"
FREE_STEPS = (1e-3, 1e-2)
_WORK = 2e9
"""Coordinate updates in one run of the default size."""
_FEWEST_EPOCHS, _FEWEST_ROWS = 10, 100


def _row_work(problem: Logistic) -> float:
    """The penalty makes every step dense, and a long vector falls out of the cache."""
    return float(problem.d * (1 if problem.d < 10_000 else 3) + 100 + 4 * problem.X.nnz / problem.n)


def _default_size(problem: Logistic) -> Size:
    epochs = int(_WORK / (problem.n * _row_work(problem))) // 10 * 10
    if epochs >= 2 * FULL.epochs:
        return FULL
    return replace(FULL, epochs=min(max(epochs, _FEWEST_EPOCHS), FULL.epochs), tuning_seeds=2)


def _problem(request: Request) -> tuple[Logistic, str]:
    """The problem, and what it is."""
    try:
        whole = load_problem(request.data or BUNDLED, start=START)
    except InputError as error:
        # This command has no such option.
        raise type(error)(str(error).removesuffix(": for regression, use --loss squared")) from None
    if not isinstance(whole, Logistic):
        raise InputError(f"{request.data}: this experiment needs LIBSVM text, or an .npz with X and y")
    affordable = whole.n if request.full else int(_WORK / (_FEWEST_EPOCHS * _row_work(whole)))
    if "samples" not in request.sizes and affordable < min(whole.n, _FEWEST_ROWS):
        raise TooLarge(f"{whole.d:,} features are too many for the default size: give --samples or --full")
    rows = min(whole.n, request.sizes.get("samples", affordable))
    if rows == whole.n:
        return whole, f"{whole.name} ({rows:,} × {whole.d:,})"
    kept = np.sort(np.random.default_rng(0).permutation(whole.n)[:rows])
    subset = Logistic(whole.X[kept], whole.y[kept], whole.start, name=f"{whole.name} (subset of {rows:,})")
    return subset, f"a subset, {rows:,} of the {whole.n:,} rows of {whole.name}"


def _schedule_findings(outcomes: Sequence[Outcome]) -> list[Finding]:
    constant, *others = outcomes
    return [
        is_lower(
            f"SMG ends lower with the {other.setting.schedule} schedule than with a constant step",
            f"{other.setting.schedule} / constant",
            other.scores,
            constant.scores,
        )
        for other in others
    ]


def _times(factor: float) -> str:
    return f"{float(f'{factor:.3g}'):,.12g}"


def _against_the_theorem(problem: Logistic, tuned: Outcome, free: Outcome) -> tuple[str, Section]:
    claims = [load_claim(name) for name in ("smg-1", "smg-2")]
    limits = [allowed(claim, problem, "eta", tuned.setting.epochs) / problem.n for claim in claims]
    low, high = AUTHORS_STEPS["smg"][1]
    steps = {
        "the authors' smallest": low,
        "the authors' largest": high,
        "tuned in the authors' range": tuned.setting.lr,
        "tuned freely": free.setting.lr,
        **{f"the largest that {claim.name} allows": limit for claim, limit in zip(claims, limits, strict=True)},
    }
    table = Table(
        columns=[
            "SMG's step, β = 0.5",
            "per sample, η/n",
            "per epoch, η",
            *(f"times {c.name}'s limit" for c in claims),
        ],
        rows=[[name, step, step * problem.n, *(step / limit for limit in limits)] for name, step in steps.items()],
    )
    lenient = max(limits)
    verdict = "no theorem covers those runs" if low > lenient else "only the steps below it are covered"
    summary = (
        f"The theorems' assumptions hold here, and they allow a per-sample step of at most {lenient:.3g}. "
        f"The authors' steps for SMG are {_times(low / lenient)} to {_times(high / lenient)} times that, so "
        f"{verdict}."
    )
    return summary, Section(
        title="The steps against the theorems", blocks=[table, assumption_table(claims[1], problem)]
    )


def _blocks(name: str, outcomes: Sequence[Outcome]) -> list[Block]:
    losses, gradients = ({o.arm.label: o.measures[measure] for o in outcomes} for measure in ("loss", "grad_sq"))
    return [
        by_epoch(f"Training loss on {name}", "F", losses, BAND),
        by_epoch(f"Squared gradient on {name}", "‖∇F‖²", gradients, "It tells apart runs whose losses are close."),
        outcome_table(outcomes, "training loss", {"grad_sq": "last ‖∇F‖²"}),
    ]


def run(request: Request) -> Account:
    problem, data = _problem(request)
    size = request.size(_default_size(problem), FULL)
    methods = method_arms(size.epochs, 1, confined=True)
    smg = methods[0]
    arms = {
        "SMG against SGD, SGD-M and Adam, in the authors' step ranges": methods,
        "The same methods, with steps tuned freely": [
            replace(arm, steps=FREE_STEPS, confined=False) for arm in methods
        ],
        "SMG by β": beta_arms(smg),
        "SMG by schedule": [
            replace(smg, label=f"SMG, {kind}", setting=smg.setting._replace(schedule=kind)) for kind in PROFILES
        ],
    }
    trainer = ProblemTrainer.of(problem, "loss", problem.X.indptr, problem.X.indices, problem.X.data, problem.y)
    groups = Study(trainer, size, request.seed, request.runner).run_groups(arms)
    confined, free, by_beta, by_schedule = groups.values()
    theory, steps = _against_the_theorem(problem, confined[0], free[0])
    ranges = ", ".join(f"{low:g} to {high:g} for {label}" for label, (low, high) in AUTHORS_STEPS.values())
    setup = (
        f"Logistic loss with the nonconvex penalty at λ = 0.01, from w₀ = {START}, reshuffled, one sample a "
        f"step. SMG and SGD-M have β = 0.5. The authors' per-sample steps are {ranges}. These ranges are not "
        f"alike, so the methods are compared a second time, each searching freely from {FREE_STEPS[0]:g} and "
        f"{FREE_STEPS[1]:g}. The β and the schedules use the authors' range for the first epoch's step. The "
        "slides say that the schedules keep the rate; that is a claim about a bound, and here it is set "
        "against a stricter one: that they end lower."
    )
    return Account(
        title=f"SMG on nonconvex logistic regression: {problem.name}",
        data=data,
        size=size,
        theory=theory,
        findings=[
            *method_findings(confined, ", in the authors' step ranges"),
            *method_findings(free, ", with steps tuned freely"),
            beta_finding(by_beta),
            *_schedule_findings(by_schedule),
        ],
        outcomes=[outcome for group in groups.values() for outcome in group],
        sections=[
            *(Section(title=title, blocks=_blocks(problem.name, group)) for title, group in groups.items()),
            steps,
            Section(title="Set-up", blocks=[Text(text=setup), Text(text=READING)]),
            tuning_section(groups, size, "training loss"),
        ],
    )

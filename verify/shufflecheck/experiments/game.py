"""Reshuffled SGDA against SGDA with replacement, on a quadratic game."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shufflecheck.catalog import load_problem
from shufflecheck.experiments.figures import BAND, outcome_table, series, tuning_section
from shufflecheck.experiments.findings import Finding, bounded, is_lower
from shufflecheck.experiments.request import Account, Request
from shufflecheck.experiments.study import Arm, Outcome, Setting, Size, Study
from shufflecheck.experiments.theory import allowed, assumption_table, failed_assumptions
from shufflecheck.experiments.trainer import ProblemTrainer
from shufflecheck.library import load_claim
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.game import QuadraticGame
from shufflecheck_problems.generators import quadratic_game
from shufflecheck_reports.schema import Plot, Section, Table, Text

DEFAULT = Size(epochs=300, seeds=10, trials=10, tuning_seeds=3)
FULL = Size(epochs=1000, seeds=30, trials=12, tuning_seeds=5)
ORDERS = {"iid": "with replacement", "rr": "reshuffled", "so": "shuffled once"}
RATIOS = (1.0, 2.0, 4.0, 8.0, 32.0)
_WORK = 1.5e8
"""Multiplications in one run of the default size."""


def _problem(request: Request) -> QuadraticGame:
    if request.data is None:
        n = request.sizes.get("samples", 100)
        shape = {"dx": 25, "dy": 25, "rank_x": 20, "rank_y": 20}
        return quadratic_game(n=n, kappa1=10, kappa2=10, spread=0.3, distance=5, seed=0, **shape)
    problem = load_problem(request.data)
    if not isinstance(problem, QuadraticGame):
        raise InputError(f"{request.data}: this experiment needs an .npz with A, B, C, u, v, x0 and y0")
    if "samples" in request.sizes:
        raise InputError("a part of a game's components is another game: leave out samples, or the data")
    if reason := problem.certificate.failure("bounded-below"):
        raise InputError(f"{request.data}: V is not defined, since {reason}")
    return problem


def _by_evaluations(title: str, outcomes: Sequence[Outcome], n: int, per_colour: int) -> Plot:
    """With `per_colour` lines in a colour, all but the first are dashed."""
    lines = []
    for index, outcome in enumerate(outcomes):
        runs = outcome.measures["potential"]
        line = series(outcome.arm.label, n * np.arange(runs.shape[1], dtype=float), runs)
        line.colour, line.style = index // per_colour, "dashed" if index % per_colour else "line"
        lines.append(line)
    return Plot(title=title, x_label="gradient evaluations", y_label="V", series=lines, log_x=False, caption=BAND)


def _by_budget(outcomes: Sequence[Outcome], n: int) -> Plot:
    lines = []
    for order in ("iid", "rr"):
        own = [outcome for outcome in outcomes if outcome.setting.order == order]
        budgets = n * np.array([outcome.setting.epochs for outcome in own], dtype=float)
        line = series("", budgets, np.column_stack([outcome.scores for outcome in own]))
        medians = np.log([np.median(bounded(outcome.scores)) for outcome in own])
        slope = (medians[-1] - medians[0]) / np.log(budgets[-1] / budgets[0])
        line.label, line.style = f"{ORDERS[order]}: slope {slope:.2f}", "line-points"
        lines.append(line)
    caption = "Each point has its own tuned step. The slides' complexities correspond to slopes of −1 and −2."
    return Plot(
        title="Final V of sgda by budget", x_label="gradient evaluations", y_label="V", series=lines, caption=caption
    )


def _faster(what: str, shuffled: Outcome, replaced: Outcome) -> Finding:
    order = ORDERS[shuffled.setting.order]
    return is_lower(
        f"{what} ends with a lower V {order} than with replacement",
        f"{order} / with replacement",
        shuffled.scores,
        replaced.scores,
    )


def _against_the_theorems(problem: QuadraticGame, tuned: Outcome) -> tuple[str, Section]:
    claim, setting = load_claim("sgda-2"), tuned.setting
    failed = failed_assumptions(claim, problem)
    eta, ratio = (allowed(claim, problem, name, setting.epochs) for name in ("eta", "r"))
    xs = problem.blocks[0]
    curvature = float(np.linalg.eigvalsh(problem.hessians.mean(axis=0)[xs, xs])[0])
    convexity = f"f is {'not ' * (curvature < 0)}convex in x: the least eigenvalue of A is {curvature:.3g}."
    reasons = "; ".join(f"the assumption {name!r} fails ({reason})" for name, reason in failed.items())
    standing = (
        f"The theorems do not apply to this instance: {reasons}."
        if failed
        else "The theorems' assumptions hold on this instance."
    )
    inside = setting.lr * problem.n <= eta and setting.ratio >= ratio
    side = "inside" if inside else "outside"
    summary = f"{standing} The tuned step and ratio lie {side} what they require. {convexity}"
    limits = Table(
        columns=["sgda, reshuffled", "tuned", "the theorems require"],
        rows=[
            ["epoch step η", setting.lr * problem.n, f"at most {eta:.4g}"],
            ["ratio r", setting.ratio, f"at least {ratio:.4g}"],
        ],
        caption="The explicit constants in these limits are this project's, not the paper's.",
    )
    note = (
        "sgda-1 assumes all of these but primal-pl. Where the components' Hessians differ, as in the "
        "slides' game, τ is in general finite only on a ball."
    )
    return summary, Section(
        title="The instance against the theorems", blocks=[assumption_table(claim, problem), Text(text=note), limits]
    )


def run(request: Request) -> Account:
    problem = _problem(request)
    affordable = int(np.clip(_WORK / (problem.n * (problem.d**2 + 200)), 2, DEFAULT.epochs))
    size, unit = request.size(replace(DEFAULT, epochs=affordable), FULL), 1 / float(problem.smoothness.value)

    def arm(label: str, order: str, method: str = "sgda", epochs: int = size.epochs, batch: int = 1) -> Arm:
        first_steps = (0.1 * unit * batch / problem.n, unit * batch / problem.n)
        return Arm(
            f"{label}, {ORDERS[order]}", Setting(method, epochs, order=order, batch=batch), first_steps, ratios=RATIOS
        )

    batches = sorted({1, *(max(1, problem.n // part) for part in (20, 4, 2))})
    budgets = [size.epochs * factor for factor in (1, 2, 4)]
    arms = {
        "By order": [arm(method, order, method) for order in ORDERS for method in ("sgda", "alt-sgda")],
        "By batch size": [arm(f"b = {b}", order, batch=b) for b in batches for order in ("rr", "iid")],
        "By budget": [arm(f"{T} epochs", order, epochs=T) for T in budgets for order in ("rr", "iid")],
    }
    trainer = ProblemTrainer.of(problem, "potential", problem.hessians, problem.offsets)
    groups = Study(trainer, size, request.seed, request.runner).run_groups(arms)
    by_order, by_batch, by_budget = groups.values()
    replaced, reshuffled, once = by_order[:2], by_order[2:4], by_order[4:]
    short, long = (bounded(rr.scores) / bounded(iid.scores) for rr, iid in (by_budget[:2], by_budget[-2:]))
    findings = [
        *(_faster(o.setting.method, o, iid) for o, iid in zip([*reshuffled, *once], replaced * 2, strict=True)),
        *(
            _faster(f"sgda on batches of {rr.setting.batch}", rr, iid)
            for rr, iid in zip(by_batch[2::2], by_batch[3::2], strict=True)
        ),
        is_lower(
            "Reshuffling has the better rate: its lead grows with the budget",
            f"its ratio at {budgets[-1]} / at {budgets[0]} epochs",
            long,
            short,
        ),
    ]
    plots = [
        _by_evaluations("V by order and method", by_order, problem.n, 2),
        _by_evaluations("V of sgda by batch size", by_batch, problem.n, 2),
        _by_budget(by_budget, problem.n),
    ]
    theory, instance = _against_the_theorems(problem, reshuffled[0])
    setup = (
        "A gradient evaluation is one component's pair of partial gradients; alt-sgda takes the two at "
        "different points. The step is y's, and x's is that over r, which is tuned among "
        f"{', '.join(f'{r:g}' for r in RATIOS)}. The slides claim that reshuffled SGDA is faster than SGDA "
        "with replacement, and has the better rate. The other claims extend that to alt-sgda, one shuffle "
        "and batches. The slides give no sizes, so these are this project's. The seeds vary the order, not "
        "the instance."
    )
    dx, name = problem.blocks[0].stop, problem.name if request.data else "a generated game"
    return Account(
        title="SGDA with shuffling on a quadratic game",
        data=f"{name} (n = {problem.n:,}, dimensions {dx} and {problem.d - dx})",
        size=size,
        theory=theory,
        findings=findings,
        outcomes=[outcome for group in groups.values() for outcome in group],
        sections=[
            *(
                Section(title=title, blocks=[plot, outcome_table(groups[title], "V", {})])
                for title, plot in zip(groups, plots, strict=True)
            ),
            instance,
            Section(title="Set-up", blocks=[Text(text=setup)]),
            tuning_section(groups, size, "V"),
        ],
    )

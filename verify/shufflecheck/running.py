"""`run`: a method on a problem, sampled or in exact expectation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shufflecheck.catalog import ProblemLike, load_problem
from shufflecheck.checks.verdict import finite
from shufflecheck.display import Displayed
from shufflecheck.engines.curves import exact_curves, is_random
from shufflecheck.engines.quantity import checkpoints
from shufflecheck.methods import Method, Order, Plan, Schedule, get_method
from shufflecheck.progress import progress_bar
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Array, Real, rational
from shufflecheck_reports.schema import Block, Plot, Series, Table, Text

MAX_SEEDS = 10**7
_LABELS = {"loss": "F", "potential": "V", "grad_sq": "squared gradient", "field_sq": "‖∇f‖²"}


@dataclass(frozen=True, repr=False)
class RunResult(Displayed):
    """Means at `epochs`: 0, ..., T, or a log-spaced few for an exact run of very many epochs."""

    problem: str
    evidence: str
    engine: str
    epochs: Array
    means: dict[str, Array]
    """loss and grad_sq, or potential and grad_sq (of Φ); and gap and dist_sq where they are known.
    A game whose Φ is infinite has only field_sq, the squared norm of f's whole gradient."""
    game: bool
    errors: dict[str, Array] = field(default_factory=dict)
    """The standard errors of the means."""
    seeds: int = 0

    @property
    def loss(self) -> Array:
        return self.means["loss"]

    @property
    def potential(self) -> Array:
        return self.means["potential"]

    @property
    def grad_sq(self) -> Array:
        return self.means["grad_sq"]

    @property
    def diverged_at(self) -> int | None:
        """The first listed epoch after which a run has left float64's range."""
        lost = np.flatnonzero(~np.isfinite(list(self.means.values())).all(axis=0))
        return int(self.epochs[lost[0]]) if len(lost) else None

    def as_json(self) -> dict[str, Any]:
        def listed(curves: dict[str, Array]) -> dict[str, list[float | None]]:
            return {name: [finite(value) for value in curve.tolist()] for name, curve in curves.items()}

        about = {"problem": self.problem, "evidence": self.evidence, "engine": self.engine, "seeds": self.seeds}
        ending = {"diverged": self.diverged_at is not None, "diverged_at": self.diverged_at}
        missing = dict.fromkeys(("potential" if self.game else "loss", "grad_sq"))
        return (
            about
            | ending
            | missing
            | {"epochs": self.epochs.tolist(), **listed(self.means), "errors": listed(self.errors)}
        )

    def blocks(self) -> list[Block]:
        names = [name for name in _LABELS if name in self.means]
        few, many = ([0, *checkpoints(len(self.epochs) - 1, count)] for count in (8, 80))
        how = "exact expectation" if self.evidence == "exact" else f"mean of {self.seeds} seeds"
        ending = "" if self.diverged_at is None else f"; diverged at epoch {self.diverged_at}"
        rows: list[list[Any]] = [[int(self.epochs[at]), *(float(self.means[name][at]) for name in names)] for at in few]
        series = [
            Series(label=_LABELS[name], x=self.epochs[many[1:]].tolist(), y=self.means[name][many[1:]].tolist())
            for name in names
        ]
        return [
            Text(text=f"{self.problem}: {how}, {self.engine} engine{ending}"),
            Table(columns=["epoch", *names], rows=rows),
            Plot(title=self.problem, x_label="epoch", y_label="mean", series=series),
        ]


def _exactly(problem: Problem, plan: Plan) -> RunResult:
    curves = exact_curves(problem, plan)
    means = {name: curve for name, curve in curves.means.items() if name != "gap" or problem.optimum_known}
    return RunResult(problem.name, "exact", curves.engine, curves.epochs, means, problem.game)


def run(
    problem: ProblemLike,
    *,
    method: str | Method,
    order: str | Order = "rr",
    epochs: int = 100,
    eta: Real | str | None = None,
    beta: Real | str = 0.5,
    ratio: Real | str = 1,
    schedule: str | Schedule = "constant",
    set: Mapping[str, Real | str] | None = None,
    batch: int = 1,
    seeds: int | None = None,
    exact: bool = False,
    seed: int = 0,
    engine: str | None = None,
    progress: bool = False,
) -> RunResult:
    """`eta` is η₁, the first epoch's step; a `Schedule` object brings its own. `set` takes lam and rho.
    `seeds` defaults to 16."""
    problem = load_problem(problem)
    if not isinstance(schedule, Schedule):
        if eta is None:
            raise InputError("eta is needed")
        shape: dict[str, Any] = {"lam" if k == "lambda" else k: rational(v, k) for k, v in (set or {}).items()}
        for name in shape.keys() - {"lam", "rho"}:
            raise unknown("parameter of a schedule", name, ("lam", "rho"))
        schedule = Schedule(schedule, rational(eta, "eta"), **shape)
    elif eta is not None:
        raise InputError("a Schedule has its own eta: leave eta out")
    order = order if isinstance(order, Order) else Order(order)
    plan = Plan(get_method(method), order, schedule, epochs, rational(beta, "beta"), rational(ratio, "ratio"), batch)
    plan.validate(problem.n, problem.game)
    if exact and (seeds is not None or engine is not None):
        raise InputError("--exact takes neither --seeds nor --engine")
    if (seeds is not None and not 1 <= seeds <= MAX_SEEDS) or seed < 0:
        raise InputError(f"seeds must be between 1 and {MAX_SEEDS:,}, and the seed not negative")
    if exact:
        return _exactly(problem, plan)

    from shufflecheck.engines.sampling import sample

    random = is_random(problem, plan)
    runs = (seeds or 16) if random else 1
    with progress_bar("running", 1, progress) as advance:
        drawn = sample(problem, plan, range(runs), seed=seed, engine=engine, progress=advance)
    errors = {name: np.sqrt(s / (runs * (runs - 1))) for name, s in drawn.scatter.items()} if runs > 1 else {}
    means = {name: curve for name, curve in drawn.mean.items() if name != "gap" or problem.optimum_known}
    return RunResult(
        problem.name,
        "sampled" if random else "exact",
        drawn.engine,
        np.arange(epochs + 1),
        means,
        problem.game,
        errors,
        runs,
    )

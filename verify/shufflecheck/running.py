"""`run`: a method on a problem, sampled or in exact expectation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shufflecheck.catalog import ProblemLike, load_problem
from shufflecheck.checks.verdict import finite
from shufflecheck.display import Displayed
from shufflecheck.engines.curves import exact_curves, is_random
from shufflecheck.engines.quantity import checkpoints
from shufflecheck.language.method import WrittenMethod, parameters_of
from shufflecheck.library import Claim, load_claim
from shufflecheck.methods import Method, Order, Plan, Schedule, get_method
from shufflecheck.progress import progress_bar
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Array, Real, rational
from shufflecheck_reports.schema import Block, Plot, Series, Table, Text

MAX_SEEDS = 10**7
_OF_SCHEDULES = ("lam", "rho")
_OF_THE_RUN = frozenset({"n", "T", "eta", "beta", "r"})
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


def _method_of(method: str | Method | Path | Claim) -> Method:
    """Of a claim only the method is taken, and not its order, its batch or its steps."""
    if isinstance(method, Method) or (isinstance(method, str) and not method.endswith(".toml")):
        return get_method(method)
    claim = load_claim(method)
    if claim.clock == "steps" and isinstance(claim.method, WrittenMethod):
        program = claim.method.program
        if "T" in program.parameters or "eta" in program.words:
            raise InputError(f"in the method of {claim.name}, T and eta(...) count steps, and `run` counts epochs")
    return claim.method


def parameters_taken_by(method: str | Method | Path | Claim) -> frozenset[str]:
    """The names that `set` may give this method, as far as they are known."""
    return frozenset(parameters_of(_method_of(method))) - _OF_THE_RUN - {*_OF_SCHEDULES}


def ignores_momentum(method: str | Method | Path | Claim) -> bool:
    """That is not known of a method that could not be traced."""
    method = _method_of(method)
    return isinstance(method, WrittenMethod) and "beta" not in method.program.parameters


def _parameters_of(method: Method, values: Mapping[str, Real], sizes: Mapping[str, int]) -> dict[str, Real]:
    """The values of the method's own parameters. Those of a method that could not be traced are not known."""
    if taken := sorted(values.keys() & _OF_THE_RUN):
        raise InputError(f"{taken[0]} is not given with --set here: the problem or an option of its own gives it")
    if not isinstance(method, WrittenMethod):
        return dict(values)
    needed = sorted(method.program.parameters - _OF_THE_RUN)
    for name in values.keys() - {*needed, *_OF_SCHEDULES}:
        raise unknown("parameter of the method or the schedule", name, (*needed, *_OF_SCHEDULES))
    known = {**sizes, **values}
    if missing := [name for name in needed if name not in known]:
        raise InputError(f"the method needs a value for {', '.join(missing)}: add --set {missing[0]}=VALUE")
    return {name: known[name] for name in needed}


def run(
    problem: ProblemLike,
    *,
    method: str | Method | Path | Claim,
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
    """`eta` is η₁, the first epoch's step; a `Schedule` object brings its own. `seeds` defaults to 16.

    `method` may also be a claim, or its file. `set` takes lam and rho, and the method's own parameters."""
    problem, method = load_problem(problem), _method_of(method)
    values = {"lam" if name == "lambda" else name: rational(value, name) for name, value in (set or {}).items()}
    parameters = _parameters_of(method, values, {"d": problem.d, "b": batch})
    if not isinstance(schedule, Schedule):
        if eta is None:
            raise InputError("eta is needed")
        shape: dict[str, Any] = {name: values[name] for name in _OF_SCHEDULES if name in values}
        schedule = Schedule(schedule, rational(eta, "eta"), **shape)
    elif eta is not None:
        raise InputError("a Schedule has its own eta: leave eta out")
    order = order if isinstance(order, Order) else Order(order)
    momentum, ratio = rational(beta, "beta"), rational(ratio, "ratio")
    plan = Plan(method, order, schedule, epochs, momentum, ratio, batch, parameters=parameters)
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

"""One run of a method on a certified problem."""

from dataclasses import dataclass, field
from functools import lru_cache

from shufflecheck.checks.verdict import finite
from shufflecheck.execution.store import digest
from shufflecheck.experiments.study import Curves, Setting
from shufflecheck.running import run
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array


@dataclass(frozen=True)
class ProblemTrainer:
    key: str
    objective: str
    problem: Problem = field(compare=False)

    @classmethod
    def of(cls, problem: Problem, objective: str, *data: Array) -> "ProblemTrainer":
        """`data` are the arrays that define the problem."""
        arrays = (problem.start, *data)
        key = digest(f"{problem.split} {[array.shape for array in arrays]}", *(array.tobytes() for array in arrays))
        # A copy without the certificate, which need not travel to the workers.
        return cls(key, objective, problem.with_start(problem.start))

    def __call__(self, setting: Setting, seed: int, tuning: bool) -> Curves:
        problem, options = _first_copy(self), setting._asdict()
        eta = options.pop("lr") * problem.n / setting.batch
        means = run(problem, eta=eta, seeds=1, seed=seed, **options).means
        return Curves(measures={name: list(map(finite, means[name])) for name in (self.objective, "grad_sq")})


@lru_cache(maxsize=1)
def _first_copy(trainer: ProblemTrainer) -> Problem:
    """Each cell brings its own copy; the first has already worked out its exact solution."""
    return trainer.problem

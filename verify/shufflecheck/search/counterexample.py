"""An instance that a claim covers, what it gives, and the file that stores it."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from shufflecheck.checks.rigorous import MAX_SECONDS, Comparison, compare
from shufflecheck.checks.setting import Inapplicable, Setting, require_covered
from shufflecheck.checks.verdict import finite
from shufflecheck.files import validated
from shufflecheck.kernel.stored_method import StoredMethod, load_method, store_method
from shufflecheck.language.text import ClaimText
from shufflecheck.library import Claim, make_claim
from shufflecheck.methods import Order, Plan, Schedule
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, InvalidEvidence
from shufflecheck_problems.rational import rational, show
from shufflecheck_problems.stored import problem_data, problem_from_data


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    format: Literal["shufflecheck-counterexample"]
    version: Literal[1]
    name: str
    claim: ClaimText
    method: StoredMethod | None = None
    problem: dict[str, Any]
    constants: dict[str, str]
    epochs: StrictInt
    eta: str
    beta: str
    r: str
    schedule: str
    lam: str = "1"
    rho: str = "0.1"
    weights: list[str] = []
    order: str
    cycle: list[list[tuple[StrictInt, StrictInt]]] = []
    found: dict[str, float | None] = Field({}, description="For the reader; replay ignores it.")


@dataclass(frozen=True)
class Instance:
    claim: Claim
    problem: Problem
    setting: Setting
    comparison: Comparison

    @property
    def refutes(self) -> bool:
        return self.comparison.outcome == "above"

    @property
    def figures(self) -> dict[str, float | None]:
        c = self.comparison
        return {"value": finite(float(c.value)), "bound": finite(float(c.bound)), "ratio": finite(c.ratio)}

    def text(self) -> str:
        plan, steps = self.setting.plan, self.setting.plan.schedule
        stored = _File(
            format="shufflecheck-counterexample",
            version=1,
            name=self.claim.name,
            claim=self.claim.text,
            method=store_method(self.claim.method),
            problem=problem_data(self.problem),
            constants={name: show(value) for name, value in self.setting.constants.items()},
            epochs=plan.epochs,
            eta=show(steps.eta),
            beta=show(plan.beta),
            r=show(plan.ratio),
            schedule=steps.kind,
            lam=show(steps.lam),
            rho=show(steps.rho),
            weights=[show(weight) for weight in steps.weights],
            order=plan.order.kind,
            cycle=[spans.tolist() for spans in plan.order.cycle],
            found=self.figures,
        )
        fields = stored.model_dump(mode="json").items()
        return "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in fields) + "\n}\n"


def confirm(claim: Claim, problem: Problem, setting: Setting, *, seconds: float = MAX_SECONDS) -> Instance:
    """Trusts nothing: raises `Inapplicable` unless the claim covers the instance, then compares exactly."""
    require_covered(claim, problem, setting)
    comparison = compare(claim, problem, setting, seconds=seconds)
    if comparison.outcome == "unaffordable":
        raise Inapplicable("its value cannot be enclosed within the size limit, or its bound is not defined")
    return Instance(claim, problem, setting, comparison)


def read_instance(data: Any) -> tuple[Claim, Problem, Setting]:
    stored = validated(_File, data)
    claim = make_claim(stored.claim.model_dump(), stored.name, method=load_method(stored.method))
    problem = problem_from_data(stored.problem)
    eta, beta, r, lam, rho = (rational(getattr(stored, key), key) for key in ("eta", "beta", "r", "lam", "rho"))
    steps = Schedule(stored.schedule, eta, lam, rho, tuple(rational(w, "a weight") for w in stored.weights))
    if any(not spans or max(map(abs, np.ravel(spans).tolist())) > problem.n for spans in stored.cycle):
        raise InputError("the stored order names components that do not exist")
    order = Order(stored.order, tuple(np.array(spans) for spans in stored.cycle))
    constants = {name: rational(value, name) for name, value in stored.constants.items()}
    return (claim, problem, Setting(problem.n, Plan(claim.method, order, steps, stored.epochs, beta, r), constants))


def replay_counterexample(data: Any) -> Instance:
    try:
        instance = confirm(*read_instance(data))
    except (Inapplicable, InputError) as reason:
        raise InvalidEvidence(f"this is not a counterexample: {reason}") from None
    if not instance.refutes:
        value, bound = float(instance.comparison.value), float(instance.comparison.bound)
        raise InvalidEvidence(f"this is not a counterexample: the value {value:.6g} is not above the bound {bound:.6g}")
    return instance

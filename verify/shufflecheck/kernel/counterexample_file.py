"""The file of a counterexample. It holds only choices: everything that makes them a counterexample is checked again.

Version 1 named its parameters one by one, and not the engine. It is read as version 2 with every engine to try, and its
claim is read as that release's files are, so a verdict that rested on a misreading does not replay."""

import json
import math
from fractions import Fraction
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from shufflecheck.files import validated
from shufflecheck.kernel.counterexample import EVERY_ATTEMPT, PRECISIONS, EngineName, Evidence, Instance, confirm
from shufflecheck.kernel.stored_method import StoredMethod, load_method, store_method
from shufflecheck.language.claim import Claim
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.language.text import ClaimText
from shufflecheck.library.claims import make_claim
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, InvalidEvidence
from shufflecheck_problems.rational import rational, show
from shufflecheck_problems.stored import problem_data, problem_from_data

VERSION = 2


class _Common(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    format: Literal["shufflecheck-counterexample"] = "shufflecheck-counterexample"
    version: int
    name: str
    claim: ClaimText
    method: StoredMethod | None = None
    problem: dict[str, object]
    schedule: str
    lam: str = "1"
    rho: str = "0.1"
    weights: list[str] = []
    order: str
    cycle: list[list[tuple[StrictInt, StrictInt]]] = []
    found: dict[str, float | None] = {}
    """For the reader. Replay ignores it."""


class StoredInstance(_Common):
    values: dict[str, str]


class _File(StoredInstance):
    engine: EngineName
    bits: StrictInt = Field(ge=53, le=PRECISIONS[-1])


class _FirstFile(_Common):
    constants: dict[str, str]
    epochs: StrictInt
    eta: str
    beta: str
    r: str

    def values(self, claim: Claim, n: int) -> dict[str, str]:
        named = {"n": n, "T": self.epochs} | self.model_dump(include={"eta", "beta", "r", "lam", "rho"})
        return {name: str(value) for name, value in named.items() if name in claim.parameters} | self.constants


def figures(instance: Instance) -> dict[str, float | None]:
    """Value, bound and ratio, as JSON can hold them."""
    comparison = instance.comparison
    found = {"value": float(comparison.value), "bound": float(comparison.bound), "ratio": comparison.ratio}
    return {name: figure if math.isfinite(figure) else None for name, figure in found.items()}


def instance_fields(problem: Problem, setting: Setting) -> dict[str, object]:
    claim = setting.claim
    stored = StoredInstance(
        version=VERSION,
        name=claim.name,
        claim=claim.text,
        method=store_method(claim.method, named=isinstance(claim.text.method, str)),
        problem=problem_data(problem),
        values={name: show(Fraction(value)) for name, value in setting.chosen.items()},
        schedule=setting.shape.kind,
        lam=show(setting.shape.lam),
        rho=show(setting.shape.rho),
        weights=[show(Fraction(weight)) for weight in setting.shape.weights],
        order=setting.order.kind,
        cycle=[spans.tolist() for spans in setting.order.cycle],
        found={},
    )
    return dict(stored)


def counterexample_text(instance: Instance) -> str:
    evidence = instance.comparison.evidence
    outcome = {"engine": evidence.engine, "bits": evidence.bits, "found": figures(instance)}
    return file_text(_File.model_validate(instance_fields(instance.problem, instance.setting) | outcome))


def file_text(stored: StoredInstance) -> str:
    fields = stored.model_dump(mode="json").items()
    lines = [f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_instance(data: dict[str, object]) -> tuple[Problem, Setting, tuple[Evidence, ...]]:
    """With the attempts that are to decide it."""
    if data.get("version") == 1:
        return *problem_and_setting(validated(_FirstFile, data)), EVERY_ATTEMPT
    stored = validated(_File, data)
    return *problem_and_setting(stored), (Evidence(stored.engine, stored.bits),)


def problem_and_setting(stored: StoredInstance | _FirstFile) -> tuple[Problem, Setting]:
    claim = make_claim(stored.claim.model_dump(), stored.name, method=load_method(stored.method))
    problem = problem_from_data(stored.problem)
    values = stored.values(claim, problem.n) if isinstance(stored, _FirstFile) else stored.values
    weights = tuple(rational(weight, "a weight") for weight in stored.weights)
    shape = Schedule(stored.schedule, Fraction(1), rational(stored.lam, "lam"), rational(stored.rho, "rho"), weights)
    for spans in stored.cycle:
        if not spans or any(not 0 <= end <= problem.n for span in spans for end in span):
            raise InputError("the stored order names components that do not exist")
    order = Order(stored.order, tuple(np.array(spans) for spans in stored.cycle))
    chosen = {name: rational(value, name) for name, value in values.items()}
    return problem, Setting(claim, chosen, shape, order)


def replay_counterexample(data: dict[str, object]) -> Instance:
    try:
        instance = confirm(*read_instance(data))
    except (Inapplicable, InputError) as reason:
        raise InvalidEvidence(f"this is not a counterexample: {reason}") from None
    if not instance.refutes:
        value, bound = float(instance.comparison.value), float(instance.comparison.bound)
        raise InvalidEvidence(f"this is not a counterexample: the value {value:.6g} is not above the bound {bound:.6g}")
    return instance

"""From a genome to an instance and parameters that meet a claim's assumptions and requirements."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shufflecheck.admissible import dictated_steps, interval, lead
from shufflecheck.checks.setting import Setting
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.formula import Requirement
from shufflecheck.language.setting import bind
from shufflecheck.library import Claim
from shufflecheck.methods import Plan, Schedule
from shufflecheck.search import witness
from shufflecheck.search.genes import Genome
from shufflecheck_problems.assumptions import LOWER_BOUNDS, noise_name
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.rational import Real

_MAX_VARYING_EPOCHS = 1000
_UNIT_STEP = Schedule("constant", 1.0)


@dataclass(frozen=True)
class Pins:
    """What the search may not vary. A `schedule` brings its step; `eta` pins the step alone."""

    n: int | None = None
    epochs: int | None = None
    schedule: Schedule | None = None
    beta: Real | None = None
    ratio: Real | None = None
    constants: Mapping[str, Real] = field(default_factory=dict)
    eta: Real | None = None

    @property
    def step(self) -> Real | None:
        return self.eta if self.schedule is None else self.schedule.eta


class Infeasible(Exception):
    """This genome gives no instance that meets the claim's assumptions and requirements."""


class Fitter:
    def __init__(self, claim: Claim, pins: Pins) -> None:
        self.claim, self.pins = claim, pins
        self._led: dict[str | None, list[Requirement]] = {name: [] for name in ("n", "beta", "T", "r", "eta", None)}
        for requirement in claim.require:
            early = "n" if requirement.names == {"n"} else "beta" if requirement.names <= {"n", "beta"} else None
            self._led[lead(requirement) or early].append(requirement)

    def _range(
        self, name: str, requirements: list[Requirement], values: Scope[Any], low: float, high: float
    ) -> tuple[float, float]:
        ends = interval(requirements, lambda r, x: r.excess(values | {name: np.float64(x)}), low, high)
        if ends is None:
            raise Infeasible
        return ends

    def _whole(self, name: str, wanted: int, values: Scope[Any], least: int = 1) -> int:
        low, high = self._range(name, self._led[name], values, least, 1e12 if name == "T" else 1e7)
        return min(max(wanted, math.ceil(low - 1e-10 * low)), math.floor(high + 1e-10 * high))

    def _constants(self, genome: Genome, problem: Piecewise) -> tuple[dict[str, Real], dict[str, Real]]:
        """Valid ones, loosened as the genome says; and the best."""
        claim, pinned, best = self.claim, self.pins.constants, problem.best_constants()
        if "Theta" in claim.constants:
            least = float(problem.least_theta())
            theta = float(pinned.get("Theta", least + genome["Theta"] * (least or 1)))
            if least < math.inf and "Theta" not in pinned and least and problem.noise_sq(theta) == math.inf:
                theta = 2 * least
            best["Theta"] = theta
            best[noise_name(claim.game)] = math.sqrt(problem.noise_sq(theta)) if least < math.inf else least
            if best[noise_name(claim.game)] == math.inf:
                raise Infeasible
        if not best.keys() >= set(claim.constants):
            raise Infeasible
        constants: dict[str, Real] = {}
        for name in claim.constants:
            loose, edge = genome.get(f"loose {name}", 1.0), float(best[name])
            if edge == math.inf:
                value = float(best["L"] or 1) * loose
            else:
                value = edge / loose if name in LOWER_BOUNDS else (edge or float(name == "L")) * loose
            constants[name] = value = float(pinned.get(name, value))
            if value > edge * (1 + 1e-12) if name in LOWER_BOUNDS else value < edge * (1 - 1e-12):
                raise Infeasible
        return constants, best

    def _reconciled(
        self, beta: float, constants: dict[str, Real], best: dict[str, Real], known: Scope[Any]
    ) -> tuple[float, dict[str, Real]]:
        """Moves β, or loosens a constant, as far as each requirement among them needs."""
        chosen: dict[str, Real] = {"beta": beta, **constants}
        free = ["beta"] * (self.claim.has_momentum and self.pins.beta is None)
        free += [name for name in sorted(constants) if name not in self.pins.constants]
        for requirement in self._led[None]:
            values = known | {name: np.float64(value) for name, value in chosen.items()}
            for name in () if requirement.nearly_holds(values) else (n for n in free if n in requirement.names):
                edge = float(best.get(name, 1 - 1e-9))
                valid = (1e-30, min(edge, 1e30)) if name in (*LOWER_BOUNDS, "beta") else (edge or 1e-30, 1e30)
                with suppress(Infeasible):
                    low, high = self._range(name, [requirement], values, *valid)
                    chosen[name] = min(max(chosen[name], low), high)
                    break
        return float(chosen.pop("beta")), chosen

    def fit(self, genome: Genome) -> tuple[Piecewise, Setting]:
        """Chooses each parameter within what the earlier ones leave to it. Updates `genome`."""
        claim, pins = self.claim, self.pins
        values = bind({"T": 1, "r": 1, "beta": 0}, _UNIT_STEP, FLOATS)
        genome["n"] = pins.n or self._whole("n", genome["n"], values)
        values |= {"n": np.float64(genome["n"])}
        if "beta" in genome:
            low, high = self._range("beta", self._led["beta"], values, 1e-20, 1 - 1e-9)
            inside = min(max(genome["beta"], low), high)
            genome["beta"] = inside if inside > 1e-15 else 0.0
        beta = float(genome.get("beta", 0) if pins.beta is None else pins.beta)
        values |= {"beta": np.float64(beta)}
        problem = witness.instance(claim, genome, False)
        if "L" in pins.constants and (smoothness := problem.best_constants()["L"]):
            genome["scale"] *= float(pins.constants["L"]) / smoothness / genome.get("loose L", 1) * (1 - 1e-9)
            problem = witness.instance(claim, genome, False)
        constants, best = self._constants(genome, problem)
        beta, constants = self._reconciled(beta, constants, best, values)
        values |= {name: np.float64(value) for name, value in (constants | {"beta": beta}).items()}

        kind = pins.schedule.kind if pins.schedule else genome.get("schedule", claim.schedule)
        wanted = genome["epochs"] if kind == "constant" else min(genome["epochs"], _MAX_VARYING_EPOCHS)
        genome["epochs"] = epochs = pins.epochs or self._whole("T", wanted, values, 2 if kind == "cosine" else 1)
        if kind != "constant" and not (1 if kind == "cosine" else 0) < epochs <= 10**5:
            raise Infeasible
        values |= {"T": np.float64(epochs)}
        ratio = float(pins.ratio or 1)
        if claim.game and pins.ratio is None:
            low, high = self._range("r", self._led["r"], values, 1e-30, 1e30)
            ratio = min(max(low, min(1e-2, high)) * genome["ratio"] if low < 1e-29 else low * genome["ratio"], high)
        parameters = {"n": genome["n"], "T": epochs, "beta": beta, "r": ratio, **constants}
        steps = pins.schedule or witness.schedule(claim, genome, False)
        eta = pins.step
        if eta is None and (dictated := dictated_steps(claim, parameters, exact=False)):
            steps, eta = dictated, dictated.eta
        if eta is None:
            values = bind(parameters, steps, FLOATS)
            profile = steps.function(epochs, FLOATS)

            def excess(requirement: Requirement, x: float) -> float:
                return requirement.excess(
                    (values | {"eta": np.float64(x)}).with_oracles({"eta": lambda t: x * profile(t)})
                )

            if (ends := interval(self._led["eta"], excess, 1e-30, 1e30)) is None:
                raise Infeasible
            boldest = ends[1] if ends[1] < 1e29 else max(ends[0], 100 / float(problem.best_constants()["L"] or 1))
            eta = max(boldest * genome["step"], ends[0])
        plan = Plan(
            claim.method, witness.order(claim, genome, problem), steps.with_eta(float(eta)), epochs, beta, ratio
        )
        return problem, Setting(genome["n"], plan, constants)

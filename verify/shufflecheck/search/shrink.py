"""From a trial in floats to a small instance with round numbers, confirmed exactly."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from shufflecheck.admissible import boldest, dictated_steps, holds, lead, unmet
from shufflecheck.checks.setting import Setting
from shufflecheck.search import witness
from shufflecheck.search.genes import Genome
from shufflecheck.search.trial import Judge, Trial
from shufflecheck_problems.assumptions import LOWER_BOUNDS, noise_name
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.rational import Real, round_down, round_near, round_up

_PLAIN_MARGIN = math.log(1.1)


def _goal(score: float) -> float:
    """How much of the margin must be kept."""
    return min(0.7 * score, _PLAIN_MARGIN) if score > 0 else score - 1e-3


def _variants(genome: Genome, name: str, value: object) -> Iterator[Genome]:
    """The change alone, and with what often has to follow it."""
    yield genome | {name: value}
    if name in ("epochs", "n") and isinstance(value, int) and value < genome[name]:
        factor = genome[name] / value
        if genome["step"] < 1:
            yield genome | {name: value, "step": min(1.0, genome["step"] * factor)}
        if name == "epochs" and genome.get("loose L", 1) > 1:
            yield genome | {name: value, "loose L": max(1.0, genome["loose L"] / factor)}
        if name == "epochs" and 0 < abs(genome["start"]) < 1:
            yield genome | {name: value, "start": math.copysign(abs(genome["start"]) ** (1 / factor), genome["start"])}


def shrink(judge: Judge, trial: Trial) -> Trial:
    genes, goal = witness.genes_for(judge.claim, trial.genome["shape"]), _goal(trial.score)
    # Sizes go last in a pass: simplifying the rest first leaves more of the margin for them.
    names = [*list(genes)[2:], "n", "epochs"]
    for _ in range(4):
        before = trial.genome
        for name in names:
            for value in genes[name].simpler(trial.genome[name]):
                if value == trial.genome[name] or (name == "reversals" and value > 64):
                    break
                attempts = (judge(genome) for genome in _variants(trial.genome, name, value))
                if better := next((t for t in attempts if t is not None and t.score >= goal), None):
                    trial = better
                    break
        if trial.genome == before:
            break
    return trial


def _rounded(judge: Judge, trial: Trial, problem: Piecewise, digits: int) -> Setting | None:
    """The trial's parameters at so many digits, each on its safe side. With 0 digits, as simple fractions."""
    claim, pins, certificate = judge.claim, judge.pins, problem.certificate

    def safe(value: Real, down: bool) -> Fraction:
        if digits == 0 and math.isclose(simple := Fraction(value).limit_denominator(10**5), value, rel_tol=1e-12):
            return simple
        return (round_down if down else round_up)(round_near(value, 11), digits or 7)

    constants: dict[str, Real] = {}
    for name, value in trial.setting.constants.items():
        constants[name] = safe(value, name in LOWER_BOUNDS)
        if name == noise_name(claim.game):
            best = certificate.curve.sigma(Fraction(constants["Theta"])) if certificate.curve else None
            if best is None:
                return None
            loose = trial.genome.get(f"loose {name}", 1) > 1 or name in set().union(*(r.names for r in claim.require))
            constants[name] = max(constants[name] * loose, safe(best, False), best)
        elif name in certificate.found and not certificate.found[name].free:
            found = certificate.found[name]
            edge = found.unrounded if digits == 0 and found.unrounded is not None else found.value
            constants[name] = (min if name in LOWER_BOUNDS else max)(constants[name], edge)
        constants[name] = pins.constants.get(name, constants[name])
    plan = trial.setting.plan
    beta = (safe(plan.beta, True) if digits == 0 else round_near(plan.beta, 10)) if pins.beta is None else pins.beta
    steps = (pins.schedule or witness.schedule(claim, trial.genome, True)).with_eta(
        pins.step or safe(plan.schedule.eta, True)
    )
    setting = Setting(
        problem.n, replace(plan, schedule=steps, beta=beta, ratio=pins.ratio or safe(plan.ratio, False)), constants
    )
    if pins.step is None and (dictated := dictated_steps(claim, setting.parameters, exact=True)):
        setting = setting.with_plan(schedule=dictated)
    for name, pinned in (("r", pins.ratio), ("eta", pins.step)):
        led = (r for r in claim.require if lead(r) == name)
        if pinned is None and not all(holds(r, setting.parameters, setting.plan.schedule) for r in led):
            if (limit := boldest(claim, name, setting.parameters, setting.plan.schedule)) is None:
                return None
            short = setting.with_parameter(name, (round_down if name == "eta" else round_up)(limit, digits or 7))
            setting = (
                short
                if unmet(claim, short.parameters, short.plan.schedule) is None
                else setting.with_parameter(name, limit)
            )
    return setting if unmet(claim, setting.parameters, setting.plan.schedule) is None else None


def made_exact(judge: Judge, trial: Trial) -> tuple[Piecewise, Setting] | None:
    """The instance in rationals, with the roundest parameters that keep the score."""
    problem = witness.instance(judge.claim, trial.genome, True)
    if any(problem.certificate.failure(name) for name in judge.claim.assume):
        return None
    for digits in (1, 2, 3, 4, 0, 7, 11):
        setting = _rounded(judge, trial, problem, digits)
        if setting is not None and (digits == 11 or judge.score(setting, trial) >= _goal(trial.score)):
            return problem, setting
    return None

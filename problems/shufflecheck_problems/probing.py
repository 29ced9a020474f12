"""Testing constants at given points. This can break a constant; it cannot certify one."""

from collections.abc import Mapping

import numpy as np

from shufflecheck_problems.assumptions import noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, Real


def broken_constants(problem: Problem, constants: Mapping[str, Real], a: Array, b: Array) -> dict[str, str]:
    """The constants that fail at the start, at `a`, or between `a` and `b`, beyond rounding; and how."""
    c = {name: float(value) for name, value in constants.items()}
    at_a, at_b = problem.gradients(a), problem.gradients(b)
    start = problem.start.astype(float)
    here, there = ({name: float(v[0]) for name, v in problem.measures(z[None]).items()} for z in (a, start))
    size, step = float(np.abs(np.concatenate([at_a, at_b])).max()) + 1e-150, a - b
    reach = float(np.abs(np.concatenate([a, b, start])).max())
    broken: dict[str, str] = {}

    def expect(name: str, what: str, small: float, large: float, scale: float) -> None:
        if small > large + 1e-9 * (abs(large) + scale):
            broken[name] = f"{what} is {small:.6g}, above {large:.6g}"

    if "L" in c:
        change = float(np.linalg.norm(at_a - at_b, axis=1).max())
        expect("L", "a change of gradient", change, c["L"] * float(np.linalg.norm(step)), size + c["L"] * reach)
    if "L_F" in c:
        change = float(np.linalg.norm((at_a - at_b).mean(axis=0)))
        expect("L_F", "a change of ∇F", change, c["L_F"] * float(np.linalg.norm(step)), size + c["L_F"] * reach)
    if "G" in c:
        expect("G", "a gradient's norm", float(np.linalg.norm(at_a, axis=1).max()), c["G"], size)
    if (noise := noise_name(problem.game)) in c:
        for block in problem.blocks:
            allowed = c["Theta"] * float(np.sum(at_a[:, block].mean(axis=0) ** 2)) + c[noise] ** 2
            expect(noise, "the variance", float(at_a[:, block].var(axis=0).sum()), allowed, size**2)
    if "g0" in c:
        expect("g0", "‖∇F(w₀)‖", there["grad_sq"] ** 0.5, c["g0"], size)
    if "Delta" in c and "loss" in here:
        expect("Delta", "a drop in F from the start", there["loss"] - here["loss"], c["Delta"], abs(here["loss"]))
    if "V0" in c and "potential" in there:
        expect("V0", "V at the start", there["potential"], c["V0"], 0)
    for name in {"mu_pl", "mu1"} & set(c):
        if "gap" in here:
            expect(name, "2μ times the gap", 2 * c[name] * here["gap"], here["grad_sq"], size**2)
    if "mu2" in c and {"potential", "gap"} <= set(here):
        ascent = float(np.sum(at_a[:, problem.blocks[1]].mean(axis=0) ** 2))
        dual_gap = here["potential"] - 4 * here["gap"]
        expect("mu2", "2μ₂(Φ − f)", 2 * c["mu2"] * dual_gap, ascent, size**2 + c["mu2"] * here["potential"])
    if "R" in c:
        changes = at_a - at_b
        if problem.game:  # where it is the mean's field that is monotone
            changes = changes.mean(axis=0, keepdims=True)
            changes[:, problem.split :] *= -1
        name, growth = "mu" if "mu" in c else "R", float((changes @ step).min())
        expect(name, "the curvature needed", c.get("mu", 0) * float(step @ step), growth, size * reach)
        if "dist_sq" in there:
            expect("R", "the distance to w*", there["dist_sq"] ** 0.5, c["R"], 0)
    return broken

"""A user's own gradients, with constants that are declared and only spot-checked."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from shufflecheck_problems.assumptions import assumptions, constant_names, noise_name
from shufflecheck_problems.base import Index, Problem, each_point
from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.probing import broken_constants
from shufflecheck_problems.rational import Array, Real, is_exact, rational, round_up
from shufflecheck_problems.reading import numbers

MEASURES = ("loss", "grad_sq", "gap", "dist_sq", "potential")
_HOW = "declared, spot-checked"


class Custom(Problem):
    """`gradient(i, w)` is ∇f_i(w), for i from 0 to n − 1.

    `measures` maps any of `MEASURES` to a function of the point; grad_sq is computed if it is left
    out. For a game, a point is x followed by y, `split` is x's length, and grad_sq (of Φ) is needed."""

    rigorous = False

    def __init__(
        self,
        gradient: Callable[[int, Array], Any],
        *,
        n: int,
        start: Any,
        constants: Mapping[str, Real],
        measures: Mapping[str, Callable[[Array], float]] | None = None,
        split: int | None = None,
        name: str = "custom",
    ) -> None:
        self.name, self.n, self.split = name, n, split
        self.start = numbers(np.atleast_1d(start), "the start", (None,))
        self._gradient, self._measures = gradient, dict(measures or {})
        for what, given, known in (
            ("constant", constants, constant_names(self.game)),
            ("measure", self._measures, MEASURES),
        ):
            for key in given:
                if key not in known:
                    raise unknown(what, key, known)
        self._declared = {key: rational(value, key) for key, value in constants.items()}
        if n < 1 or min(self._declared.values(), default=0) < 0:
            raise InputError("n must be positive, and no constant may be negative")
        if split is not None and not (0 < split < self.d and "grad_sq" in self._measures):
            raise InputError("a game needs 0 < split < len(start), and Φ's grad_sq among its measures")
        numbers(np.atleast_1d(gradient(0, self.start.copy())), "gradient(0, start)", (self.d,))
        self._constants_at = self.start

    def _in_floats(self, function: Callable[[int, Array], Any], i: Index, z: Array, shape: tuple[int, ...]) -> Array:
        if is_exact(z):
            raise self._lacks("exact values: its gradient is code on floats")
        return each_point(lambda j, point: np.reshape(function(j, point.copy()), shape), i, z, shape)

    def _measure(self, name: str, z: Array) -> Array:
        if name not in self._measures:
            raise self._lacks(f"the measure {name!r}")
        return self._in_floats(lambda _, point: self._measures[name](point), 0, z, ())

    def gradient(self, i: Index, z: Array) -> Array:
        return self._in_floats(self._gradient, i, z, (self.d,))

    def mean_value(self, z: Array) -> Array:
        return self._measure("loss", z)

    def gap(self, z: Array) -> Array:
        return self._measure("gap", z)

    def least_value(self, exact: bool) -> Array:
        if exact:
            raise self._lacks("exact values: its gradient is code on floats")
        return np.asarray(self.objective(self.start) - self.gap(self.start))

    def measures(self, points: Array) -> dict[str, Array]:
        functions = {"grad_sq": lambda z: float(np.sum(self.gradients(z).mean(axis=0) ** 2)), **self._measures}
        return {name: np.array([f(z) for z in points], dtype=float).ravel() for name, f in functions.items()}

    def _certify(self) -> Certificate:
        declared, noise = dict(self._declared), noise_name(self.game)
        if not np.array_equal(self.start, self._constants_at):
            declared = {k: v for k, v in declared.items() if k not in ("Delta", "g0", "R", "V0")}
        if noise in declared:
            declared.setdefault("Theta", Fraction(0))
        failures = {}
        for name, reason in self._spot_check(declared).items():
            del declared[name]
            for assumption, names in assumptions(self.game).items():
                if name in names:
                    failures[assumption] = f"the declared {name} is wrong: {reason}"
        found = {name: Constant(value, _HOW) for name, value in declared.items() if name not in ("Theta", noise)}
        if "Delta" in found and "g0" not in found:
            g0 = float(self.measures(self.start[None])["grad_sq"][0]) ** 0.5
            found["g0"] = Constant(round_up(g0 * (1 + 1e-9)), "computed from the declared gradients")
        curve = VarianceCurve.flat(declared[noise], _HOW, declared["Theta"]) if noise in declared else None
        return Certificate(self.game, found, curve, failures, declared=True)

    def _spot_check(self, declared: Mapping[str, Fraction]) -> dict[str, str]:
        random, broken = np.random.default_rng(0), {}
        for _ in range(max(5, min(200, 100_000 // self.n))):
            centre, scale = self.start * random.integers(2), 10 ** random.uniform(-2, 2)
            a = centre + scale * random.normal(size=self.d)
            b = a + scale * 10 ** random.uniform(-3, 0) * random.normal(size=self.d)
            with np.errstate(all="ignore"):
                broken.update(broken_constants(self, declared, a, b))
        return broken

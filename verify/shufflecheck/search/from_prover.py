"""Rounds in which the prover proposes the instance.

At fixed sizes and steps, its semidefinite program finds the worst function of the class in any dimension, and
interpolates it to a real one. So only the parameters are left to draw."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from random import Random

from shufflecheck.engines.choice import confirm
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.language.deadline import check_time
from shufflecheck.language.parameters import Direction, Role
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.resolver import Policy, Preference, resolve
from shufflecheck.search.coordinates import as_fraction
from shufflecheck.search.demands import Demands
from shufflecheck.search.trial import NOT_ADMISSIBLE
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, round_down

_FIRST_HORIZONS = (1, 2, 3, 5, 8)
_HORIZONS = (2, 3, 4, 6, 10, 16, 25)
_COMPONENTS = (1, 1, 2, 2, 3, 4)
_SHARES_OF_THE_STEP = (1, 1, 1, 0.7, 0.5, 0.2, 0.05)
_SHARES_OF_L = (0.5, 0.1, 0.1, 0.04, 0.01)
_MOMENTA = (0, 0.5, 0.9)
_OWN_VALUES = (1, 0.5, 2, 0.1, 10)
_MOST_STEPS = 400
"""Those that are drawn have at most 100. A requirement may ask for more."""
_SETTINGS_IN_A_ROUND = 4


def _preferences(demands: Demands, n: int, T: int, random: Random | None) -> dict[str, Preference]:
    """With no `random`, the largest step and the usual values."""

    def drawn(options: tuple[float, ...], usual: float) -> Fraction:
        return as_fraction(usual if random is None else random.choice(options))

    share, unit = drawn(_SHARES_OF_THE_STEP, 1), as_fraction(demands.unit_curvature)

    def step(low: float, high: float, default: Real) -> Real:
        if high == math.inf:
            return share * n / unit
        return high if share == 1 else round_down(share * high, 2)

    preferred: dict[str, Preference] = {"n": n, "T": T, "eta": step}
    for name, parameter in demands.claim.parameters.items():
        if parameter.direction is Direction.LOWER:
            preferred[name] = unit * drawn(_SHARES_OF_L, 0.1)
        elif parameter.role is Role.OWN:
            preferred[name] = drawn(_OWN_VALUES, 1)
        elif name == "beta":
            preferred[name] = drawn(_MOMENTA, 0.5)
    return preferred


def _settings(demands: Demands, random: Random | None) -> Iterator[Setting]:
    """Each differs from those before. The first round goes through short horizons in turn."""
    if random is None:
        sizes = [(1, T) for T in _FIRST_HORIZONS] + [(2, 1), (2, 2), (3, 1), (3, 2)]
    else:
        sizes = [(random.choice(_COMPONENTS), random.choice(_HORIZONS)) for _ in range(_SETTINGS_IN_A_ROUND)]
    seen = []
    for n, T in sizes:
        policy = Policy(demands.pins.values, _preferences(demands, n, T, random), steps=demands.pins.steps)
        try:
            setting = resolve(demands.claim, policy).setting
        except (Inapplicable, InputError):
            continue
        steps = setting.T * (1 if demands.claim.clock == "steps" else setting.n)
        if setting.chosen not in seen and steps <= _MOST_STEPS:
            seen.append(setting.chosen)
            yield setting


def worst_cases(demands: Demands, random: Random | None) -> Iterator[Instance]:
    """Each is confirmed, and need not refute the claim."""
    from shufflecheck.proofs.bracket import worst_case

    for setting in _settings(demands, random):
        check_time()
        with suppress(*NOT_ADMISSIBLE):
            if found := worst_case(setting):
                yield confirm(*found)

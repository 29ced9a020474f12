"""The words of the claim language."""

import sympy

from shufflecheck.methods import schedules
from shufflecheck.methods.orders import ORDERS

CLAIM_ORDERS = {**ORDERS, "fixed": "any one permutation", "any": "any sequence of permutations"}
CLAIM_SCHEDULES = (*schedules.PROFILES, "nonincreasing", "any")
QUANTITIES = {
    "mean-grad-sq": "grad_sq",
    "last-grad-sq": "grad_sq",
    "last-gap": "gap",
    "last-dist-sq": "dist_sq",
    "last-potential": "potential",
}
"""Each quantity, with the measure of an iterate that it is made of."""

SYMBOLS: dict[str, sympy.Symbol] = {
    symbol.name: symbol
    for symbol in (
        *sympy.symbols("n eta r L mu mu_pl mu1 mu2", positive=True),
        *sympy.symbols("beta Delta g0 Theta sigma tau G R sigma_star V0", nonnegative=True),
        *(schedules.t, schedules.T, schedules.lam, schedules.rho),
    )
}
ETA = sympy.Function("eta")
"""`ETA(t)` is the step of epoch t. A claim with a constant schedule has `SYMBOLS["eta"]` instead."""

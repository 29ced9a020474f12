"""Where to look. A bound is weakest where one term stands alone, and sympy shows how to get there."""

from dataclasses import dataclass
from itertools import product

import sympy

from shufflecheck.library import Claim
from shufflecheck.search.genes import Genome
from shufflecheck.search.witness import shapes_for
from shufflecheck.symbolic import symbolic

# The genes that make a group of constants 0, and what that is called.
_SWITCHES: list[tuple[tuple[str, ...], Genome, str]] = [
    (("Delta", "g0", "R", "V0"), {"start": 0.0, "miss": 0.0}, "from the optimum"),
    (("sigma", "sigma_star", "tau"), {"noise": 0.0, "pull": 0.0}, "with no noise"),
    (("beta",), {"beta": 0.0}, "with no momentum"),
]
_ANYWHERE, _BRIEFLY = "anywhere", "in a few steps"


@dataclass(frozen=True)
class Niche:
    """A shape, with some genes held, and others started far out in the direction that shrinks the bound."""

    name: str
    held: Genome
    far: tuple[str, ...] = ()
    few_steps: bool = False


def _vanishes(term: sympy.Expr, names: tuple[str, ...]) -> bool:
    zeros = {symbol: sympy.S.Zero for symbol in term.free_symbols if symbol.name in names}
    # Substituting inside a sum would evaluate it; its factors outside decide just as well.
    return any(factor.xreplace(zeros) == 0 for factor in sympy.Mul.make_args(term) if not factor.has(sympy.Sum))


def _falls_with(term: sympy.Expr, name: str) -> bool:
    """Whether the parameter divides the term, or is an exponent in it."""
    powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(term))
    return any(
        (exponent.is_negative and name in map(str, base.free_symbols)) or name in map(str, exponent.free_symbols)
        for base, exponent in powers
    )


def niches(claim: Claim) -> list[Niche]:
    """In the order in which they are searched: cheap shapes first."""
    terms = list(symbolic(claim.bound).as_ordered_terms())
    regimes: list[tuple[str, Genome, tuple[str, ...]]] = [(_ANYWHERE, {}, ())]
    for names, held, name in _SWITCHES:
        left = [term for term in terms if not _vanishes(term, names)]
        if "beta" not in held or claim.has_momentum:
            far = (gene for gene, symbol in (("n", "n"), ("epochs", "T")) if any(_falls_with(t, symbol) for t in left))
            regimes.append((name, held, tuple(far)))
    regimes.append(("far out", {"spread": 0.0}, ("n", "epochs")))
    regimes.insert(1, (_BRIEFLY, {}, ()))
    first, *others = shapes_for(claim)
    # Noise makes the other shapes slow to run, so they start without it.
    quiet_first = sorted(regimes, key=lambda regime: "noise" not in regime[1])
    pairs = [*((first, regime) for regime in regimes), *((s, regime) for regime, s in product(quiet_first, others))]
    return [
        Niche(f"{shape} {name}", {**held, "shape": shape}, far, name == _BRIEFLY)
        for shape, (name, held, far) in pairs
        if shape != "flat" or name == _ANYWHERE
    ]

"""The named assumptions, the constants that each brings, and what counts as evidence for each.

A family reports the constants that it has established, each under a key. Most keys are the names that claims use.
`R`, `sigma_star` and `mu` mean one thing for the components and another for their mean F, so the second meaning has
its own keys, ending in `_F`. A key is reported only if its whole assumption holds: `R` says that every component is
convex and that F has a minimiser within R of the start, and `R_F` says the same with only F convex. An assumption
is certified if all its keys are there.
"""

from collections.abc import Collection, Mapping
from typing import TypeVar

Value = TypeVar("Value")

MINIMISATION = {
    "smooth": ("L",),
    "bounded-below": ("Delta", "g0"),
    "variance": ("Theta", "sigma"),
    "bounded-gradient": ("G",),
    "pl": ("mu_pl",),
    "convex": ("R", "sigma_star"),
    "strongly-convex": ("mu", "R", "sigma_star"),
    "mean-smooth": ("L_F",),
    "mean-convex": ("R", "sigma_star"),
    "mean-strongly-convex": ("mu", "R", "sigma_star"),
    "regulariser": (),
}
GAME = {
    "smooth": ("L",),
    "bounded-below": ("V0",),
    "variance": ("Theta", "tau"),
    "dual-pl": ("mu2",),
    "primal-pl": ("mu1",),
    "mean-smooth": ("L_F",),
    "monotone": ("R", "sigma_star"),
    "strongly-monotone": ("mu", "R", "sigma_star"),
}
LOWER_BOUNDS = frozenset({"mu", "mu_F", "mu_pl", "mu1", "mu2"})
"""These stay valid when made smaller; every other constant stays valid when made larger."""

_OF_THE_MEAN = ("mean-convex", "mean-strongly-convex")


def assumptions(game: bool) -> dict[str, tuple[str, ...]]:
    return GAME if game else MINIMISATION


def constant_names(game: bool) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in assumptions(game).values() for name in names))


def noise_name(game: bool) -> str:
    return "tau" if game else "sigma"


def evidence(assumption: str, game: bool) -> dict[str, str]:
    """For each constant of the assumption, the key under which a family reports it."""
    suffix = "_F" if assumption in _OF_THE_MEAN else ""
    return {name: name + suffix for name in assumptions(game)[assumption]}


def with_implied(found: Mapping[str, Value], game: bool) -> dict[str, Value]:
    """Adds what the mean inherits: a mean of L-smooth, or of μ-strongly convex, functions is one too."""
    inherited = ("L",) if game else ("L", "R", "sigma_star", "mu")
    implied = {f"{name}_F": found[name] for name in inherited if name in found}
    return implied | dict(found)


def as_assumed(found: Mapping[str, Value], assumed: Collection[str], game: bool) -> dict[str, Value]:
    """`found`, with each name given the meaning that it has in a claim with these assumptions.

    If a claim brings a name for both the components and the mean, the components' value is valid for both."""
    if game:
        return dict(found)
    of_components = {
        name
        for assumption in ("convex", "strongly-convex")
        if assumption in assumed
        for name in MINIMISATION[assumption]
    }
    result = dict(found)
    for assumption in _OF_THE_MEAN:
        if assumption in assumed:
            for name, key in evidence(assumption, game).items():
                if name not in of_components and key in found:
                    result[name] = found[key]
    return result

"""The assumptions that a claim can make, and the constants that each brings."""

MINIMISATION = {
    "smooth": ("L",),
    "bounded-below": ("Delta", "g0"),
    "variance": ("Theta", "sigma"),
    "bounded-gradient": ("G",),
    "pl": ("mu_pl",),
    "convex": ("R", "sigma_star"),
    "strongly-convex": ("mu", "R", "sigma_star"),
}
GAME = {
    "smooth": ("L",),
    "bounded-below": ("V0",),
    "variance": ("Theta", "tau"),
    "dual-pl": ("mu2",),
    "primal-pl": ("mu1",),
}
LOWER_BOUNDS = frozenset({"mu", "mu_pl", "mu1", "mu2"})
"""These stay valid when made smaller; every other constant stays valid when made larger."""


def assumptions(game: bool) -> dict[str, tuple[str, ...]]:
    return GAME if game else MINIMISATION


def constant_names(game: bool) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in assumptions(game).values() for name in names))


def noise_name(game: bool) -> str:
    return "tau" if game else "sigma"

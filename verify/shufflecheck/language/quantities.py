"""The named quantities. Each is an abbreviation for an expression that could be written out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NamedQuantity:
    name: str
    meaning: str
    minimisation: str | None
    game: str | None


def _weighted_mean(term: str) -> str:
    return f"Sum(eta(t)*{term}, (t, 1, T))/Sum(eta(t), (t, 1, T))"


_ALL = (
    NamedQuantity(
        "mean-grad-sq",
        "the mean squared gradient before each tick, weighted by the steps",
        _weighted_mean("norm(grad_F(w(t - 1)))**2"),
        _weighted_mean("norm(grad_Phi(x(t - 1)))**2"),
    ),
    NamedQuantity(
        "last-grad-sq", "the squared gradient at the last iterate", "norm(grad_F(w(T)))**2", "norm(grad_Phi(x(T)))**2"
    ),
    NamedQuantity("last-gap", "the last iterate's gap to the least value", "gap(w(T))", "Phi(x(T)) - Phi_star"),
    NamedQuantity(
        "last-dist-sq",
        "the last iterate's squared distance from the solution",
        "norm(w(T) - w_star)**2",
        "norm(x(T) - x_star)**2 + norm(y(T) - y_star)**2",
    ),
    NamedQuantity("last-potential", "the potential V of a game at the last iterate", None, "V(x(T), y(T))"),
)
QUANTITIES = {quantity.name: quantity for quantity in _ALL}


def abbreviations(game: bool, regularised: bool) -> dict[str, str]:
    """The lets in which the named quantities and assumptions are written."""
    if game:
        return {"V(x, y)": "4*(Phi(x) - Phi_star) + (Phi(x) - F(x, y))"}
    if regularised:
        return {"gap(v)": "F(v) + psi(v) - F_star"}
    return {"gap(v)": "F(v) - F_star"}

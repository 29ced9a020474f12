"""The named assumptions. Each is an abbreviation for inequalities that could be written out.

In an inequality, w and v stand for every point, and j for every component. In a game the two points are (x, y)
and (u, v). To speak of w_star, x_star or F_star is to assume that it exists. Where a convex function has a kink,
its gradient is one fixed choice of subgradient."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumption:
    name: str
    meaning: str
    constants: tuple[str, ...]
    inequalities: tuple[str, ...]
    """`gap(v)` and `V(x, y)` are those of `quantities.abbreviations`."""


_AT_MINIMISER = ("norm(w(0) - w_star)**2 <= R**2", "Mean(norm(grad_f(j, w_star))**2, (j, 1, n)) <= sigma_star**2")
_MINIMISATION = (
    Assumption(
        "smooth",
        "every component has an L-Lipschitz gradient",
        ("L",),
        ("norm(grad_f(j, w) - grad_f(j, v))**2 <= L**2*norm(w - v)**2",),
    ),
    Assumption(
        "mean-smooth",
        "F has an L_F-Lipschitz gradient",
        ("L_F",),
        ("norm(grad_F(w) - grad_F(v))**2 <= L_F**2*norm(w - v)**2",),
    ),
    Assumption(
        "bounded-below",
        "the objective is bounded below",
        ("Delta", "g0"),
        ("gap(w(0)) <= Delta", "norm(grad_F(w(0)))**2 <= g0**2"),
    ),
    Assumption(
        "variance",
        "the components' gradients have a bounded variance",
        ("Theta", "sigma"),
        ("Mean(norm(grad_f(j, w) - grad_F(w))**2, (j, 1, n)) <= Theta*norm(grad_F(w))**2 + sigma**2",),
    ),
    Assumption("bounded-gradient", "every component's gradient is bounded", ("G",), ("norm(grad_f(j, w))**2 <= G**2",)),
    Assumption(
        "pl",
        "F meets the Polyak–Łojasiewicz inequality",
        ("mu_pl",),
        ("2*mu_pl*(F(w) - F_star) <= norm(grad_F(w))**2",),
    ),
    Assumption(
        "convex",
        "every component is convex, and there is a minimiser",
        ("R", "sigma_star"),
        ("f(j, v) + dot(grad_f(j, v), w - v) <= f(j, w)", *_AT_MINIMISER),
    ),
    Assumption(
        "strongly-convex",
        "every component is μ-strongly convex",
        ("mu", "R", "sigma_star"),
        ("f(j, v) + dot(grad_f(j, v), w - v) + mu/2*norm(w - v)**2 <= f(j, w)", *_AT_MINIMISER),
    ),
    Assumption(
        "mean-convex",
        "F is convex, and there is a minimiser",
        ("R", "sigma_star"),
        ("F(v) + dot(grad_F(v), w - v) <= F(w)", *_AT_MINIMISER),
    ),
    Assumption(
        "mean-strongly-convex",
        "F is μ-strongly convex",
        ("mu", "R", "sigma_star"),
        ("F(v) + dot(grad_F(v), w - v) + mu/2*norm(w - v)**2 <= F(w)", *_AT_MINIMISER),
    ),
    Assumption("regulariser", "the objective is F + ψ, where ψ is closed and convex", (), ()),
)

_TURN = "dot(grad_x(x, y) - grad_x(u, v), x - u) - dot(grad_y(x, y) - grad_y(u, v), y - v)"
_DISTANCE = "(norm(x - u)**2 + norm(y - v)**2)"
_AT_SADDLE = (
    "norm(x(0) - x_star)**2 + norm(y(0) - y_star)**2 <= R**2",
    "Mean(norm(grad_x(j, x_star, y_star))**2 + norm(grad_y(j, x_star, y_star))**2, (j, 1, n)) <= sigma_star**2",
)
_GAME = (
    Assumption(
        "smooth",
        "every component has an L-Lipschitz gradient, jointly in (x, y)",
        ("L",),
        (
            "norm(grad_x(j, x, y) - grad_x(j, u, v))**2 + norm(grad_y(j, x, y) - grad_y(j, u, v))**2"
            f" <= L**2*{_DISTANCE}",
        ),
    ),
    Assumption(
        "mean-smooth",
        "F has an L_F-Lipschitz gradient, jointly in (x, y)",
        ("L_F",),
        (f"norm(grad_x(x, y) - grad_x(u, v))**2 + norm(grad_y(x, y) - grad_y(u, v))**2 <= L_F**2*{_DISTANCE}",),
    ),
    Assumption("bounded-below", "Φ is bounded below", ("V0",), ("V(x(0), y(0)) <= V0",)),
    Assumption(
        "variance",
        "each block of the components' gradients has a bounded variance",
        ("Theta", "tau"),
        (
            "Mean(norm(grad_x(j, x, y) - grad_x(x, y))**2, (j, 1, n)) <= Theta*norm(grad_x(x, y))**2 + tau**2",
            "Mean(norm(grad_y(j, x, y) - grad_y(x, y))**2, (j, 1, n)) <= Theta*norm(grad_y(x, y))**2 + tau**2",
        ),
    ),
    Assumption(
        "dual-pl",
        "−F meets the Polyak–Łojasiewicz inequality in y",
        ("mu2",),
        ("2*mu2*(Phi(x) - F(x, y)) <= norm(grad_y(x, y))**2",),
    ),
    Assumption(
        "primal-pl",
        "Φ meets the Polyak–Łojasiewicz inequality",
        ("mu1",),
        ("2*mu1*(Phi(x) - Phi_star) <= norm(grad_Phi(x))**2",),
    ),
    Assumption(
        "monotone",
        "the field (∇ₓF, −∇ᵧF) is monotone, and has a zero",
        ("R", "sigma_star"),
        (f"0 <= {_TURN}", *_AT_SADDLE),
    ),
    Assumption(
        "strongly-monotone",
        "the field (∇ₓF, −∇ᵧF) is μ-strongly monotone",
        ("mu", "R", "sigma_star"),
        (f"mu*{_DISTANCE} <= {_TURN}", *_AT_SADDLE),
    ),
)


def named_assumptions(game: bool) -> dict[str, Assumption]:
    return {assumption.name: assumption for assumption in (_GAME if game else _MINIMISATION)}

"""Why descent-ascent needs two timescales: the step ratio against κ₂, and min max xy."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import sympy
from scipy.linalg import eigh
from scipy.optimize import brentq

from shufflecheck.derivations.growth import growth
from shufflecheck.derivations.terms import Layout
from shufflecheck.engines.reference import trajectory
from shufflecheck.exponents.results import Curve, Study
from shufflecheck.library import load_claim
from shufflecheck.methods import Hyper, Method, Order, Plan, Schedule, get_method
from shufflecheck.studies.gallery import Gallery
from shufflecheck.symbolic import SYMBOLS, latex
from shufflecheck_problems.game import QuadraticGame
from shufflecheck_problems.rational import Array
from shufflecheck_reports.schema import Math, Plot, Series

ETA, R = SYMBOLS["eta"], SYMBOLS["r"]
KAPPA = sympy.Symbol("kappa", positive=True)
_HALF = sympy.Rational(1, 2)


def step_matrix(method: Method, hessian: sympy.Matrix) -> sympy.Matrix:
    """What one full-batch step does to (x, y), in the game ½zᵀ·hessian·z."""
    x, y = sympy.symbols("x y")
    state = method.step(method.init(x, y), lambda *z: tuple(hessian * sympy.Matrix(z)), Hyper(ETA, 1, 0, R, 1))
    return sympy.Matrix([state.x, state.y]).jacobian([x, y])


def _least_ratio(excess: Callable[[float], float], kappa: float) -> float:
    return math.exp(brentq(lambda log_r: excess(math.exp(log_r)), 0, math.log(100 * kappa**2)))


def step_ratio() -> Study:
    gallery = Gallery("SGDA: the step ratio against κ₂", "κ₂", "least step ratio r")
    claim = load_claim("sgda-2")
    allowed = Layout(claim).ratio.subs(SYMBOLS["mu2"], SYMBOLS["L"] / KAPPA)
    # For κ > 2 it is 1-smooth, with μ₂ = 1/κ and Φ = (κ/4 - 1/2)x²/2.
    hessian = sympy.Matrix([[-_HALF, _HALF], [_HALF, -1 / KAPPA]])
    primal = hessian[0, 0] - hessian[0, 1] ** 2 / hessian[1, 1]
    potential = sympy.lambdify(KAPPA, sympy.diag(5 * primal, 0) - hessian)
    step = sympy.lambdify((KAPPA, R), step_matrix(claim.method, hessian).subs(ETA, sympy.Rational(1, 6)))

    def rise(kappa: float, r: float) -> float:
        """The most that V can gain in an epoch, as a share of itself."""
        form, change = potential(kappa), step(kappa, r) - np.eye(2)
        gain = change.T @ form + form @ change + change.T @ form @ change
        return float(eigh(gain, form, eigvals_only=True)[-1])

    def instability(kappa: float, r: float) -> float:
        return float(np.abs(np.linalg.eigvals(step(kappa, r))).max() - 1)

    kappas, power = [float(2**k) for k in range(3, 12)], growth(allowed, KAPPA).power
    for label, excess, attains in (("for V to fall every epoch", rise, True), ("to converge", instability, False)):
        least = [_least_ratio(lambda r: excess(kappa, r), kappa) for kappa in kappas]  # noqa: B023
        gallery.add(Curve(label=label, variable="κ₂", x=kappas, y=least), power, two_sided=attains)
    return gallery.study(
        "The game −x²/4 + xy/2 − y²/(2κ₂), with full gradients and η = 1/6. The claims make V fall from the "
        "first epoch on, and that needs a ratio of the order that they ask for.",
        "No instance of ours needs that order merely to converge.",
        formulas=[Math(label="what the claims ask for", latex=rf"r \ge {latex(allowed)}")],
    )


def _orbit(method: Method, eta: Fraction, epochs: int) -> Array:
    """‖z‖² after each epoch on xy, from (1, 0)."""
    game = QuadraticGame([[0]], [[1]], [[0]], [[0]], [[0]], [1], [0])
    points = trajectory(game, Plan(method, Order("ig"), Schedule("constant", eta), epochs), [[0]])
    return np.asarray(np.sum(points[1:] ** 2, axis=1))


def bilinear() -> Study:
    simultaneous, alternating = get_method("sgda"), get_method("alt-sgda")
    factor, kept = (
        sympy.simplify(step_matrix(method, sympy.Matrix([[0, 1], [1, 0]])).det())
        for method in (simultaneous, alternating)
    )
    steps, epochs = [Fraction(1, 2**k) for k in range(1, 8)], 200
    speeds = [math.log(_orbit(simultaneous, eta, epochs)[-1]) / epochs for eta in steps]
    curve = Curve(label="growth of log ‖z‖² an epoch", variable="η", x=list(map(float, steps)), y=speeds)
    power = -growth(sympy.log(factor).subs(ETA, 1 / KAPPA), KAPPA).power

    eta, shown = steps[1], np.arange(4, epochs + 1, 4)
    orbits = {method.name: _orbit(method, eta, epochs) for method in (simultaneous, alternating)}
    derived = float(factor.subs({ETA: eta, R: 1}))
    series = [Series(label=name, x=list(map(float, shown)), y=y[shown - 1].tolist()) for name, y in orbits.items()]
    series.append(Series(label="derived", x=list(map(float, shown)), y=(derived**shown).tolist(), style="dashed"))
    title = "GDA diverges on min max xy"
    return Study(
        title=title,
        formulas=[Math(label="area factor of a step", latex=rf"\det = {latex(factor)} > 1")],
        comparisons=[curve.compare(power, two_sided=True)],
        notes=[
            f"A step multiplies areas by that factor, so no step and no ratio converges. "
            f"At η = {eta} and r = 1, ‖z‖² grew by {orbits['sgda'][-1] ** (1 / epochs):.6f} an epoch, "
            f"against a derived {derived:.6f}.",
            f"Alternating steps multiply areas by {kept}: they circle, with ‖z‖² between "
            f"{orbits['alt-sgda'].min():.3f} and {orbits['alt-sgda'].max():.3f}. "
            "Here Φ is infinite, so no claim applies.",
        ],
        plots=[Plot(title=title, x_label="epochs T", y_label="‖z‖²", series=series, log_x=False)],
    )

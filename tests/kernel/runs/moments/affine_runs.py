"""Small affine problems and methods, and their expectations by moments and on every path."""

from fractions import Fraction

from flint import arb

from shufflecheck.kernel.counterexample import Evidence, compare
from shufflecheck.kernel.runs.history import clock_of
from shufflecheck.kernel.runs.moments.laws import chain_for
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Setting
from shufflecheck.library import make_claim
from shufflecheck_problems import Piecewise, RationalQuadratic

A, B = [[2, 1], [1, 1]], [[1, 0], [0, 3]]
PROBLEMS = {
    "differing": RationalQuadratic([A, B], [[1, -2], [-3, 1]], [1, 2], counts=[3, 1], levels=[1, 5]),
    "shared": RationalQuadratic([A, A], [[1, -2], [-3, 1]], [1, 2], counts=[3, 1]),
    "one kind": RationalQuadratic([A], [[1, -2]], [1, 2], counts=[4]),
}
LINE = Piecewise([[1], [3]], [1, -2], 1)
SHARED_LINE = Piecewise([[2], [2]], [1, -2], 1)
SAGA = {
    "start": {"p[j]": "w"},
    "step": ["g = grad(w) - grad(p[i]) + Mean(grad_f(j, p[j]), (j, 1, n))", "p[i] = w", "w = w - lr*g"],
}
LAGGED = {"start": {"p": "w", "q": "0"}, "step": ["w, p, q = w - lr*(grad(w) + p/2 + q/3), w, w"]}
VARYING = {
    "start": {"p": "w"},
    "step": ["w = w - lr*grad(w - lr*grad(w))"],
    "end_epoch": ["z = w", "w = z + (t - 1)/(t + 2)*(z - p)", "p = z"],
}
COUNTING = {"start": {"s": "0"}, "step": ["w = w - lr/k*grad(w)", "s = s + dot(w, w_star)"]}
GAME = RationalQuadratic(
    [[[2, 1, 0], [1, -1, 0], [0, 0, -2]], [[1, 2, 1], [2, -2, 0], [1, 0, -1]]],
    [[1, 0, 2], [-2, 1, 1]],
    [1, 2, -1],
    split=1,
)
"""x has one coordinate, and y has two."""
GIVEN = Order.given([[3, 0, 1, 2], [1, 3, 2, 0]])


def setting_of(problem, quantity, order, T, *, eta=Fraction(1, 3), schedule="constant", **keys):
    named = "any" if isinstance(order, Order) else order
    claim = make_claim({"method": "smg", "order": named, "quantity": quantity, "bound": "0", "schedule": "any"} | keys)
    values = {"n": problem.n, "T": T, "eta": eta, "beta": Fraction(2, 3), "r": Fraction(2)}
    weights = tuple(Fraction(1, t) for t in range(1, T + 1)) if schedule == "given" else ()
    chosen = {name: value for name, value in values.items() if name in claim.parameters}
    return Setting(claim, chosen, Schedule(schedule, 1, weights=weights), order if named == "any" else Order(order))


def by_moments(problem, *arguments, **keys):
    return arb(compare(problem, setting_of(problem, *arguments, **keys), Evidence("moments", 192)).value)


def agree(problem, *arguments, **keys):
    ball = by_moments(problem, *arguments, **keys)
    exact = compare(problem, setting_of(problem, *arguments, **keys), Evidence("rationals", 192)).value
    assert ball.rad() < 1e-30 and (ball - exact).contains(0)
    assert exact != 0


def steps_of(problem, order, T, arithmetic=RIGOROUS, **keys):
    return AffineSteps(problem, clock_of(setting_of(problem, "last-gap", order, T, **keys)), arithmetic)


def chain_of(*arguments, **keys):
    steps = steps_of(*arguments, **keys)
    return chain_for(steps, whole_epochs=True)(steps)

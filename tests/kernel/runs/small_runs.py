"""One problem of four components, three of them identical, on which a run can be followed by hand."""

from fractions import Fraction

from shufflecheck.kernel.counterexample import Evidence, compare
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.language.orders import Order
from shufflecheck.language.plan import Plan
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Setting
from shufflecheck.library import make_claim
from shufflecheck.library.methods import get_method
from shufflecheck_problems import RationalQuadratic

SLOPES, OFFSETS = [1, 1, 1, 3], [1, 1, 1, -2]
PROBLEM = RationalQuadratic([[[1]], [[3]]], [[1], [-2]], [1], counts=[3, 1])
SAG = {"start": {"p[j]": "0*w"}, "step": ["p[i] = grad(w)", "w = w - lr*Mean(p[j], (j, 1, n))"]}


def setting_of(quantity, T=2, order="rr", weights=(), **keys):
    claim = make_claim({"method": "sgd", "order": order, "quantity": quantity, "bound": "0"} | keys)
    steps = Schedule("given" if weights else "constant", Fraction(1), weights=weights)
    return Setting(claim, {"n": 4, "T": T, "eta": Fraction(1)}, steps, Order(order))


def value(*arguments, **keys):
    return compare(PROBLEM, setting_of(*arguments, **keys), Evidence("rationals", 192)).value


def clock_with(order, n, ticks, batch=1, clock="epochs"):
    if isinstance(order, str):
        order = Order(order)
    return Clock(Plan(get_method("sgd"), order, Schedule("constant", 1), ticks, batch=batch, clock=clock), n, ticks)

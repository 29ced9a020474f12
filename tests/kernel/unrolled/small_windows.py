"""Statements and windows that are made with no search, and forms that are compared entry by entry."""

from dataclasses import replace
from fractions import Fraction

from shufflecheck.kernel.gram.linear import is_zero
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.kernel.unrolled.window import Window
from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import Role
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Setting
from shufflecheck.library import make_claim

USUAL = {"method": "sgd", "order": "ig", "assume": ["smooth"], "quantity": "0", "bound": "1"}
VALUES = {"t": 0, "Theta": 0, "beta": "1/2", "mu": "1/2"}


def method(*step, **more):
    return {"step": list(step), **more}


def statement(values=(), free=None, steps=None, **keys):
    """A symbol is 1 unless `values` or `VALUES` has it. The constants with no default are free, and so is t."""
    claim = make_claim(USUAL | keys)
    shape = Schedule(steps or claim.usual_steps, Fraction(1))
    defined = claim.solutions(frozenset(dict(values)), shape.kind).defined
    given = VALUES | dict(values)
    chosen = {name: Fraction(given.get(name, 1)) for name in claim.parameters if name not in defined}
    loose = {name for name, p in claim.parameters.items() if p.degree is not None or p.role is Role.OWN or name == "t"}
    order = Order("ig" if claim.order.adversarial else claim.order.name)
    return Statement(Setting(claim, chosen, shape, order), frozenset(loose - dict(values).keys() | set(free or ())))


def with_order(of, order):
    """For an order that has no name."""
    return replace(of, setting=replace(of.setting, claim=replace(of.claim, order=order)))


def window(of, steps, before=None, **layout):
    steps = range(steps) if isinstance(steps, int) else steps
    return Window(of, Layout(**layout), steps, of.claim.order.law, before)


def expression(of, text):
    return of.claim.edited(quantity=text).quantity.expr


def read(within, text, offset=0):
    return within.read(expression(within.statement, text), offset)


def same(left, right):
    """Whether two forms have the same coefficients."""
    difference = left - right
    return not difference.entries() and all(map(is_zero, difference.scalars.values()))


def by_name(facts):
    return {fact.name: fact for fact in facts}


def everything(_name):
    return True

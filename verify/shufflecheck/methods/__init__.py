"""Methods that are written in Python, and the names that go with them."""

from shufflecheck.language.method import Gradient, Hyper, Method, State
from shufflecheck.language.orders import Order
from shufflecheck.language.plan import Plan
from shufflecheck.language.schedules import Schedule
from shufflecheck.library.methods import get_method, register

__all__ = ["Gradient", "Hyper", "Method", "Order", "Plan", "Schedule", "State", "get_method", "register"]

"""The methods, each written once, and the orders and schedules that they are composed with."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State
from shufflecheck.methods.orders import Order
from shufflecheck.methods.plan import Plan
from shufflecheck.methods.registry import get_method, register
from shufflecheck.methods.schedules import Schedule

__all__ = ["Gradient", "Hyper", "Method", "Order", "Plan", "Schedule", "State", "get_method", "register"]

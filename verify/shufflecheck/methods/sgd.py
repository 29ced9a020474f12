"""Stochastic gradient descent."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class SGD(Method):
    name = "sgd"

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        return s.replace(w=s.w - p.lr * grad(s.w))

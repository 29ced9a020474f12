"""Simultaneous two-timescale gradient descent-ascent."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class SGDA(Method):
    name = "sgda"
    game = True

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        gx, gy = grad(s.x, s.y)
        return s.replace(x=s.x - p.lr / p.r * gx, y=s.y + p.lr * gy)

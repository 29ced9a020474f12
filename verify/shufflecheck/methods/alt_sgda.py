"""Alternating two-timescale gradient descent-ascent: y's gradient is taken at the new x."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class AltSGDA(Method):
    name = "alt-sgda"
    game = True

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        gx, _ = grad(s.x, s.y)
        x = s.x - p.lr / p.r * gx
        _, gy = grad(x, s.y)
        return s.replace(x=x, y=s.y + p.lr * gy)

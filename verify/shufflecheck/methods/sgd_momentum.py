"""SGD with heavy-ball momentum."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class SGDMomentum(Method):
    name = "sgd-momentum"
    buffers = ("m",)

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        m = p.beta * s.m + grad(s.w)
        return s.replace(w=s.w - p.lr * m, m=m)

"""Single-shuffle momentum: Algorithm 2 of Tran, Nguyen and Tran-Dinh (2021)."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class SSMG(Method):
    name = "ssmg"
    buffers = ("m",)

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        m = p.beta * s.m + (1 - p.beta) * grad(s.w)
        return s.replace(w=s.w - p.lr * m, m=m)

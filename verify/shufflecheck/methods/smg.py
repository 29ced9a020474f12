"""Shuffling momentum gradient: Algorithm 1 of Tran, Nguyen and Tran-Dinh (2021)."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class SMG(Method):
    name = "smg"
    buffers = ("m", "v")

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        g = grad(s.w)
        return s.replace(w=s.w - p.lr * (p.beta * s.m + (1 - p.beta) * g), v=s.v + p.share * g)

    def end_epoch(self, s: State, p: Hyper) -> State:
        return s.replace(m=s.v, v=0 * s.v)

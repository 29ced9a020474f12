"""Adam, bias-corrected, with its usual constants."""

from shufflecheck.methods.base import Gradient, Hyper, Method, State


class Adam(Method):
    name = "adam"
    buffers = ("m", "v")

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        g = grad(s.w)
        m = 0.9 * s.m + 0.1 * g
        v = 0.999 * s.v + 0.001 * g * g
        m_hat, v_hat = m / (1 - 0.9**p.k), v / (1 - 0.999**p.k)
        return s.replace(w=s.w - p.lr * m_hat / (v_hat**0.5 + 1e-8), m=m, v=v)

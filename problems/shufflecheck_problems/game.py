"""f_i(x, y) = ½xᵀA_i x + xᵀB_i y − ½yᵀC_i y + u_iᵀx − v_iᵀy."""

from typing import Any

import numpy as np

from shufflecheck_problems.base import numbers
from shufflecheck_problems.certificate import Constant, tidy
from shufflecheck_problems.matrices import entries, exact, floats, identity, part
from shufflecheck_problems.quadratic import Quadratic, matrix_stack, symmetric
from shufflecheck_problems.quadratic_base import EXACT, Analysis, around, sandwich, value_at, with_one
from shufflecheck_problems.spectrum import Spectrum

_LINEAR, _LAST, _ALL = slice(0, -1), slice(-1, None), slice(None)


class QuadraticGame(Quadratic):
    """A, B and C are stacks of n matrices, or single ones that are shared. u is (n, dx) and v is (n, dy)."""

    def __init__(self, A: Any, B: Any, C: Any, u: Any, v: Any, x0: Any, y0: Any, *, name: str = "game") -> None:
        u = numbers(u, "u", (None, None))
        v = numbers(v, "v", (len(u), None))
        (n, dx), dy = u.shape, v.shape[1]
        a, c = symmetric(matrix_stack(A, "A", n, (dx, dx))), symmetric(matrix_stack(C, "C", n, (dy, dy)))
        b = matrix_stack(B, "B", n, (dx, dy))
        joint = np.empty((max(len(a), len(b), len(c)), dx + dy, dx + dy))
        joint[:, :dx, :dx], joint[:, dx:, dx:] = a, -c
        joint[:, :dx, dx:], joint[:, dx:, :dx] = b, b.swapaxes(1, 2)
        start = np.concatenate([numbers(x0, "x0", (dx,)), numbers(y0, "y0", (dy,))])
        super().__init__(joint[0] if len(joint) == 1 else joint, np.hstack([u, -v]), start, name=name)
        self.split = dx

    def _analyse(self) -> Analysis:
        xs, ys = self.blocks
        x_and_one = [*range(xs.stop), self.d]
        result, start, scale = Analysis(), exact(self.start), float(self.smoothness.value)
        dual = Spectrum(-part(self.mean, ys, ys))
        # The best response is y = response·(x, 1). Its two parts are judged on their own scales.
        slope = dual.solve(part(self.mean, ys, xs)) if dual.semidefinite else None
        level = dual.solve(part(self.mean, ys, _LAST), self._offset_scale())
        if slope is None or level is None:
            reason = "C has a negative eigenvalue" if not dual.semidefinite else "f is linear along a line in y"
            result.failures = dict.fromkeys(("bounded-below", "dual-pl", "primal-pl"), f"Φ is infinite: {reason}")
            result.forms["field_sq"] = self.mean.transpose() * self.mean
            return result
        response = exact(np.hstack([entries(slope), entries(level)]))
        pick = identity(self.d + 1)
        pick_x = part(pick, x_and_one, _ALL)
        primal_gradient = part(self.mean, xs, x_and_one) + part(self.mean, xs, ys) * response
        result.forms["grad_sq"] = sandwich(primal_gradient * pick_x, identity(xs.stop))
        result.constants["mu2"] = dual.pl_constant(self.smoothness.value)

        terms = float(np.abs(floats(part(self.mean, xs, ys) * slope)).max())
        primal = Spectrum(part(primal_gradient, _ALL, _LINEAR), min(terms, 1e4 * scale))
        offset_scale = self._offset_scale() * max(1.0, float(np.abs(floats(slope)).max()))
        step = primal.solve(part(primal_gradient, _ALL, _LAST), offset_scale) if primal.semidefinite else None
        result.tolerant = dual.tolerant or primal.tolerant
        if step is None:
            reason = "Φ is linear along a line" if primal.semidefinite else "Φ's Hessian M is indefinite"
            result.failures = dict.fromkeys(("bounded-below", "primal-pl"), reason)
            return result
        x = primal.null_part(part(start, xs, _ALL)) - step
        y = dual.null_part(part(start, ys, _ALL)) + response * with_one(x)
        result.solution = exact(np.vstack([entries(x), entries(y)]))
        result.forms["gap"] = sandwich(around(x) * pick_x, primal.matrix) / 2
        dual_gap = sandwich(part(pick, ys, _ALL) - response * pick_x, dual.matrix) / 2
        result.forms["potential"] = 4 * result.forms["gap"] + dual_gap
        result.constants["V0"] = Constant(tidy(value_at(result.forms["potential"], start)), EXACT)
        result.constants["mu1"] = primal.pl_constant(self.smoothness.value)
        return result

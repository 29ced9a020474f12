"""f_i(x, y) = ½xᵀA_i x + xᵀB_i y − ½yᵀC_i y + u_iᵀx − v_iᵀy: a quadratic in z = (x, y)."""

import numpy as np

from shufflecheck_problems.quadratic import Quadratic, matrix_stack, symmetric
from shufflecheck_problems.rational import Numbers
from shufflecheck_problems.reading import numbers


class QuadraticGame(Quadratic):
    """A, B and C are stacks of n matrices, or single ones that are shared. u is (n, dx) and v is (n, dy)."""

    def __init__(
        self,
        A: Numbers,
        B: Numbers,
        C: Numbers,
        u: Numbers,
        v: Numbers,
        x0: Numbers,
        y0: Numbers,
        *,
        name: str = "game",
    ) -> None:
        u = numbers(u, "u", (None, None))
        v = numbers(v, "v", (len(u), None))
        (n, dx), dy = u.shape, v.shape[1]
        a = symmetric(matrix_stack(A, "A", n, (dx, dx)))
        b = matrix_stack(B, "B", n, (dx, dy))
        c = symmetric(matrix_stack(C, "C", n, (dy, dy)))
        joint = np.empty((max(len(a), len(b), len(c)), dx + dy, dx + dy))
        joint[:, :dx, :dx], joint[:, dx:, dx:] = a, -c
        joint[:, :dx, dx:], joint[:, dx:, :dx] = b, b.swapaxes(1, 2)
        start = np.concatenate([numbers(x0, "x0", (dx,)), numbers(y0, "y0", (dy,))])
        super().__init__(joint[0] if len(joint) == 1 else joint, np.hstack([u, -v]), start, name=name)
        self.split = dx

    def arguments(self) -> dict[str, object]:
        H = self.hessians[0] if self.shared else self.hessians
        x, y = self.blocks
        matrices = {"A": H[..., x, x], "B": H[..., x, y], "C": -H[..., y, y]}
        return {**matrices, "u": self.offsets[:, x], "v": -self.offsets[:, y], "x0": self.start[x], "y0": self.start[y]}

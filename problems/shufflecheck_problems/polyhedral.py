"""A maximum of affine functions as a regulariser, which interpolates any subgradients of a convex function.

The prox of hψ at z is z − h·∇e(z), where e is the envelope with M = 1/h. It moves by at most r when z moves by r, and
by at most the largest slope times δ when h moves by δ.
"""

from collections.abc import Mapping

import numpy as np

from shufflecheck_problems.base import each_point
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.max_affine import MaxAffine, centre_and_radius, norm_ball, widened
from shufflecheck_problems.rational import Array, Numbers, as_real, is_exact
from shufflecheck_problems.regularisers import Regulariser


class Polyhedral(Regulariser):
    """ψ(z) = max_k slopes[k]·z + levels[k]."""

    def __init__(self, slopes: Numbers, levels: Numbers, *, d: int) -> None:
        self.maximum = MaxAffine(slopes, levels, d=d)

    def arguments(self) -> Mapping[str, object]:
        return {"slopes": self.maximum.slopes, "levels": self.maximum.levels}

    def value(self, z: Array) -> Array:
        return each_point(lambda _, point: self.maximum.at(point, None)[0], 0, z, ())

    def _prox_at(self, h: Array, z: Array) -> Array:
        if h[0] == 0:
            return z
        if not h[0] > 0:
            raise Unsupported("the step of a prox must be positive")
        if not is_exact(z):
            return np.asarray(z - h * self.maximum.at(z, 1 / h[0])[1])
        (centre, radius), (step, step_radius) = centre_and_radius(z), centre_and_radius(h)
        steepest = sum(map(norm_ball, self.maximum.tables(True)[0]))
        point = centre - step * self.maximum.at(centre, 1 / as_real(step[0]))[1]
        return widened(point, radius + steepest * step_radius)

    def prox(self, h: Array, z: Array) -> Array:
        z, step = np.broadcast_arrays(z, h[..., None])
        joined = np.concatenate([step[..., :1], z], axis=-1)
        return each_point(lambda _, both: self._prox_at(both[:1], both[1:]), 0, joined, z.shape[-1:])

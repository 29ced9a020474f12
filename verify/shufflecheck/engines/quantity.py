"""What a claim bounds: a measure at the last iterate, or its mean over the iterates."""

from dataclasses import dataclass

import numpy as np

from shufflecheck.language.claim import Claim
from shufflecheck_problems.rational import Array


@dataclass(frozen=True)
class Quantity:
    measure: str
    mean: bool = False
    """Of w_0, ..., w_{T−1}, weighted by η_1, ..., η_T."""

    def of(self, curves: Array, steps: Array, horizons: Array) -> Array:
        """The quantity after each number of epochs in `horizons`, from curves of length T + 1."""
        if not self.mean:
            return curves[..., horizons]
        # An iterate of weight 0 does not count, even if it is infinite.
        weighted = np.where(steps == 0, 0, curves[..., :-1]) * steps
        return np.asarray(np.cumsum(weighted, axis=-1)[..., horizons - 1] / np.cumsum(steps)[horizons - 1])


_NAMED = {
    "mean-grad-sq": Quantity("grad_sq", mean=True),
    "last-grad-sq": Quantity("grad_sq"),
    "last-gap": Quantity("gap"),
    "last-dist-sq": Quantity("dist_sq"),
    "last-potential": Quantity("potential"),
}


def named_measure(claim: Claim) -> Quantity | None:
    """None if the claim's quantity is not a measure that problems have."""
    if claim.game and claim.named_quantity == "last-dist-sq":
        return None
    return _NAMED.get(claim.named_quantity or "")


def checkpoints(epochs: int, count: int = 25) -> list[int]:
    """About `count` horizons from 1 to `epochs`, evenly spaced on a log axis."""
    return sorted({*(round(x) for x in np.geomspace(1, epochs, count)[:-1]), epochs})

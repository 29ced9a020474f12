"""A one-epoch inequality, written out as a lemma of the claim language."""

from collections.abc import Mapping

from shufflecheck.language.claim import Claim
from shufflecheck_problems.errors import InputError, unknown

_OF_A_FUNCTION = {
    "gap": "F(w({t})) - F_star",
    "grad_sq": "norm(grad_F(w({t})))**2",
    "dist_sq": "norm(w({t}) - w_star)**2",
}
_OF_A_GAME = {
    "potential": "4*(Phi(x({t})) - Phi_star) + Phi(x({t})) - F(x({t}), y({t}))",
    "gap": "Phi(x({t})) - Phi_star",
    "grad_sq": "norm(grad_Phi(x({t})))**2",
    "dual_grad_sq": "norm(grad_y(x({t}), y({t})))**2",
}


def epoch_lemma(claim: Claim, falls: Mapping[str, str], noise: str, name: str) -> Claim:
    """E V(t + 1) − V(t) + Σ weight·measure(t) ≤ noise, under the claim's method, order, assumptions and
    requirements."""
    if claim.clock != "epochs":
        raise InputError("an epoch inequality needs a claim whose clock counts epochs")
    measures = dict(_OF_A_GAME if claim.game else _OF_A_FUNCTION)
    if "regulariser" in claim.assume:
        measures["gap"] = "F(w({t})) + psi(w({t})) - F_star"
    for measure in falls:
        if measure not in measures:
            raise unknown("measure", measure, measures)
    potential = measures["potential" if claim.game else "gap"]
    terms = [f"({potential.format(t='t + 1')}) - ({potential.format(t='t')})"]
    terms += [f"({weight})*({measures[measure].format(t='t')})" for measure, weight in falls.items()]
    return claim.edited(name, quantity=" + ".join(terms), bound=noise, title="An epoch inequality")

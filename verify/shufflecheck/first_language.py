"""Which claims stay within named quantities, named assumptions and methods that treat every coordinate alike."""

from shufflecheck.engines.quantity import Quantity
from shufflecheck.language.claim import Claim
from shufflecheck.language.method import WrittenMethod
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.assumptions import assumptions
from shufflecheck_problems.errors import Unsupported

MEASURES = {
    "mean-grad-sq": "grad_sq",
    "last-grad-sq": "grad_sq",
    "last-gap": "gap",
    "last-dist-sq": "dist_sq",
    "last-potential": "potential",
}
"""Each named quantity, with the measure of an iterate that it is made of."""


def require_first_language(claim: Claim, command: str) -> None:
    """Raises `Unsupported`, naming the first construct that `command` cannot take."""
    beyond = {
        "a quantity that is written out": claim.named_quantity is None,
        "a bound that speaks of the run or of t": not claim.bound.static or claim.lemma,
        "a horizon in steps": claim.clock != "epochs",
        "batches": claim.text.batch not in (None, 1) or claim.order.name == "subsets",
        "a claim's own parameters, or d": claim.own or "d" in claim.parameters,
        "assumptions that are written out": claim.written_out,
        **{f"the assumption {name}": name not in assumptions(claim.game) for name in claim.assume},
    }
    for construct, present in beyond.items():
        if present:
            raise Unsupported(f"{command} cannot take {construct}")
    if isinstance(claim.method, WrittenMethod):
        formulas(claim.method)


def target_of(claim: Claim) -> Quantity:
    require_first_language(claim, "this command")
    return Quantity(MEASURES[claim.text.quantity], mean=claim.text.quantity.startswith("mean"))

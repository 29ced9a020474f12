"""The claims whose rates and budgets can be derived: a named quantity, and a bound in the parameters alone."""

from shufflecheck.language.claim import Claim
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.orders import Law
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.errors import Unsupported

_ASSUMPTIONS = {"smooth", "bounded-below", "variance", "bounded-gradient", "pl", "convex", "strongly-convex"}
_ASSUMPTIONS_IN_GAMES = {"smooth", "bounded-below", "variance", "dual-pl", "primal-pl"}
"""Those that the instances on which rates are measured are built to meet."""


def require_derivable(claim: Claim, command: str) -> None:
    """Raises `Unsupported`, naming the first construct that `command` cannot take."""
    known = _ASSUMPTIONS_IN_GAMES if claim.game else _ASSUMPTIONS
    beyond = {
        "a quantity that is written out": claim.named_quantity is None,
        "a bound that speaks of the run or of t": not claim.bound.static or claim.lemma,
        "a horizon in steps": claim.clock != "epochs",
        "batches": claim.text.batch not in (None, 1) or Law.SUBSETS in claim.order.laws,
        "a claim's own parameters, or d": claim.own or "d" in claim.parameters,
        "assumptions that are written out": claim.written_out,
        **{f"the assumption {name}": name not in known for name in claim.assume},
    }
    for construct, present in beyond.items():
        if present:
            raise Unsupported(f"{command} cannot take {construct}")
    if isinstance(claim.method, WrittenMethod):
        formulas(claim.method)

"""The claim language, and the built-in theorems."""

from shufflecheck.claims.claim import Claim, make_claim
from shufflecheck.claims.library import THEOREMS, ClaimLike, built_in_claims, load_claim, save_claim

__all__ = ["THEOREMS", "Claim", "ClaimLike", "built_in_claims", "load_claim", "make_claim", "save_claim"]

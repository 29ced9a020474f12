"""Methods and theorems as data, and reading claims from files."""

from shufflecheck.language.claim import Claim
from shufflecheck.library.claims import (
    THEOREMS,
    ClaimLike,
    built_in_claims,
    claim_toml,
    known_errors,
    load_claim,
    make_claim,
    published,
    save_claim,
    sharper,
)

__all__ = [
    "THEOREMS",
    "Claim",
    "ClaimLike",
    "built_in_claims",
    "claim_toml",
    "known_errors",
    "load_claim",
    "make_claim",
    "published",
    "save_claim",
    "sharper",
]

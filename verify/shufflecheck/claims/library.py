"""Claim files: the built-in ones and users'."""

from functools import cache
from pathlib import Path
from typing import TypeAlias

import tomli_w

from shufflecheck.claims.claim import Claim, make_claim
from shufflecheck.files import naming, read_toml, write_atomically
from shufflecheck_problems.errors import unknown

ClaimLike: TypeAlias = Claim | str | Path

THEOREMS = ("smg-1", "smg-2", "smg-3", "sgda-1", "sgda-2")
"""The papers' five. The other built-in claims follow from them, or vary their method."""

_FOLDER = Path(__file__).parent / "theorems"


def built_in_claims() -> list[str]:
    return [*THEOREMS, *sorted({path.stem for path in _FOLDER.glob("*.toml")} - set(THEOREMS))]


@cache
def _built_in(name: str) -> Claim:
    return make_claim(read_toml(_FOLDER / f"{name}.toml"), name)


def load_claim(claim: ClaimLike) -> Claim:
    """A built-in claim by name, or a TOML file. Reading one never runs code."""
    if isinstance(claim, Claim):
        return claim
    if claim in built_in_claims():
        return _built_in(str(claim))
    path = Path(claim)
    if not path.suffix and not path.exists():
        raise unknown("claim", str(claim), built_in_claims())
    with naming(path):
        return make_claim(read_toml(path), path.stem, path=str(path))


def claim_toml(claim: Claim) -> str:
    return tomli_w.dumps({key: value for key, value in claim.text.model_dump().items() if value})


def save_claim(claim: Claim, path: Path) -> None:
    write_atomically(path, claim_toml(claim))

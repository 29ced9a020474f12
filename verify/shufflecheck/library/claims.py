"""Claim files: the library's and users'. Reading one never runs code."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

from shufflecheck.files import naming, read_toml, validated, write_atomically
from shufflecheck.language.claim import Claim
from shufflecheck.language.claim_reader import read_claim
from shufflecheck.language.method import Method
from shufflecheck.language.syntax import Mistake
from shufflecheck.language.text import ClaimText
from shufflecheck.language.vocabulary import refusal
from shufflecheck.library.methods import BUILT_IN, get_method, python_source
from shufflecheck_problems.errors import InputError, unknown

ClaimLike: TypeAlias = Claim | str | Path

THEOREMS = ("smg-1", "smg-2", "smg-3", "sgda-1", "sgda-2")
"""The two papers' five. The other built-in claims follow from them, or vary their method."""

_FOLDER = Path(__file__).parent


def _names_in(folder: str) -> list[str]:
    return sorted(path.stem for path in (_FOLDER / folder).glob("*.toml"))


def built_in_claims() -> list[str]:
    """The two papers' theorems, with their corollaries and variants."""
    return [*THEOREMS, *(name for name in _names_in("theorems") if name not in THEOREMS)]


def published() -> list[str]:
    """Theorems and lemmas from the literature."""
    return _names_in("published")


def known_errors() -> list[str]:
    """False claims that the literature once believed, or might."""
    return _names_in("errors")


def sharper() -> list[str]:
    """This project's sharper forms of the two papers' theorems."""
    return _names_in("sharper")


@cache
def library_files() -> dict[str, Path]:
    """Every claim that runs by name."""
    return {path.stem: path for path in sorted(_FOLDER.glob("*/*.toml"))}


@cache
def _from_library(name: str) -> Claim:
    return make_claim(read_toml(library_files()[name]), name)


def _claim_text(keys: Mapping[str, object]) -> ClaimText:
    for key in keys:
        if reason := refusal(key):
            raise Mistake(f"{key}: {reason}", key)
    method = keys.get("method")
    for key in sorted(ClaimText.model_fields.keys() & method.keys()) if isinstance(method, Mapping) else ():
        raise Mistake(f"{key} is under [method]: move it above that line", key)
    return validated(ClaimText, keys)


def make_claim(
    keys: Mapping[str, object], name: str = "claim", *, method: Method | None = None, path: str | None = None
) -> Claim:
    """A claim from the keys of a claim file. `method` stands in for the registered one of its name."""
    text = _claim_text(keys)
    if not isinstance(text.method, str):
        return read_claim(text, name, None, partial(make_claim, path=path), path)
    if method is None or method.name != text.method:
        method = python_source(text.method)
    if method is not None and text.method in BUILT_IN:
        raise InputError(f"{text.method!r} is a built-in method, so another cannot have its name")
    reread = partial(make_claim, method=method, path=path)
    return read_claim(text, name, get_method(method or text.method), reread, path)


def _line_of(written: str, path: Path) -> str:
    """Where a piece of text first stands in the file, for a message."""
    first = written.strip().partition("\n")[0]
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    quoted = [f'"{first}"', f"'{first}'", f"{first} =", first]
    found = (number for piece in quoted for number, line in enumerate(lines, 1) if piece in line)
    return f"line {number}, " if first and (number := next(found, None)) else ""


def load_claim(claim: ClaimLike) -> Claim:
    """A claim of the library by name, or a TOML file."""
    if isinstance(claim, Claim):
        return _with_present_method(claim)
    if isinstance(claim, str) and claim in library_files():
        return _from_library(claim)
    path = Path(claim)
    if not path.suffix and not path.exists():
        raise unknown("claim", str(claim), library_files())
    with naming(path):
        try:
            return make_claim(read_toml(path), path.stem, path=str(path))
        except Mistake as mistake:
            raise InputError(f"{_line_of(mistake.written, path)}{mistake}") from None


def _with_present_method(claim: Claim) -> Claim:
    """A method in Python may have been changed since the claim was made."""
    source = getattr(claim.reread, "keywords", {}).get("method")
    if source is None or python_source(source) is None:
        return claim
    again = claim.edited()
    return claim if again.method == claim.method else again


def claim_toml(claim: Claim) -> str:
    import tomli_w

    keys = claim.text.model_dump(exclude_defaults=True)
    return tomli_w.dumps({"version": claim.text.version, **keys})


def save_claim(claim: Claim, path: Path) -> None:
    write_atomically(Path(path), claim_toml(claim))

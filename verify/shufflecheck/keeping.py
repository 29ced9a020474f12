"""A claim's verdict, kept in a folder that a paper's repository can commit.

A proof or a counterexample is never believed: it is replayed, and counts only if it is about the claim as it stands.
A search that found nothing leaves a note, so that it is repeated only for a changed claim or with more effort.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shufflecheck.checks.verdict import Verdict
from shufflecheck.execution.store import installed_version
from shufflecheck.files import digest, in_the_way, read_json, safe_name, write_atomically
from shufflecheck.library import Claim
from shufflecheck.replayed import ReplayedCounterexample
from shufflecheck.replaying import replay
from shufflecheck_problems.errors import InputError, InvalidEvidence

_DECISIVE = ("shufflecheck-whole-proof", "shufflecheck-counterexample")
_NOTE = "shufflecheck-search"


@dataclass(frozen=True)
class KeptVerdict:
    verdict: Verdict
    text: str
    stored: bool
    """Whether it comes from a file that was there already."""


def _files_about(claim: Claim, folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Ours, and those that `prove --out` and `falsify --out` wrote there."""
    for path in sorted(folder.glob(f"{safe_name(claim.name)}[.-]*json")):
        with suppress(InputError):
            data = read_json(path)
            if isinstance(data, dict) and data.get("name") == claim.name:
                yield path, data


def _replayed(claim: Claim, path: Path) -> KeptVerdict | None:
    try:
        result = replay(path)
    except (InputError, InvalidEvidence):
        return None
    if not isinstance(result.claim, Claim) or result.claim.key != claim.key:
        return None
    if result.verdict == "refuted":
        from shufflecheck.search.summary import refuted

        # The search shows an instance as formulas.
        shown = refuted(claim, result.instance, 0) if isinstance(result, ReplayedCounterexample) else result
        return KeptVerdict("refuted", f"{shown}\nThe counterexample is {path}.", stored=True)
    if result.verdict == "proved" and result.as_json()["scope"] == "whole":
        return KeptVerdict("proved", str(result), stored=True)
    return None


def _stored(claim: Claim, folder: Path, search: dict[str, object]) -> KeptVerdict | None:
    files = list(_files_about(claim, folder))
    for path, data in files:
        if data.get("format") in _DECISIVE and (found := _replayed(claim, path)) is not None:
            return found
    for _, data in files:
        if data.get("format") == _NOTE and data.get("search") == search:
            return KeptVerdict("survived", str(data.get("text")), stored=True)
    return None


def _own_file(claim: Claim, folder: Path) -> Path:
    """One file holds the latest result, whatever its kind."""
    path = folder / f"{safe_name(claim.name)}.json"
    if path.exists() and b'"shufflecheck-' not in path.read_bytes()[:100]:
        raise in_the_way(path)
    return path


def kept_verdict(claim: Claim, folder: Path, *, seconds: float = 60.0, rounds: int | None = None) -> KeptVerdict:
    effort = f"{seconds:g} s" if rounds is None else f"{rounds} rounds"
    search: dict[str, object] = {
        "claim": digest(claim.key),
        "release": installed_version("shufflecheck"),
        "effort": effort,
    }
    if (found := _stored(claim, folder, search)) is not None:
        return found

    from shufflecheck.search.falsify import search as short_search
    from shufflecheck.whole.deciding import decide

    path = _own_file(claim, folder)
    decided = decide(claim, seconds=seconds, rounds=rounds)
    verdict, text, evidence = decided.verdict, str(decided), decided.evidence
    if verdict == "inconclusive":
        # Finding nothing is a pass only if the search had instances to try.
        searched = short_search(claim, rounds=rounds or 3, seed=0)
        verdict, text, evidence = searched.verdict, f"{decided}\n{searched}", searched.counterexample
    if verdict in ("proved", "refuted"):
        assert evidence is not None
        write_atomically(path, evidence)
        text += f"\nSaved to {path}."
    elif verdict == "survived":
        note = {"format": _NOTE, "version": 1, "name": claim.name, "search": search, "text": text}
        write_atomically(path, json.dumps(note, indent=1, ensure_ascii=False))
    return KeptVerdict(verdict, text, stored=False)

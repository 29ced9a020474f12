"""`list`: what has a name."""

from dataclasses import dataclass
from typing import Any

from shufflecheck.display import Displayed
from shufflecheck.language.orders import ORDERS
from shufflecheck.library import built_in_claims, known_errors, load_claim, published
from shufflecheck.library.methods import get_method, method_names
from shufflecheck.symbolic import PROFILES
from shufflecheck_problems.built_in import BUILT_IN
from shufflecheck_reports.schema import Block, Table, Text


@dataclass(frozen=True, repr=False)
class Listing(Displayed):
    groups: dict[str, dict[str, str]]

    def as_json(self) -> dict[str, Any]:
        return {group: list(entries) for group, entries in self.groups.items()} | {"descriptions": self.groups}

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for group, entries in self.groups.items():
            blocks += [Text(text=group), Table(columns=["", ""], rows=[[*entry] for entry in entries.items()])]
        return blocks


def listing() -> Listing:
    return Listing(
        {
            "claims": {name: load_claim(name).title for name in built_in_claims()},
            "published": {name: load_claim(name).title for name in published()},
            "known errors": {name: load_claim(name).title for name in known_errors()},
            "problems": {name: description for name, (_, _, description) in BUILT_IN.items()},
            "methods": {name: "for games" if get_method(name).game else "for minimisation" for name in method_names()},
            "orders": ORDERS,
            "schedules": {name: f"eta(t) = gamma * {profile}" for name, profile in PROFILES.items()},
        }
    )

"""`list`: what has a name."""

from dataclasses import dataclass
from typing import Any

from shufflecheck.claims import built_in_claims, load_claim
from shufflecheck.display import Displayed
from shufflecheck.methods.orders import ORDERS
from shufflecheck.methods.registry import METHODS
from shufflecheck.methods.schedules import PROFILES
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
            "problems": {name: description for name, (_, _, description) in BUILT_IN.items()},
            "methods": {name: "for games" if m.game else "for minimisation" for name, m in METHODS.items()},
            "orders": ORDERS,
            "schedules": {name: f"eta(t) = gamma * {profile}" for name, profile in PROFILES.items()},
        }
    )

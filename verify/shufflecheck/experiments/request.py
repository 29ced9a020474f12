"""What an experiment is asked, and what it answers."""

from dataclasses import dataclass, replace
from pathlib import Path

from shufflecheck.execution import Runner
from shufflecheck.experiments.findings import Finding
from shufflecheck.experiments.study import Outcome, Size
from shufflecheck_problems.errors import InputError
from shufflecheck_reports.schema import Section

LIMITS = {"epochs": (2, 100_000), "seeds": (2, 1000), "trials": (2, 50), "samples": (4, 10**8)}


@dataclass(frozen=True)
class Request:
    data: Path | None
    full: bool
    seed: int
    runner: Runner
    device: str
    sizes: dict[str, int]
    """Those of `LIMITS` that are overridden."""

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError("the seed must not be negative")
        for name, value in self.sizes.items():
            low, high = LIMITS[name]
            if not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high:,}, not {value}")

    def size(self, default: Size, full: Size) -> Size:
        overrides = {name: value for name, value in self.sizes.items() if name != "samples"}
        return replace(full if self.full else default, **overrides)


@dataclass(frozen=True)
class Account:
    title: str
    data: str
    """What it ran on. A subset says that it is one."""
    size: Size
    theory: str
    """Whether a theorem applies."""
    findings: list[Finding]
    outcomes: list[Outcome]
    sections: list[Section]

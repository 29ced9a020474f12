"""What a check found."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shufflecheck.checks.certify import certificate_table
from shufflecheck.checks.evidence import Curve
from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.language.arithmetic import FLOATS, Undefined
from shufflecheck.language.schedules import CLASSES
from shufflecheck.language.setting import Setting
from shufflecheck.library import Claim
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.rational import Real
from shufflecheck_reports.schema import Block, Plot, Row, Series, Table, Text
from shufflecheck_reports.text import number


def _figure(value: Real) -> str:
    """A size in full, and anything else to seven digits."""
    number = float(value)
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e15 else f"{number:.7g}"


def error_plot(setting: Setting, name: str, curve: Curve) -> Plot:
    """The bound is drawn for each horizon at which the claim covers the run so far."""
    claim, ticks = setting.claim, [float(tick) for tick in curve.ticks]
    depends_on_horizon = not setting.schedule.constant and (claim.schedule not in CLASSES or setting.schedule.rules)
    drawn, bounds = [], []
    with np.errstate(all="ignore"), suppress(Undefined):
        for at, tick in enumerate(ticks):
            scope = setting.scope(FLOATS) | {"t" if claim.lemma else "T": np.float64(tick)}
            covered = not depends_on_horizon and all(requirement.nearly_holds(scope) for requirement in claim.require)
            if (claim.lemma or covered or at == len(ticks) - 1) and (curve.bounds is not None or claim.bound.static):
                drawn.append(tick)
                bounds.append(float(claim.bound.floats(scope) if curve.bounds is None else curve.bounds[at]))
    low, high = (None if end is None else end.tolist() for end in (curve.low, curve.high))
    values = np.where(np.isnan(curve.values), np.inf, curve.values).tolist()
    series = [
        Series(label=claim.text.quantity, x=ticks, y=values, low=low, high=high),
        Series(label="bound", x=drawn, y=list(bounds), style="dashed"),
    ]
    x_label = f"{claim.clock} {'t' if claim.lemma else 'T'}"
    return Plot(title=f"{claim.name} on {name}", x_label=x_label, y_label="error", series=series)


@dataclass(frozen=True, repr=False)
class CheckResult(Displayed):
    claim: Claim
    problem: str
    verdict: Verdict
    note: str = ""
    value: float | None = None
    bound: float | None = None
    ratio: float | None = None
    evidence: str | None = None
    """"exact" or "sampled"."""
    engine: str | None = None
    seeds: int = 0
    interval: tuple[float, float] | None = None
    setting: Setting | None = None
    origins: Mapping[str, str] = field(default_factory=dict)
    """Where the value of each parameter came from."""
    certificate: Certificate | None = None
    shares: list[float] = field(default_factory=list)
    plot: Plot | None = None

    @property
    def parameters(self) -> dict[str, Real]:
        """The value of every symbol, and of what shapes the steps."""
        if self.setting is None:
            return {}
        values, steps = self.setting.values, self.setting.schedule
        shown = {name: values[name] for name in ("n", "T", "eta")}
        if steps.rules:
            shown["eta"] = float(steps.steps(1)[0])
        shown |= {"diminishing": {"lam": steps.lam}, "exponential": {"rho": steps.rho}}.get(steps.kind, {})
        shown |= {name: value for name, value in values.items() if name not in (*shown, *self.claim.constants)}
        if "lr" not in values and re.search(r"\blr\b", repr((self.claim.text.require, self.claim.text.bound))):
            shown["lr"] = float(shown["eta"]) * self.setting.batch / self.setting.n
        return shown | self.setting.constants

    def _origin(self, name: str) -> str:
        if name == "eta" and self.setting is not None and self.setting.schedule.rules:
            return "required"
        return self.origins.get(name, "eta*b/n" if name == "lr" else "of the schedule")

    def _by_origin(self) -> list[list[Any]]:
        groups: dict[str, list[str]] = {}
        for name, value in self.parameters.items():
            groups.setdefault(self._origin(name), []).append(f"{name} = {_figure(value)}")
        return [
            ["" if k else "at", f"{', '.join(named)} ({origin})"] for k, (origin, named) in enumerate(groups.items())
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "claim": self.claim.name,
            "problem": self.problem,
            "verdict": self.verdict,
            "value": finite(self.value),
            "bound": finite(self.bound),
            "ratio": finite(self.ratio),
            "evidence": self.evidence,
            "interval": self.interval and [finite(end) for end in self.interval],
            "seeds": self.seeds,
            "engine": self.engine,
            "note": self.note,
            "parameters": {name: float(value) for name, value in self.parameters.items()},
            "origins": {name: self._origin(name) for name in self.parameters},
            "shares": [finite(share) for share in self.shares],
        }

    def row(self, command: str = "") -> Row:
        constants = self.setting and self.certificate and certificate_table(self.certificate, self.setting.constants)
        steps = {"schedule": self.setting.plan.schedule.kind} if self.setting else {}
        return Row(
            problem=self.problem,
            verdict=self.verdict,
            evidence=f"sampled, {self.seeds:,} seeds" if self.seeds else self.evidence,
            value=self.value,
            bound=self.bound,
            ratio=self.ratio,
            interval=self.interval,
            note=self.note,
            parameters={k: _figure(v) for k, v in self.parameters.items() if k not in self.claim.constants} | steps,
            shares=list(self.shares),
            certificate=constants or None,
            plot=self.plot,
            command=command,
        )

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Text(text=f"{self.verdict}: {self.claim.title}, on {self.problem}")]
        if self.evidence:
            spread = "" if self.interval is None else " ({} to {})".format(*map(number, self.interval))
            rows: list[list[Any]] = [
                ["value", number(self.value) + spread],
                ["bound", self.bound],
                ["ratio", self.ratio],
                ["evidence", f"{self.row().evidence} ({self.engine})"],
                *self._by_origin(),
            ]
            blocks.append(Table(columns=["", ""], rows=rows))
        return blocks + ([Text(text=self.note)] if self.note else []) + ([self.plot] if self.plot else [])

"""What `replay` shows of a counterexample: the claim that it checked, the instance, and the value of every symbol."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import arb

from shufflecheck.display import Displayed
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import counterexample_text, figures
from shufflecheck.language.arithmetic import Scalar
from shufflecheck.language.claim import Claim
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.orders import ORDERS, Order
from shufflecheck.language.setting import Setting
from shufflecheck.library.methods import BUILT_IN
from shufflecheck_problems.formulas import formulas
from shufflecheck_problems.rational import show
from shufflecheck_reports.schema import Block, Code, Text, Verdict
from shufflecheck_reports.text import number

_MOST = 12
"""Of the items of a list that is shown."""


def _capped(items: Sequence[str]) -> list[str]:
    if len(items) <= _MOST:
        return list(items)
    return [*items[:_MOST], "..."]


def order_in_words(order: Order) -> str:
    if not order.cycle:
        return ORDERS[order.kind]
    epochs = []
    for spans in order.cycle[: _MOST + 1]:
        stretches = [f"{stop}" if stop - first == 1 else f"{first + 1}..{stop}" for first, stop in spans[: _MOST + 1]]
        epochs.append(", ".join(_capped(stretches)))
    if len(epochs) == 1:
        return f"{epochs[0]} in every epoch"
    return " | ".join(_capped(epochs)) + ", and again"


def setting_lines(setting: Setting) -> list[str]:
    """The order, the value of every symbol, and the steps."""
    constants, steps = setting.claim.constants, setting.schedule
    lines = [f"order: {order_in_words(setting.order)}"] if setting.n > 1 else []
    for label, names in (("run", [name for name in setting.values if name not in constants]), ("constants", constants)):
        if names:
            lines.append(f"{label}: " + ", ".join(f"{name} = {show(setting.values[name])}" for name in names))
    if steps.kind == "given":
        lines.append("steps: " + ", ".join(_capped([show(steps.eta * weight) for weight in steps.weights])))
    elif steps.kind == "spelled":
        lines.append("steps: as the claim spells them out")
    elif not steps.constant:
        shape = {"diminishing": f", lam = {show(steps.lam)}", "exponential": f", rho = {show(steps.rho)}"}
        lines.append(f"steps: the {steps.kind} schedule, from eta{shape.get(steps.kind, '')}")
    return lines


def claim_lines(claim: Claim) -> list[str]:
    """Every key that has a meaning, as it was written. A method that is not built in is written out."""
    keys = claim.text.model_dump(exclude_defaults=True, exclude={"title", "source", "about"})
    if isinstance(claim.method, WrittenMethod) and claim.method.name not in BUILT_IN:
        keys["method"] = claim.method.text.model_dump(exclude_defaults=True)
    lines = []
    for key, value in keys.items():
        entries = value.items() if isinstance(value, dict) else [("", value)]
        lines += [f"{key} {name}".rstrip() + f": {_plain(entry)}" for name, entry in entries]
    return lines


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name} = {entry}" for name, entry in value.items())
    if isinstance(value, tuple):
        return "; ".join(value)
    return str(value)


def shown(figure: Scalar) -> str:
    """Also where it is too small or too large for a float."""
    if figure == 0 or 1e-300 < abs(arb(figure)) < 1e300:
        return number(float(figure))
    return str(arb(figure).str(4, radius=False))


@dataclass(frozen=True, repr=False)
class ReplayedCounterexample(Displayed):
    instance: Instance
    verdict: Verdict = "refuted"
    searched = "Re-checked from scratch."

    @property
    def claim(self) -> Claim:
        return self.instance.claim

    @property
    def ratio(self) -> float:
        return self.instance.comparison.ratio

    @property
    def counterexample(self) -> str:
        """The text of its file, in the present format."""
        return counterexample_text(self.instance)

    def _lines(self) -> list[str]:
        return [*formulas(self.instance.problem), *setting_lines(self.instance.setting)]

    def as_json(self) -> dict[str, object]:
        found = figures(self.instance)
        parameters = {name: float(value) for name, value in self.instance.setting.values.items()}
        return {
            "claim": self.claim.name,
            "verdict": self.verdict,
            "ratio": found["ratio"],
            "checked": claim_lines(self.claim),
            "instance": {**found, "parameters": parameters, "formulas": self._lines()},
            "searched": self.searched,
        }

    def blocks(self) -> list[Block]:
        comparison = self.instance.comparison
        outcome = f"{self.claim.text.quantity} = {shown(comparison.value)} > {shown(comparison.bound)} = bound"
        return [
            Text(text=f"{self.verdict}: {self.claim.title}"),
            Code(text="\n".join(claim_lines(self.claim))),
            Code(text="\n".join([*self._lines(), outcome])),
            Text(text=self.searched),
        ]

"""What the implementation check finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from shufflecheck.display import Displayed
from shufflecheck_reports.schema import Block, Code


@dataclass(frozen=True)
class Difference:
    kind: Literal["update", "order", "randomness"]
    """A wrong iterate, a wrong component, or orders that are each possible but wrongly distributed."""
    detail: str
    settings: str
    """The run in which it showed."""
    step: int | None = None
    """Counted from 1 over the whole run; 0 is the start. A wrong distribution has no first step."""
    epoch: int | None = None
    step_in_epoch: int | None = None

    @property
    def place(self) -> str:
        if self.step is None:
            return "in distribution"
        if self.step == 0:
            return "at the start"
        return f"at step {self.step} (epoch {self.epoch}, step {self.step_in_epoch})"

    def __str__(self) -> str:
        where = self.place
        if self.step is not None:
            where = f"first {where}"
        return f"differs {where}: {self.detail}\nrun: {self.settings}"


@dataclass(frozen=True, repr=False)
class Conformance(Displayed):
    """True if no difference was found."""

    implementation: str
    method: str
    order: str | None
    """The order that was checked; None if the check chose the components itself."""
    steps: int
    """The length of the runs that agreed."""
    difference: Difference | None = None
    resembles: str | None = None
    """Another method, with which it agrees."""
    short_batch: str | None = None
    """The convention under which it agreed on a short last batch; None if that was not tested."""
    note: str | None = None
    """What the reader should know about its short last batch."""

    def __bool__(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        claim = self.method
        if self.order:
            claim += f" under the order {self.order}"
        if self.difference is None:
            lines = [f"{self.implementation} agrees with {claim} on {self.steps} steps"]
        else:
            lines = [f"{self.implementation} is not {claim}. It {self.difference}"]
        if self.note:
            lines.append(self.note)
        if self.resembles:
            lines.append(f"Its updates agree with {self.resembles}.")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        return {"agrees": bool(self), **asdict(self)}

    def blocks(self) -> list[Block]:
        return [Code(text=str(self))]

"""The verdicts, and the exit status that each gives."""

import math

from shufflecheck_reports.schema import Verdict as Verdict


def exit_status(verdict: Verdict) -> int:
    """Of a command about one claim."""
    return {"refuted": 1, "inconclusive": 4, "inapplicable": 4}.get(verdict, 0)


def finite(value: float | None) -> float | None:
    """The value as JSON can hold it."""
    return float(value) if value is not None and math.isfinite(value) else None

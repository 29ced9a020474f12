"""Putting a study of built-in claims together, one curve at a time."""

from dataclasses import dataclass, field
from typing import Any

from shufflecheck.derivations.balance import Rate
from shufflecheck.exponents.course import Course, choose_course
from shufflecheck.exponents.results import Comparison, Curve, Study
from shufflecheck.exponents.sweeps import LONG
from shufflecheck.library import load_claim
from shufflecheck_problems.rational import Real
from shufflecheck_reports.schema import Math, Plot, Series


def course_of(name: str, **given: Real) -> tuple[Course, Rate]:
    course = choose_course(load_claim(name), given, LONG[-1:])
    assert isinstance(course, Course)
    assert course.rate is not None
    return course, course.rate


@dataclass
class Gallery:
    title: str
    x_label: str
    y_label: str
    comparisons: list[Comparison] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)

    def add(self, curve: Curve | None, power: Any, logs: Any = 0, *, two_sided: bool = True) -> None:
        assert curve is not None, "a built-in probe does not meet its claim's assumptions"
        colour = len(self.comparisons)
        self.comparisons.append(curve.compare(power, logs, two_sided=two_sided))
        points = curve.series(colour).model_copy(update={"style": "points"})
        self.series += [points, curve.guide(power, colour, logs)]

    def study(self, *notes: str, formulas: list[Math] | None = None) -> Study:
        caption = "Points are measured. Each dashed line has the derived slope, through the last point."
        plot = Plot(title=self.title, x_label=self.x_label, y_label=self.y_label, series=self.series, caption=caption)
        return Study(
            title=self.title, formulas=formulas or [], comparisons=self.comparisons, notes=list(notes), plots=[plot]
        )

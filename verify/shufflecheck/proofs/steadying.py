"""Makes a long worst case in one variable proof against the solver's error.

Negative curvature amplifies an error in every step, so a run on the interpolated function soon strays from the points
that were planned for it. Here the method is run first. Each gradient that it asks for is the planned one, changed only
as far as the class demands. The function is then made flat around each point that was really visited, so that the
gradient there does not depend on a small error in the point. All components are that one function."""

from dataclasses import replace

import numpy as np

from shufflecheck.kernel.runs.history import clock_of, paths_of
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.proofs.numeric import Floats
from shufflecheck.proofs.one_variable import CLOSE, Point
from shufflecheck.proofs.worst_case import Picture, Samples
from shufflecheck_problems.base import Index, Problem, each_point
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.rational import Array


class _Answers(Problem):
    """A function with curvature in [−L, L] that is made up as the run asks for its gradients."""

    name, rounded = "a planned run", True

    def __init__(self, picture: Picture, n: int, smoothness: float) -> None:
        self.n, self.start, self._smoothness = n, picture.start, smoothness
        self._plans = picture.components or [picture.objective]
        self.reach = CLOSE * float(np.ptp(picture.objective.points))
        """The gradient is constant to twice this distance from each point."""
        self.visited: list[Point] = []

    def _counts(self) -> list[int]:
        return [self.n]

    def _certify(self) -> Certificate:
        raise self._lacks("a certificate")

    def _answer(self, component: int, point: Floats) -> list[float]:
        w, plan = float(point[0]), self._plans[component % len(self._plans)]
        nearest = np.argmin(np.abs(plan.points[:, 0] - w))
        gradient = float(plan.gradients[nearest, 0])
        for other in self.visited:
            room = self._smoothness * max(abs(w - other.w) - 5 * self.reach, 0)
            gradient = min(max(gradient, other.gradient - room), other.gradient + room)
        self.visited.append(Point(w, gradient, plan.values[nearest] + gradient * (w - plan.points[nearest, 0])))
        return [gradient]

    def gradient(self, i: Index, z: Array) -> Array:
        return each_point(self._answer, i, z, (1,))


def steadied(picture: Picture, statement: Statement, smoothness: float) -> Picture:
    """Along the picture's first direction, for a class whose curvature lies in [−smoothness, smoothness]."""
    setting, line = statement.setting, picture.projected(1)
    answers, clock = _Answers(line, setting.n, smoothness), clock_of(setting)
    for _ in Stepper(answers, clock, FLOATS).states(paths_of(answers, statement.claim, clock)):
        pass
    ends = [
        (w + move, gradient, value + gradient * move)
        for w, gradient, value in answers.visited
        for move in (-2 * answers.reach, 2 * answers.reach)
    ]
    points, gradients, values = np.array(ends).T
    return replace(line, objective=Samples(points[:, None], gradients[:, None], values), components=[])

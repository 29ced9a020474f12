"""What two windows share where they meet.

Each entry of a link is named by what it is, such as ∇F(w), and has that meaning in both windows. Any list of such
things would be sound. This one holds what a potential function is usually made of."""

from itertools import combinations_with_replacement

from shufflecheck.kernel.gram.linear import Form, Vector, dot
from shufflecheck.kernel.unrolled.draws import Draw
from shufflecheck.kernel.unrolled.functions import Point
from shufflecheck.kernel.unrolled.problem import Problem


class Link:
    def __init__(self, problem: Problem, kept: Draw | None, iterate: Point) -> None:
        """`kept` are the components, if they have the same numbers in both windows."""
        self._problem, self._kept, self._iterate = problem, kept, iterate
        self.vectors: dict[str, Vector] = {"∇F(w*)": problem.tilt}
        self.values: dict[str, Form] = {}

    def add_points(self, query: Point | None, *, origin: bool) -> None:
        """The iterate, the solution, and the `query` at which the next step first takes a gradient."""
        solution = self._problem.solution
        if origin:
            self.vectors["w"] = self._iterate.vector
        if solution is not None:
            self.vectors["w − w*"] = self._iterate.vector - solution.vector
            self._add_components(solution, "w*")
        for role, point in (("w", self._iterate), ("query", query)):
            if point is not None:
                self._add_objective(point, role)
                self._add_components(point, role)

    def _add_objective(self, point: Point, role: str) -> None:
        sample = self._problem.sample(point)
        self._problem.require_own_gradient(sample)
        self.vectors[f"∇F({role})"] = sample.gradient
        self.values[f"F({role})"] = sample.value
        if self._problem.envelope is not None:
            top = self._problem.envelope_at(point.vector.block(0))
            self.vectors[f"∇Φ({role})"] = top.gradient
            self.values[f"Φ({role})"] = top.value
            self.vectors[f"y* − y({role})"] = self._problem.to_maximiser.get(point.name, Vector())

    def _add_components(self, point: Point, role: str) -> None:
        """The last is determined by the others and F. Each is shifted in its own way, so only differences are
        shared."""
        problem, kept = self._problem, self._kept
        if kept is None:
            return
        for index in range(problem.n - 1):
            name = f"f{index + 1}"
            own = problem.component_sample((kept, index), point)
            self.vectors[f"∇{name}({role}) − ∇F({role})"] = own.gradient - problem.sample(point).gradient
            if problem.solution is not None:
                best = problem.component_sample((kept, index), problem.solution)
                self.values[f"{name}({role}) − {name}(w*)"] = own.value - best.value

    def add_regulariser(self, point: Point, label: str) -> None:
        """At a point that a prox gave, with the subgradient that it gave."""
        assert self._problem.regulariser is not None
        sample = self._problem.regulariser.samples[point.name]
        self.vectors[f"∂ψ({label})"] = sample.gradient
        self.values[f"ψ({label})"] = sample.value

    def add_table_entry(self, index: int, point: Point, label: str) -> None:
        """For a table of positions: the component's gradient and value there, less those at the iterate."""
        assert self._kept is not None
        own = self._problem.component_sample((self._kept, index), point)
        self._problem.require_own_gradient(own)
        now = self._problem.component_sample((self._kept, index), self._iterate)
        self.vectors[f"∇f({label}) − ∇f(w)"] = own.gradient - now.gradient
        self.values[f"f({label}) − f(w)"] = own.value - now.value

    def forms(self) -> dict[str, Form]:
        """The values, and the inner products of the vectors."""
        forms = dict(self.values)
        for block in self._problem.space.blocks:
            parts = {name: vector.block(block) for name, vector in self.vectors.items()}
            for a, b in combinations_with_replacement(sorted(parts), 2):
                forms[f"⟨{a}, {b}⟩ in block {block}"] = dot(parts[a], parts[b])
        return forms

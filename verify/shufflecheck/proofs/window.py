"""A few epochs of a method, run on unknown vectors against unknown functions."""

from itertools import combinations_with_replacement, pairwise
from typing import Any

from flint import fmpq

from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.methods import Hyper, State
from shufflecheck.methods.formulas import formulas, with_arithmetic
from shufflecheck.proofs.assumptions import FunctionClass
from shufflecheck.proofs.bounds import Bounds
from shufflecheck.proofs.functions import Function, Sample
from shufflecheck.proofs.linear import ORIGINS, Form, Linear, Vector, combination, dot, mean, square
from shufflecheck.proofs.statement import Statement
from shufflecheck_problems.errors import Unsupported


def _noise_unit(bounds: Bounds) -> Any:
    """A power of 2 near the noise at which the bound is 1: with small steps it is far above the gradient."""
    weight = max(map(bounds.weight, ("sigma", "tau", "G", "sigma_star")))
    return fmpq(2) ** (int(1 / weight).bit_length() // 2 if weight else 0)


class Window:
    """The components are numbered in the order in which an epoch visits them. A class does not change
    when they are renumbered, so this one path stands for every permutation. Where the order may change,
    each epoch gets new components, which share only the objective with the earlier ones."""

    def __init__(
        self, statement: Statement, bounds: Bounds, epochs: range, *, first: bool, empty: frozenset[str]
    ) -> None:
        """`epochs` count from 1. The buffers in `empty` are 0 at the start; the others are unknown."""
        if not formulas(statement.claim.method).linear:
            raise Unsupported(f"{statement.claim.method.name!r} is not linear in its state and gradients")
        if not formulas(statement.claim.method).starts_at_zero:
            raise Unsupported(f"a buffer of {statement.claim.method.name!r} does not start at 0")
        self._statement, self._n, self._kept = statement, statement.n, statement.keeps_order
        self._first = first
        self._method = with_arithmetic(statement.claim.method, RIGOROUS)
        self.functions = FunctionClass(statement, bounds.constants)
        self.space = self.functions.space
        self._noise = _noise_unit(bounds)
        self._budgets = [self.functions.constants[name] for name in bounds.lasting]
        for weights in bounds.hypotheses:
            self.space.at_most(self.functions.weighted(weights), Linear())
        self.visits: list[list[Function]] = []
        """The components of each epoch."""

        state = self._method.init(*(Linear({ORIGINS[b]: fmpq(1)}) for b in range(len(self._method.iterates))))
        buffers = {name: b for name, b in self._method.slots.items() if name not in self._method.iterates}
        state = state.replace(**{name: self.space.vector(b) for name, b in buffers.items() if name not in empty})
        self.iterates = [self.functions.start(self._position(state))]
        if first:
            self.functions.first_iterate(self.iterates[0])
        self._components: list[Function] = []
        self._deviations: list[list[Vector]] = []
        """The components' gradients less the objective's: at the current epoch's start, and at w*."""
        self._latest: list[Sample] = []
        self._at_best: list[Form] = []
        if self._kept:
            self._new_components(shuffled=first and statement.claim.order.name == "so")
        self.link_in = self._link(state, [name for name in buffers if name not in empty])
        for epoch in epochs:
            state = self._epoch(state, epoch)
        self._state, self._buffers = state, list(buffers)
        self.empty = frozenset(name for name in buffers if not getattr(state, name))
        """The buffers that are 0 at the end."""

    def link_out(self, empty: frozenset[str]) -> list[Form]:
        """What the next window, which starts with `empty`, knows as its `link_in`."""
        assert empty <= self.empty
        return self._link(self._state, [name for name in self._buffers if name not in empty])

    def _link(self, state: State, buffers: list[str]) -> list[Form]:
        iterate = self.iterates[-1]
        both = range(len(self.space.dimensions))
        vectors: list[list[Vector]] = [[] for _ in both]
        for block, vector in iterate.vectors:
            vectors[block].append(vector)
        for name in buffers:
            vectors[self._method.slots[name]].append(getattr(state, name))
        scalars = [*self._budgets, *iterate.scalars]
        if self._kept:
            for block in both:
                vectors[block] += [v.block(block) for family in self._deviations for v in family[:-1]]
            if self.functions.minimiser:
                scalars += [here.value - best for here, best in zip(self._latest, self._at_best, strict=True)][:-1]
        return scalars + [dot(a, b) for part in vectors for i, a in enumerate(part) for b in part[i:]]

    def _position(self, state: State) -> Vector:
        return self._joined([getattr(state, name) for name in self._method.iterates])

    def _joined(self, parts: list[Vector]) -> Vector:
        if any(part.block(1 - block) for block, part in enumerate(parts)):
            raise Unsupported(f"{self._method.name!r} adds a vector like x to one like y")
        return combination((1, part) for part in parts)

    def _zero_sum(self) -> list[Vector]:
        free = [self.space.vector() * self._noise for _ in range(self._n - 1)]
        return [*free, combination((-1, vector) for vector in free)]

    def _new_components(self, *, shuffled: bool) -> None:
        """Each is shifted by a constant, so that it equals the objective at the current iterate."""
        functions, here, best = self.functions, self.iterates[-1].sample, self.functions.minimiser
        earlier = self.space.basis()
        self._components = [functions.component() for _ in range(self._n)]
        self._deviations = [self._zero_sum() for _ in range(2 if best else 1)]
        functions.spread(here.gradient, self._deviations[0])
        for component, deviation in zip(self._components, self._deviations[0], strict=True):
            component.add(Sample(here.point, here.gradient + deviation, here.value))
            functions.gradient_of_component(here.gradient + deviation)
        self._latest = [component.samples[0] for component in self._components]
        if best:
            self._at_minimiser(self._components, self._deviations[1], shuffled=shuffled or self._n == 1)
        if shuffled:
            self._exchangeable(earlier, 0)
            self._alike()

    def _at_minimiser(self, components: list[Function], gradients: list[Vector], *, shuffled: bool) -> None:
        functions, best = self.functions, self.functions.minimiser
        assert best is not None
        functions.spread(best.gradient, gradients)
        functions.limited(mean([square(gradient) for gradient in gradients]), "sigma_star")
        values = []
        for component, gradient in zip(components, gradients, strict=True):
            functions.gradient_of_component(gradient)
            # A component that is drawn at random has the objective's value in expectation.
            sample = component.add(best._replace(gradient=gradient)) if shuffled else component.at(best.point, gradient)
            values.append(sample.value)
        self.space.vanishes(mean(values) - best.value)
        self._at_best = values

    def _exchangeable(self, known: list[Vector], drawn: int) -> None:
        """The components still to be drawn look alike to vectors that depend only on the first `drawn`."""
        for family in self._deviations:
            for one, other in pairwise(family[drawn:]):
                for vector in known:
                    self.space.vanishes(dot(vector, one - other))

    def _alike(self) -> None:
        """Under a random permutation E<aᵢ, bⱼ> depends only on whether i = j, and each family sums to 0."""
        free, families = range(self._n - 1), self._deviations
        pairs = list(combinations_with_replacement(families, 2))
        for block in range(len(self.space.dimensions)):
            for a, b in pairs:
                for i, j in ((i, j) for i in free for j in free if a is not b or i <= j):
                    share = fmpq(1) if i == j else fmpq(-1, self._n - 1)
                    self.space.vanishes(dot(a[i].block(block), b[j]) - dot(a[0].block(block), b[0]) * share)

    def _drawn_with_replacement(self, component: Function, point: Vector) -> None:
        functions, best = self.functions, self.functions.minimiser
        here = functions.objective.at(point)
        earlier = self.space.basis()
        deviations = [self.space.vector() * self._noise for _ in range(2 if best else 1)]
        functions.spread(here.gradient, deviations[:1])
        component.add(here._replace(gradient=here.gradient + deviations[0]))
        if best:
            self._at_minimiser([component], deviations[1:], shuffled=True)
        for deviation in deviations:
            for vector in earlier:
                self.space.vanishes(dot(vector, deviation))

    def _step(self, state: State, component: Function, hyper: Hyper) -> State:
        def gradient(*parts: Vector) -> Any:
            point = self._joined(list(parts))
            if not component.samples:
                self._drawn_with_replacement(component, point)
            found = component.at(point).gradient
            self.functions.gradient_of_component(found)
            return (found.block(0), found.block(1)) if self._method.game else found

        return self._method.step(state, gradient, hyper)

    def _epoch(self, state: State, epoch: int) -> State:
        statement, functions, n = self._statement, self.functions, self._n
        order = "ig" if n == 1 else statement.claim.order.name
        shuffled = order == "rr" or (order == "so" and epoch == 1 and self._first)
        if order == "iid":
            self._components = [functions.component() for _ in range(n)]
        elif not self._kept:
            self._new_components(shuffled=shuffled)
        self.visits.append(self._components)
        eta = statement.schedule.function(statement.horizon, RIGOROUS)(fmpq(epoch))
        beta, ratio = functions.values["beta"], functions.values["r"]
        for position, component in enumerate(self._components):
            hyper = Hyper(eta / n, fmpq(1, n), beta, ratio, fmpq((epoch - 1) * n + position + 1))
            before = list(self.space.dimensions)
            state = self._step(state, component, hyper)
            if shuffled:
                self._exchangeable(self.space.basis(before), position + 1)
        state = self._method.end_epoch(state, hyper)

        point = self._position(state)
        if order == "iid":
            self.iterates.append(functions.iterate(functions.objective.at(point)))
            return state
        self._latest = samples = [component.at(point) for component in self._components]
        end = Sample(point, mean([s.gradient for s in samples]), mean([s.value for s in samples]))
        self._deviations[0] = [sample.gradient - end.gradient for sample in samples]
        functions.spread(end.gradient, self._deviations[0])
        for sample in samples:
            functions.gradient_of_component(sample.gradient)
        self.iterates.append(functions.iterate(functions.objective.add(end)))
        return state

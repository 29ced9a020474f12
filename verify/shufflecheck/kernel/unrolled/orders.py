"""Which components each step of a window uses.

There are two ways to cover an order. With *renumbering* there is one path, on which the components are numbered as they
are drawn: see `draws`. That needs a claim in which no component is special. With *enumeration* the components keep the
numbers that the problem gives them, and every batch that a step may draw starts a path of its own."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, islice, product

from shufflecheck.kernel.unrolled.draws import Draw
from shufflecheck.kernel.unrolled.expressions import over_components
from shufflecheck.kernel.unrolled.functions import Point
from shufflecheck.kernel.unrolled.problem import Component, Problem
from shufflecheck.language.expr import nodes, words_in
from shufflecheck.language.orders import Law
from shufflecheck.language.program import Program
from shufflecheck_problems.errors import TooLarge, Unsupported

Batch = tuple[Component, ...]
MAX_BATCHES = 1_000
MAX_COMPONENTS = 400


def _looks_ahead(program: Program) -> bool:
    """Whether the batch's gradient is taken inside a series over the components, as in Mean(grad(w − ∇fⱼ(w))).

    Each term's point may then depend on a component that is still to be drawn, although their sum does not."""
    series = [node for expr in program.expressions() for node in nodes(expr) if over_components(node)]
    return any(words_in(one) & {"grad", "batch_x", "batch_y"} for one in series)


class Numbering:
    def __init__(self, problem: Problem, law: Callable[[int], Law], *, enumerated: bool, first: bool) -> None:
        """`first` says whether the window starts the run."""
        statement, claim = problem.statement, problem.statement.claim
        self._problem, self._law, self._enumerated = problem, law, enumerated
        self._n, self._size, self._per_epoch = problem.n, statement.setting.batch, statement.steps_per_epoch
        self._in_file_order = claim.order.laws <= {Law.FILE, Law.REPEAT}
        self._looks_ahead = _looks_ahead(statement.program)
        self._epochs: dict[int, list[Component]] = {}
        """The order of each epoch so far, if it is a permutation and the components are renumbered."""
        self._numbered: list[Component] = []
        self._all: Draw | None = None

        tables = any(slot.table for slot in statement.program.slots)
        repeats = claim.order.cycle == (Law.REPEAT,) and len(claim.order.opening) == 1
        self.kept: Draw | None = None
        """The components, if they keep their numbers throughout the run."""
        if enumerated or repeats or self._n == 1:
            shuffled = first and law(1) is Law.SHUFFLE and not enumerated and not tables
            self.kept = self._new_draw("all", self._n, shuffled=shuffled)
        elif tables:
            raise Unsupported("a table needs each path of the order written out, unless every epoch has the same order")
        if not (enumerated or claim.symmetric or self._in_file_order or self._n == 1):
            raise Unsupported("the claim names particular components, so they cannot be renumbered")

    def _new_draw(self, name: str, count: int, *, shuffled: bool) -> Draw:
        if count > MAX_COMPONENTS:
            raise TooLarge(f"the program is too large: a Gram matrix has more than {MAX_COMPONENTS} rows")
        return self._problem.new_draw(name, count, shuffled=shuffled)

    def begin(self, start: Point) -> None:
        if self.kept is not None and self._n > 1:
            self._problem.open(self.kept, start)

    def starts_round(self, step: int) -> bool:
        """Whether the step draws afresh from all the components."""
        return step % self._per_epoch == 0 or not self._problem.statement.claim.order.permutes

    def batches(self, step: int, drawn: Sequence[Batch]) -> list[Batch]:
        """Those that may come next, all equally likely, after the window's earlier steps have `drawn` theirs."""
        epoch, position = divmod(step, self._per_epoch)
        law, places = self._law(epoch + 1), range(position * self._size, (position + 1) * self._size)
        if self.kept is not None:
            if self._enumerated and self._n > 1 and not self._in_file_order:
                return self._every_batch(law, position, drawn)
            return [tuple((self.kept, index) for index in places)]
        name = f"step {len(drawn) + 1}"
        if law is Law.REPLACEMENT:
            return [tuple((self._new_draw(f"{name}, place {k + 1}", 1, shuffled=True), 0) for k in range(self._size))]
        if law is Law.SUBSETS:
            draw = self._new_draw(name, self._size, shuffled=True)
            return [tuple((draw, index) for index in range(self._size))]
        if position == 0:
            self._epochs[epoch] = self._permutation(law, self._epochs.get(epoch - 1), f"the epoch from {name}")
        return [tuple(self._epochs[epoch][place] for place in places)]

    def _permutation(self, law: Law, before: list[Component] | None, name: str) -> list[Component]:
        if law is Law.REPEAT and before is not None:
            return before
        if law is Law.REVERSE and before is not None:
            return before[::-1]
        draw = self._new_draw(name, self._n, shuffled=law is Law.SHUFFLE)
        return [(draw, index) for index in range(self._n)]

    def _every_batch(self, law: Law, position: int, drawn: Sequence[Batch]) -> list[Batch]:
        assert self.kept is not None
        everyone = [(self.kept, index) for index in range(self._n)]
        epoch_start = len(drawn) - position
        if law is Law.REPLACEMENT:
            return _limited(product(everyone, repeat=self._size))
        if law is Law.SUBSETS:
            return _limited(combinations(everyone, self._size))
        if law is Law.SHUFFLE:
            used = [component for batch in drawn[epoch_start:] for component in batch]
            return _limited(combinations([one for one in everyone if one not in used], self._size))
        if law not in (Law.REPEAT, Law.REVERSE) or epoch_start < self._per_epoch:
            raise Unsupported("the paths of this order cannot be written out in windows of this length")
        earlier = position if law is Law.REPEAT else self._per_epoch - 1 - position
        return [drawn[epoch_start - self._per_epoch + earlier]]

    def reveal(self, step: int, batch: Batch, point: Point) -> None:
        """The batch's gradients were taken at the point."""
        epoch, position = divmod(step, self._per_epoch)
        if self._law(epoch + 1) is Law.SHUFFLE and not self._looks_ahead:
            for draw, index in batch:
                draw.reveal(index, point, (position + 1) * self._size)

    def number(self, component: Component) -> int:
        """What i or pick(...) is. Under renumbering it is only a label, beyond n."""
        if self.kept is not None:
            return component[1] + 1
        if component not in self._numbered:
            self._numbered.append(component)
        return self._n + 1 + self._numbered.index(component)

    def component(self, number: int, step: int) -> Component:
        """The component of this `number`, for an expression about the time after `step` steps."""
        if self._n < number <= self._n + len(self._numbered):
            return self._numbered[number - self._n - 1]
        if not 1 <= number <= self._n:
            raise Unsupported(f"there is no component {number}")
        if self.kept is not None:
            return self.kept, number - 1
        # The number comes from a series over all components, for which any numbering will do.
        if self._epochs:
            return self._epochs.get(step // self._per_epoch, self._epochs[max(self._epochs)])[number - 1]
        self._all = self._all or self._new_draw("all", self._n, shuffled=False)
        return self._all, number - 1


def _limited(batches: Iterable[Batch]) -> list[Batch]:
    found = list(islice(batches, MAX_BATCHES + 1))
    if len(found) > MAX_BATCHES:
        raise TooLarge(f"the program is too large: a step has more than {MAX_BATCHES:,} batches")
    return found

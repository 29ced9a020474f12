"""Roughly what the exact engines cost, in seconds. It depends on sizes alone, so all machines choose alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from shufflecheck.engines import subsets
from shufflecheck.engines.moments import Numbers, in_blocks, over_subsets
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.moments.chains import MAX_ENTRIES, Chain
from shufflecheck.kernel.runs.moments.each_batch import EachBatch
from shufflecheck.kernel.runs.moments.in_order import EachPermutation, InOrder
from shufflecheck.kernel.runs.moments.shared_hessian import SharedHessianOnce
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.arithmetic import FLOATS, Float
from shufflecheck.language.evaluate import Scope, index_range, names_outside_steps
from shufflecheck.language.expr import (
    Call,
    Expr,
    Number,
    Past,
    Series,
    Shape,
    children,
    free_names,
    nodes,
    number,
    with_children,
)
from shufflecheck.language.orders import Law
from shufflecheck.language.words import WORDS, is_static
from shufflecheck_problems.base import Problem

MAX_BYTES = 2**31


def _exp(logarithm: float) -> float:
    return math.exp(min(logarithm, 600))


def arrangements(counts: Sequence[int]) -> float:
    """How many orders of the kinds there are."""
    return _exp(math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts[:300]))


def _batches(counts: Sequence[int], size: int, law: Law) -> float:
    """At most how many multisets of kinds a batch can be."""
    multisets = _exp(math.lgamma(size + len(counts)) - math.lgamma(size + 1) - math.lgamma(len(counts)))
    if law is Law.REPLACEMENT:
        return multisets
    return min(multisets, arrangements([size, sum(counts) - size]))


def path_count(clock: Clock, counts: Sequence[int], *, tables: bool) -> float:
    """About how many paths the kernel lists."""
    if not clock.plan.order.random or (len(counts) == 1 and not tables):
        return 1.0
    size, law = clock.plan.batch, clock.law(1)
    if tables:
        apart = min(clock.n, len(counts) + clock.steps * size // 2)
        counts = [1] * apart if apart == clock.n or not law.permutes else counts
    if not law.permutes:
        return _exp(clock.steps * math.log(_batches(counts, min(size, sum(counts)), law)))
    each_step = math.log(_batches(counts, size, law))
    shuffles = sum(clock.law(epoch) is Law.SHUFFLE for epoch in range(1, min(clock.epochs, 2000) + 1))
    each_epoch = min(math.log(arrangements(counts)), clock.per_epoch * each_step)
    return _exp(min(shuffles * each_epoch, clock.steps * each_step))


def terms_of(expr: Expr, scope: Scope[Float], *, squared: bool) -> float:
    """About how many terms that speak of the run are evaluated. With `squared`, a series that repeats counts as few."""
    if is_static(expr):
        return 0
    if not isinstance(expr, Series):
        return isinstance(expr, Past) + sum(terms_of(child, scope, squared=squared) for child in children(expr))
    indices = index_range(expr, FLOATS)(scope)
    count = max(indices.stop - indices.start, 0)
    inside = scope.with_indices({expr.index: FLOATS.number(indices.start + count // 2)})
    if squared and _repeats(expr):
        count = min(count, 20)
    return count * max(terms_of(expr.body, inside, squared=squared), 1)


def _repeats(series: Series) -> bool:
    def timeless(expr: Expr) -> Expr:
        return number(1) if isinstance(expr, Past) else with_children(expr, timeless)

    shifted = all(series.index in free_names(node.tick) for node in nodes(series.body) if isinstance(node, Past))
    only_so = series.index not in names_outside_steps(timeless(series.body))
    summed = series.word in ("Sum", "Mean") and series.shape is Shape.SCALAR
    return summed and shifted and only_so and _degree(series.body) <= 2


def _degree(expr: Expr) -> float:
    """In the state of a run on quadratics. It is infinite for what is not a polynomial."""
    if isinstance(expr, Past):
        return 1
    degrees = [_degree(child) for child in children(expr)]
    if not isinstance(expr, Call) or not any(degrees):
        if isinstance(expr, Series) and expr.word not in ("Sum", "Mean") and any(degrees):
            return math.inf
        return max(degrees, default=0)
    match expr.word, expr.arguments:
        case "**", (Call(word="norm", arguments=(vector,)), Number(value=2)):
            return 2 * _degree(vector)
        case "**", (_, Number(value=2)):
            return 2 * degrees[0]
        case "*" | "dot", _:
            return sum(degrees)
        case "/", _ if not degrees[1]:
            return degrees[0]
        case "F" | "f" | "F_xy" | "f_xy" | "Phi" | "psi", _:
            return 2 * max(degrees)
        case word, _ if word in ("+", "-", "neg") or (WORDS[word].oracle and word != "norm"):
            return max(degrees)
    return math.inf


def paths_seconds(problem: Problem, clock: Clock, paths: float, terms: float, numbers: Numbers) -> float:
    """Of the kernel's reference run. A term is one use of an oracle."""
    size = clock.plan.batch * problem.d * (1 + problem.d / 12 * (problem.d > 2))
    if numbers == "floats":
        term = 3e-5 + paths * (1e-7 + 2e-8 * size)
    else:
        term = 1e-4 + paths * (6e-6 + 3e-6 * size) * (1 if numbers == "balls" else 20)
    listing = paths * clock.steps * clock.plan.batch * (2e-6 + 3e-8 * clock.n) if paths > 1 else 1e-8 * clock.n
    tables = clock.n if clock.plan.method.tables else 0
    return listing + (clock.steps * (1 + tables) + terms * (1 + len(problem.counts) / 20) + 3) * term


@dataclass(frozen=True)
class _Epoch:
    build: float
    push: float
    compose: float = 0.0
    """Into one map, which then has the costs below."""
    square: float = 0.0
    jump: float = 0.0
    once: float = 0.0


class MomentCosts:
    def __init__(self, steps: AffineSteps, kind: type[Chain], numbers: Numbers) -> None:
        self._steps, self._kind, self._numbers = steps, kind, numbers
        self._clock, self._size = steps.clock, steps.size

    def _product(self, side: float, stack: float = 1) -> float:
        if self._numbers == "balls":
            return 1e-5 + stack * (8e-7 * side**2 + 1.5e-8 * side**3)
        each = stack * (1e-7 + 3e-9 * side**2 + 5e-11 * side**3)
        return 3e-6 + each if self._numbers == "floats" else 4e-5 + 8 * each

    def _trace(self, stack: float) -> float:
        steps, n = self._steps, self._clock.n
        calls = stack * n if steps.names_components else 1
        if self._numbers == "floats":
            return calls * 1.5e-4 + stack * self._size**2 * 3e-8
        return calls * 3e-4 + stack * (self._size**2 * 4e-6 + steps.problem.d**2 * self._size * 2e-8)

    def _affine_epoch(self) -> _Epoch:
        clock, size, counts, product = self._clock, self._size, self._steps.counts, self._product
        length, depth = clock.per_epoch, 1.5 * clock.per_epoch.bit_length()
        if self._kind is InOrder:
            spans = max(map(len, clock.plan.order.spans(clock.n)))
            runs = min(length, (spans + len(counts) - 1) * min(clock.plan.batch, 2))
            powers = min(runs, length - runs) * depth * product(size)
            build = self._trace(runs + 1) + product(size, runs) + powers + depth * product(size)
            return _Epoch(build, 4 * product(size), 0, product(size), 2 * product(size))
        if self._kind is EachPermutation:
            cases = arrangements(counts)
            build = self._trace(cases * length) + product(size, cases * length) + cases * clock.n * 3e-6
            push = 2 * product(size, cases) if cases * size**2 <= MAX_ENTRIES else math.inf
            return _Epoch(build, 2 * push, 0, push / 2, push)
        wide = size + self._steps.problem.d
        build = self._trace(2) + (3 * depth + 10) * product(wide)
        if self._kind is not SharedHessianOnce:
            return _Epoch(build, 4 * product(wide), 0, 3 * product(size), 2 * product(size))
        if self._steps.stationary:
            return _Epoch(build, 2 * product(2 * size), 0, product(2 * size), 2 * product(2 * size))
        return _Epoch(build + product(wide, 3 * length) + length * product(wide), 2 * product(wide, length))

    def _random_epoch(self) -> _Epoch:
        clock, size, counts, product = self._clock, self._size, self._steps.counts, self._product
        law, length, side = clock.law(1), clock.per_epoch, size * (size + 1) // 2
        batches = _batches(counts, clock.plan.batch, law)
        square, jump = product(side), product(side) / (1 + side / 50) + product(size)
        if over_subsets(self._steps, self._kind, self._numbers):
            if not subsets.worth_compiling(counts):
                build = self._trace(clock.n) + subsets.transitions(counts) * (2e-5 + side * size**2 * 1e-8)
                return _Epoch(build, jump, 0, square, jump)
            build = subsets.transitions([1] * clock.n) * (side + 8) * size**2 * 8e-10
            fits = math.comb(clock.n, clock.n // 2) * size**2 * 128 <= MAX_BYTES
            return _Epoch(build if fits else math.inf, jump, 0, square, jump)
        draws, edges = 1, batches
        if law is Law.SHUFFLE:
            draws, edges = length, subsets.transitions(counts) * batches / len(counts) / clock.plan.batch
        listing = edges * (1e-5 * clock.plan.batch**2 + 3e-7 * len(counts))
        build = self._trace(batches + 1) + draws * batches * 2e-5 + edges * 2e-6
        push = 4 * draws * batches * product(1) + 3 * product(size, edges)
        compose = push + 3 * product(size, edges * side)
        if size**4 > 2 * MAX_ENTRIES or edges / draws * side * size**2 * 16 > MAX_BYTES:
            compose = math.inf
        if law is Law.SHUFFLE:
            return _Epoch(build, push, compose, square, jump, listing)
        if length > size and compose < math.inf:
            return _Epoch(build + compose + 1.5 * length.bit_length() * square, jump, square, square, jump, listing)
        return _Epoch(build, length * push, length * compose, square, jump, listing)

    @property
    def squares(self) -> bool:
        """Whether whole periods are taken by squaring."""
        if self._kind is not EachBatch or over_subsets(self._steps, self._kind, self._numbers):
            return self._steps.stationary
        return self._steps.stationary and self._clock.epochs > self._size and self._size**4 <= 2 * MAX_ENTRIES

    def seconds(self, terms: float, *, inside: bool = False, each: float | None = None) -> float:
        """For so many terms, each at a cost of `each` beside its push. With `inside`, they are inside epochs."""
        steps, clock = self._steps, self._clock
        epoch = self._random_epoch() if self._kind is EachBatch else self._affine_epoch()
        if each is None:
            each = 6 * self._product(self._size) + (8e-5 if self._numbers == "floats" else 2e-4 + 1e-6 * self._size**2)
        total = epoch.once + self._trace(1) + terms * each
        if steps.field.valid is not None:
            total += (1 if steps.stationary else clock.epochs) * (self._trace(len(steps.counts)) + 1e-3)
        if inside and clock.plan.clock == "steps":
            terms = min(terms, clock.steps)
            total += terms * epoch.push / clock.per_epoch + min(terms, clock.per_epoch) * self._trace(1)
        elif inside:
            builds = min(terms, clock.per_epoch) if steps.stationary else terms
            total += builds * min(epoch.build, self._trace(2) + 30 * self._product(self._size)) + terms * epoch.push / 2
        cycle = len(clock.plan.order.cycle) or 1
        if self.squares:
            depth = clock.epochs.bit_length()
            jumps = 2 * depth + min(terms, clock.epochs) * math.log2(4 + clock.epochs / max(terms, 1)) / 3
            return total + cycle * epoch.build + epoch.compose + depth * epoch.square + jumps * epoch.jump
        if steps.stationary:
            return total + epoch.build + clock.epochs * epoch.push
        if in_blocks(steps, self._kind, self._numbers):
            return (
                total
                + epoch.build
                + clock.epochs * (epoch.build / (30 if self._numbers == "floats" else 4) + epoch.push)
            )
        if not steps.steady:
            return total + clock.steps * (self._trace(len(steps.counts)) + 8 * self._product(self._size))
        return total + clock.epochs * (epoch.build + epoch.push)

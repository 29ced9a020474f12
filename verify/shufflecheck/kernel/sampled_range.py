"""An interval that holds an expression's value on every path of a run. Confidence bounds need one.

Let p be the start. A vector is enclosed as a·p + u, with the scalar a in an interval and ‖u‖ ≤ r. The facts are:

- squares, norms, gaps to the least value and Φ(x) − F(x, y) are not negative;
- ‖∇f_i‖ ≤ G, where that is certified;
- with L, ‖∇f_i(v)‖ ≤ ‖∇f_i(p)‖ + L·r and F(v) − F* ≤ Δ + g₀·r + L·r²/2 for ‖v − p‖ ≤ r;
- for the method w ← w − h·∇f_i(w), with any batches, let g bound every ‖∇f_i(p)‖ and let H be the sum of all h.
  A step is Lipschitz with a constant q, so r grows to at most q·r + h·g. In general q = 1 + hL, which gives
  r ≤ gH·exp(LH). For μ-strongly convex components and h ≤ 1/L, q = 1 − hμ, which gives r ≤ gH and r ≤ g/μ.
  With G, r ≤ GH.

Whatever these do not cover gets the whole line. The ends are rationals or infinite, so nothing is rounded."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np
from flint import arb, fmpq

from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.language.arithmetic import PRECISION, RIGOROUS, Exact
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import PAST, Scope, evaluator, index_range, names_outside_steps
from shufflecheck.language.expr import Call, Expr, Past, Series, Shape, free_names, nodes, number, with_children
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.setting import Setting
from shufflecheck.language.words import is_static
from shufflecheck.library.methods import get_method
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array, dot, from_fmpq, lift, upper_end

End: TypeAlias = Fraction | float
"""A float is only ever −inf or inf."""

MAX_TERMS = 10**5
MAX_EXACT_WORK = 10**4
"""Kinds of component times coordinates, for an oracle to be asked exactly."""
_HUGE = Fraction(10**300)
_ZERO = Fraction(0)


def _times(x: End, y: End) -> End:
    if x == 0 or y == 0:
        return _ZERO
    if math.inf in (abs(x), abs(y)):
        # In x * y a tiny rational would become the float 0, and the product nan.
        return math.inf if min(x, y) > 0 or max(x, y) < 0 else -math.inf
    return x * y


@dataclass(frozen=True)
class Range:
    low: End = -math.inf
    high: End = math.inf

    def __add__(self, other: "Range") -> "Range":
        return _between(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Range":
        return Range(-self.high, -self.low)

    def __mul__(self, other: "Range") -> "Range":
        corners = [_times(x, y) for x in (self.low, self.high) for y in (other.low, other.high)]
        return _between(min(corners), max(corners))

    @property
    def size(self) -> End:
        return max(-self.low, self.high)

    def reciprocal(self) -> "Range":
        if self.low <= 0 <= self.high:
            return Range()
        return _between(*(_ZERO if abs(end) == math.inf else 1 / end for end in (self.high, self.low)))


def _between(low: End, high: End) -> Range:
    """Widened so that every finite end is within the range of floats."""
    return Range(-math.inf if low < -_HUGE else min(low, _HUGE), math.inf if high > _HUGE else max(high, -_HUGE))


def _point(value: int | Fraction) -> Range:
    return _between(Fraction(value), Fraction(value))


def _up_to(high: End) -> Range:
    return _between(_ZERO, high)


def _enclosing(value: Exact) -> Range:
    if isinstance(value, fmpq) and value.height_bits() <= 10 * PRECISION:
        return _point(from_fmpq(value))
    ball = arb(np.asarray(value).item())
    if abs(ball) < 1e-301:
        return Range(_ZERO if ball >= 0 else -1 / _HUGE, _ZERO if ball <= 0 else 1 / _HUGE)
    if not abs(ball) < 1e300:
        return Range(_ZERO if ball.is_finite() and ball >= 0 else -math.inf, math.inf)
    return Range(-upper_end(-ball), upper_end(ball))


def _ball(end: End) -> arb:
    return arb(RIGOROUS.number(end)) if end < math.inf else arb("nan")


@dataclass(frozen=True)
class _Vector:
    multiple: Range
    radius: Range
    """Only its upper end counts."""

    def __add__(self, other: "_Vector") -> "_Vector":
        return _Vector(self.multiple + other.multiple, self.radius + other.radius)

    def scaled(self, factor: Range) -> "_Vector":
        return _Vector(self.multiple * factor, self.radius * _up_to(factor.size))


_ANY_SIZE = _up_to(math.inf)


def _at_any_time(expr: Expr) -> Expr:
    """The facts about an iterate do not depend on its time, so a series need not go through its terms for them."""
    if isinstance(expr, Past):
        return Past(expr.slot, expr.shape, number(1))
    return with_children(expr, _at_any_time)


class _Ranges:
    def __init__(self, problem: Problem, setting: Setting) -> None:
        self._problem, self._setting = problem, setting
        self._constants = problem.best_constants()
        self._small = problem.rigorous and len(problem.counts) * problem.d <= MAX_EXACT_WORK
        self.scope = setting.scope(RIGOROUS)
        if self._small:
            blocks = dict(zip(setting.claim.method.iterates, problem.blocks, strict=True))
            oracles = {PAST: lambda slot, *_: self._start[blocks[slot]], **problem_oracles(problem, RIGOROUS)}
            self.scope = self.scope.with_oracles(oracles)

    def _constant(self, name: str) -> Range:
        return _up_to(Fraction(self._constants[name])) if name in self._constants else _ANY_SIZE

    def _length(self, vector: Array) -> Range:
        square = arb(np.asarray(dot(vector, vector)).item())
        return _up_to(_enclosing(square.abs_upper().sqrt()).high)

    @cached_property
    def _start(self) -> Array:
        return lift(self._problem.start, True)

    @cached_property
    def _start_length(self) -> Range:
        return self._length(self._start) if self._problem.d <= MAX_EXACT_WORK else _ANY_SIZE

    @cached_property
    def _gradients_at_start(self) -> Range:
        if not self._small:
            return self._constant("G")
        gradients = self._problem.gradient(self._problem.kind_starts, self._start)
        return _up_to(max(self._length(gradient).high for gradient in gradients))

    @cached_property
    def _radius(self) -> Range:
        """How far from the start an iterate can be."""
        setting, method, sgd = self._setting, self._setting.claim.method, get_method("sgd")
        assert isinstance(sgd, WrittenMethod)
        if not isinstance(method, WrittenMethod) or method.program != sgd.program:
            return _ANY_SIZE
        ticks = range(1, 2 if setting.schedule.constant else setting.ticks + 1)
        if len(ticks) > MAX_TERMS:
            return _ANY_SIZE
        etas = [_enclosing(self.scope.oracle("eta")(fmpq(tick))) for tick in ticks]
        step = _up_to(max(eta.size for eta in etas)) * _point(Fraction(setting.batch, setting.n))
        per_tick = 1 if setting.claim.clock == "steps" else setting.plan.steps_per_epoch(setting.n)
        total = step * _point(setting.ticks * per_tick)
        L, g = self._constant("L"), self._gradients_at_start
        radii = [self._constant("G") * total, g * total * _enclosing(_ball((L * total).high).exp())]
        convexity = self._problem.convexity()
        if "mu" in convexity and (step * L).high <= 1 and min(eta.low for eta in etas) >= 0:
            radii.append(g * total)
            if 0 < convexity["mu"] < math.inf:
                radii.append(g * _point(1 / Fraction(convexity["mu"])))
        return _up_to(min(radius.size for radius in radii))

    def _is_known(self, expr: Expr) -> bool:
        """Whether it is the same on every path, and can be computed."""
        iterates = self._setting.claim.method.iterates
        for node in nodes(expr):
            if isinstance(node, Past) and (node.slot not in iterates or node.tick != number(0) or node.inner):
                return False
            if isinstance(node, Call) and node.word in ("pick", "Expect"):
                return False
        return self._small or is_static(expr)

    def scalar(self, expr: Expr, scope: Scope[Exact]) -> Range:
        check_time()
        if self._is_known(expr):
            with suppress(Unsupported):
                return _enclosing(evaluator(expr, RIGOROUS)(scope))
        if isinstance(expr, Series):
            return self._series(expr, scope)
        if not isinstance(expr, Call):
            return Range()
        return self._gap(expr, scope) or self._function(expr, scope)

    def _gap(self, call: Call, scope: Scope[Exact]) -> Range | None:
        match call.word, call.arguments:
            case "-", (Call(word="F", arguments=(v,)), Call(word="F_star")) if not self._problem.regularised:
                r = self._distance(self._vector(v, scope))
                rise = self._constant("g0") * r + self._constant("L_F") * r * r * _point(Fraction(1, 2))
                return self._constant("Delta") + _up_to(min(rise.high, (self._constant("G") * r).high))
            case "-", (Call(word="+", arguments=(Call(word="F") as value, psi)), Call(word="F_star")):
                return _ANY_SIZE if psi == Call("psi", value.arguments) else None
            case "-", (Call(word="Phi"), Call(word="Phi_star")):
                return _ANY_SIZE
            case "-", (Call(word="Phi", arguments=(x,)), Call(word="F_xy", arguments=(same, _))) if same == x:
                return _ANY_SIZE
        return None

    def _function(self, call: Call, scope: Scope[Exact]) -> Range:
        if call.word == "norm":
            return self._norm(self._vector(call.arguments[0], scope))
        if call.word == "dot":
            left, right = (self._norm(self._vector(argument, scope)) for argument in call.arguments)
            return Range(-(left * right).high, (left * right).high)
        if any(argument.shape is not Shape.SCALAR for argument in call.arguments):
            return Range()
        parts = [self.scalar(argument, scope) for argument in call.arguments]
        match call.word, parts:
            case "+", [x, y]:
                return x + y
            case "-", [x, y]:
                return x + -y
            case "neg", [x]:
                return -x
            case "*", [x, y]:
                return x * y
            case "/", [x, y]:
                return x * y.reciprocal()
            case "Max", [x, y]:
                return Range(max(x.low, y.low), max(x.high, y.high))
            case "Min", [x, y]:
                return Range(min(x.low, y.low), min(x.high, y.high))
            case "Abs", [x]:
                return _up_to(x.size)
            case "sqrt", [x] if x.low >= 0:
                return _up_to(_enclosing(_ball(x.high).sqrt()).high)
            case "**", [x, y] if y.low == y.high > 0 and (x.low >= 0 or y.low % 2 == 0):
                return _up_to(_enclosing(RIGOROUS.function("**")(_ball(x.size), RIGOROUS.number(y.low))).high)
        return Range()

    def _terms(self, series: Series, scope: Scope[Exact]) -> tuple[list[Scope[Exact]], int]:
        """A scope for each term that may differ from the others, and the number of terms."""
        indices, body = index_range(series, RIGOROUS)(scope), _at_any_time(series.body)
        count = len(indices)
        if series.index not in (names_outside_steps(body) if scope.constant_steps else free_names(body)):
            indices = indices[:1]
        if len(indices) * scope.repeats > MAX_TERMS:
            raise Unsupported(f"the range of a series is worked out for at most {MAX_TERMS:,} terms")
        return [scope.with_indices({series.index: fmpq(at)}, len(indices)) for at in indices], count

    def _series(self, series: Series, scope: Scope[Exact]) -> Range:
        scopes, count = self._terms(series, scope)
        terms = [self.scalar(series.body, each) for each in scopes]
        if not terms or series.word == "Product":
            return _point(0) if series.word == "Sum" else Range()
        if series.word in ("Min", "Max"):
            return Range(min(term.low for term in terms), max(term.high for term in terms))
        return sum(terms[1:], terms[0]) * _point(Fraction(count if series.word == "Sum" else 1, len(terms)))

    def _norm(self, vector: _Vector) -> Range:
        return _up_to(vector.multiple.size) * self._start_length + _up_to(vector.radius.high)

    def _distance(self, vector: _Vector) -> Range:
        return self._norm(replace(vector, multiple=vector.multiple + _point(-1)))

    def _vector(self, expr: Expr, scope: Scope[Exact]) -> _Vector:
        unknown = _Vector(_point(0), _ANY_SIZE)
        if self._problem.game:
            return unknown
        match expr:
            case Past(slot="w"):
                return _Vector(_point(1), _point(0) if expr.tick == number(0) and not expr.inner else self._radius)
            case Call(word="w_star") if self._small and self._problem.optimum_known:
                return _Vector(_point(1), self._length(self._problem.solution(True) - self._start))
            case Call(word="+" | "-", arguments=(left, right)) if left.shape is right.shape:
                sign = _point(1 if expr.word == "+" else -1)
                return self._vector(left, scope) + self._vector(right, scope).scaled(sign)
            case Call(word="*", arguments=(factor, vector)) if factor.shape is Shape.SCALAR:
                return self._vector(vector, scope).scaled(self.scalar(factor, scope))
            case Call(word="*" | "/", arguments=(vector, factor)) if factor.shape is Shape.SCALAR:
                value = self.scalar(factor, scope)
                return self._vector(vector, scope).scaled(value if expr.word == "*" else value.reciprocal())
            case Call(word="grad_F" | "grad_f"):
                at_start = self._gradients_at_start
                smooth = at_start + self._constant("L") * self._distance(self._vector(expr.arguments[-1], scope))
                return _Vector(_point(0), _up_to(min(smooth.high, self._constant("G").high)))
            case Series(word="Sum" | "Mean"):
                scopes, count = self._terms(expr, scope)
                total = sum((self._vector(expr.body, each) for each in scopes), _Vector(_point(0), _point(0)))
                return total.scaled(_point(Fraction(count if expr.word == "Sum" else 1, max(len(scopes), 1))))
        return unknown


def proven_range(expr: Expr, problem: Problem, setting: Setting) -> Range:
    """Of a scalar, at this setting, on every path of every order."""
    with working_precision(PRECISION):
        try:
            ranges = _Ranges(problem, setting)
            return ranges.scalar(expr, ranges.scope)
        except Unsupported:
            return Range()

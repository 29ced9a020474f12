"""Requirements with `==`, each solved for one symbol. Every command uses these same solutions.

An equation defines the last of its symbols, in the order of `Claim.parameters`, for which it can be solved: so the
step before β, β before μ, and μ before L. Solving only undoes + − × ÷, roots and powers of what cannot be negative.
So wherever the solution's `divisors` are not 0 and both sides have a value, the equation and its solution agree."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from shufflecheck.language.expr import Call, Expr, Name, Number, apply, nodes, number, with_children
from shufflecheck.language.formula import Formula, Requirement, tick_shift


@dataclass(frozen=True)
class Definition:
    """The parameter `name` has this value."""

    name: str
    value: Formula
    requirement: Requirement
    divisors: tuple[Expr, ...]


@dataclass(frozen=True)
class StepRule:
    """eta(index) has this value, where the index is t + k for every t of the requirement, or has no t."""

    index: Formula
    value: Formula
    requirement: Requirement
    divisors: tuple[Expr, ...]


@dataclass(frozen=True)
class Solutions:
    definitions: tuple[Definition, ...]
    """Each uses only those before it."""
    step_rules: tuple[StepRule, ...]

    @property
    def defined(self) -> frozenset[str]:
        return frozenset(definition.name for definition in self.definitions)


def _has(expr: Expr, unknown: Expr) -> bool:
    return any(node == unknown for node in nodes(expr))


def _linear(expr: Expr, unknown: Expr) -> tuple[Expr, Expr] | None:
    """(a, c), if the expression is a·unknown + c."""
    if expr == unknown:
        return number(1), number(0)
    if not _has(expr, unknown):
        return number(0), expr
    if not isinstance(expr, Call):
        return None
    parts = [_linear(argument, unknown) for argument in expr.arguments]
    match expr.word, parts:
        case "neg", [(a, c)]:
            return apply("neg", a), apply("neg", c)
        case "+" | "-" as sign, [(a, c), (b, d)]:
            return apply(sign, a, b), apply(sign, c, d)
        case "*" | "/" as sign, [(a, c), _] if not _has(expr.arguments[1], unknown):
            return apply(sign, a, expr.arguments[1]), apply(sign, c, expr.arguments[1])
        case "*", [_, (a, c)] if not _has(expr.arguments[0], unknown):
            return apply("*", expr.arguments[0], a), apply("*", expr.arguments[0], c)
    return None


def _never_negative(expr: Expr) -> bool:
    match expr:
        case Number() | Name() | Call(word="eta" | "sqrt"):
            return True
        case Call(word="*" | "/" | "+"):
            return all(map(_never_negative, expr.arguments))
    return False


def _undone(side: Expr, other: Expr, unknown: Expr) -> tuple[Expr, Expr, tuple[Expr, ...]] | None:
    """side == other with the outermost operation of `side` undone: the two new sides, and what was divided by."""
    match side:
        case Call(word="neg", arguments=(inner,)):
            return inner, apply("neg", other), ()
        case Call(word="sqrt", arguments=(inner,)) if _never_negative(other):
            return inner, apply("**", other, number(2)), ()
        case Call(word="**", arguments=(base, Number(value=power))) if power > 0 and _never_negative(base):
            return base, apply("**", other, Number(1 / power)), ()
        case Call(word=word, arguments=(left, right)) if _has(left, unknown) != _has(right, unknown):
            inner, known = (left, right) if _has(left, unknown) else (right, left)
            if word == "+":
                return inner, apply("-", other, known), ()
            if word == "*":
                return inner, apply("/", other, known), (known,)
            if word in ("-", "/") and inner is left:
                return inner, apply("+" if word == "-" else "*", other, known), ()
            if word in ("-", "/"):
                return inner, apply(word, known, other), (other,) if word == "/" else ()
    return None


def isolate(left: Expr, right: Expr, unknown: Expr) -> tuple[Expr, tuple[Expr, ...]] | None:
    """The value of the unknown that makes both sides equal, and what was divided by. None if that cannot be found."""
    side, other = (left, right) if _has(left, unknown) else (right, left)
    divisors: tuple[Expr, ...] = ()
    while side != unknown or _has(other, unknown):
        step = None if _has(other, unknown) else _undone(side, other, unknown)
        if step is None:
            parts = _linear(apply("-", side, other), unknown)
            return parts and (apply("/", apply("neg", parts[1]), parts[0]), (*divisors, parts[0]))
        side, other, more = step
        divisors += more
    return other, divisors


def _steps_in(requirement: Requirement) -> list[Call]:
    return [node for node in requirement.nodes if isinstance(node, Call) and node.word == "eta"]


def _with_steps_named(expr: Expr, named: Callable[[Expr], bool]) -> Expr:
    """The parameter eta in place of each step whose index is `named`."""
    if isinstance(expr, Call) and expr.word == "eta" and named(expr.arguments[0]):
        return Name("eta")
    return with_children(expr, lambda child: _with_steps_named(child, named))


def _step_rule(requirement: Requirement) -> StepRule | None:
    """Solved for the latest step in it."""

    def lateness(step: Call) -> tuple[int, float]:
        [index] = step.arguments
        if (shift := tick_shift(index)) is not None:
            return 2, shift
        return (0, float(index.value)) if isinstance(index, Number) else (1, 0)

    latest = max(_steps_in(requirement), key=lateness)
    index = Formula(latest.arguments[0])
    solved = isolate(requirement.small.expr, requirement.large.expr, latest)
    regular = tick_shift(index.expr) is not None if requirement.every_tick else index.names <= {"T", "n", "b"}
    if solved is None or not regular:
        return None
    return StepRule(index, Formula(solved[0]), requirement, solved[1])


def is_constant_rule(requirement: Requirement) -> bool:
    """Whether it says that eta(t) is one number for every t."""
    rule = _step_rule(requirement) if requirement.relation == "==" and _steps_in(requirement) else None
    return rule is not None and rule.index.expr == Name("t") and not rule.value.names & {"t", "eta"}


def solve(requirements: Iterable[Requirement], unknowns: Sequence[str], steps: str) -> Solutions:
    """`unknowns` are the parameters that have no value yet, and `steps` is the kind of the run's `Schedule`.

    An equation that defines nothing is left to be tested like any other requirement."""
    definitions: dict[str, Definition] = {}
    rules: list[StepRule] = []

    def sources(names: Iterable[str]) -> set[str]:
        """The names, and all that their definitions use."""
        found = set(names)
        for name in found & definitions.keys():
            found |= sources(definitions[name].value.names)
        return found

    def is_eta(index: Expr) -> bool:
        return steps == "constant" or (steps not in ("given", "spelled") and index in (number(0), number(1)))

    equations = [requirement for requirement in requirements if requirement.relation == "=="]
    for equation in sorted(equations, key=lambda equation: len(equation.names & set(unknowns))):
        if steps == "spelled" and _steps_in(equation):
            rules += filter(None, [_step_rule(equation)])
            continue
        left, right = (_with_steps_named(side.expr, is_eta) for side in (equation.small, equation.large))
        both = Formula(apply("-", left, right))
        if "eta" in both.words or (equation.every_tick and "t" in both.names):
            continue
        for name in reversed(unknowns):
            solved = isolate(left, right, Name(name)) if name in both.names - set(definitions) else None
            if solved is not None and name not in sources(Formula(solved[0]).names):
                definitions[name] = Definition(name, Formula(solved[0]), equation, solved[1])
                break
    ordered = sorted(definitions.values(), key=lambda definition: len(sources([definition.name])))
    return Solutions(tuple(ordered), tuple(rules))

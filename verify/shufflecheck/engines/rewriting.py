"""A method's lines, rewritten so that a step does no more work than it must. In exact arithmetic nothing changes.

1. A table of points that is read only as grad_f(j, p[j]) keeps those gradients instead.
2. Where each gradient is a multiple of its row of the data, a table of gradients keeps only the multiples.
3. A sum of vectors over a table is kept as a running sum. It is formed afresh every few epochs.
4. What cannot change in an epoch is computed when the epoch begins.

Names that begin with # cannot be typed, so they never clash with a method's own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    OF_THE_STEP,
    Call,
    Expr,
    Local,
    Name,
    Series,
    Shape,
    Term,
    apply,
    children,
    free_names,
    nodes,
    number,
    substitute,
    with_children,
)
from shufflecheck.language.program import Assignment, Line, Program
from shufflecheck.language.vocabulary import Slot
from shufflecheck.language.words import WORDS

COMPONENT = Name(OF_THE_STEP["i"])
SLOPE, ROW = "#slope", "#row"
"""grad_f(j, v) is ROW(j, SLOPE(j, v)), which is SLOPE(j, v) times row j."""
_OF_THE_BATCH = frozenset({"grad", "batch_x", "batch_y"})
_OF_THE_STEP = frozenset(OF_THE_STEP.values())


@dataclass(frozen=True)
class Lines:
    """A program whose assignments happen one after another."""

    game: bool
    slots: tuple[Slot, ...]
    start: tuple[Assignment, ...]
    step: tuple[Assignment, ...]
    end_epoch: tuple[Assignment, ...]
    begin_epoch: tuple[Assignment, ...] = ()
    refresh: tuple[Assignment, ...] = ()
    """They run before the first epoch, and then before every few."""

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        return (*self.start, *self.refresh, *self.begin_epoch, *self.step, *self.end_epoch)

    @property
    def tables(self) -> list[str]:
        return [slot.name for slot in self.slots if slot.table]

    def with_each(self, change: Callable[[Assignment], Assignment]) -> "Lines":
        parts = (tuple(map(change, part)) for part in (self.start, self.step, self.end_epoch))
        return Lines(self.game, self.slots, *parts)


def locals_in(expr: Expr) -> frozenset[str]:
    return frozenset(node.name for node in nodes(expr) if isinstance(node, Local))


def is_costly(expr: Expr) -> bool:
    """Whether this node itself is a series, or asks the problem."""
    if isinstance(expr, Call):
        return bool(expr.arguments) and expr.word != "eta" and (expr.word not in WORDS or WORDS[expr.word].oracle)
    return isinstance(expr, Series)


def _replaced(expr: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """From the top down. `change` gives None for a node that it leaves."""
    return change(expr) or with_children(expr, lambda child: _replaced(child, change))


def _everywhere(lines: Lines, change: Callable[[Expr], Expr | None]) -> Lines:
    def changed(assignment: Assignment) -> Assignment:
        entry = assignment.target.entry and _replaced(assignment.target.entry, change)
        return Assignment(replace(assignment.target, entry=entry), _replaced(assignment.value, change))

    return lines.with_each(changed)


def _reads(lines: Lines, name: str) -> bool:
    parts = [part for a in lines.assignments for part in (a.value, a.target.entry) if part is not None]
    return any(name in locals_in(part) for part in parts)


def _has_hazard(line: Line) -> bool:
    """Whether its assignments, made in turn and in place, would read what they have already changed."""
    changed: set[str] = set()
    for assignment in line:
        read = [node for part in (assignment.value, *children(assignment.target)) for node in nodes(part)]
        for node in read:
            if not isinstance(node, Local):
                continue
            own_table = assignment.fills_table and node.name == assignment.target.name
            if node.name in changed or (own_table and node != assignment.target):
                return True
        changed.add(assignment.target.name)
    return False


def _in_turn(program: Program) -> Lines:
    slots, numbers = list(program.slots), count()

    def assignments(line: Line) -> Iterator[Assignment]:
        if not _has_hazard(line):
            yield from line
            return
        copies = []
        for assignment in line:
            target = assignment.target
            held = Local(f"#held {next(numbers)}", target.shape)
            if assignment.fills_table:
                held = replace(held, entry=target.entry)
                slots.append(Slot(held.name, held.shape, table=True))
            elif target.entry is not None and locals_in(target.entry):
                entry = Local(f"#entry {next(numbers)}", Shape.SCALAR)
                yield Assignment(entry, target.entry)
                target = replace(target, entry=entry)
            yield Assignment(held, assignment.value)
            copies.append(Assignment(target, held))
        yield from copies

    parts = [program.start, program.step, program.end_epoch]
    start, step, end_epoch = (tuple(a for line in part for a in assignments(line)) for part in parts)
    return Lines(program.game, tuple(slots), start, step, end_epoch)


def _with_one_component(lines: Lines) -> Lines:
    """grad(v) as grad_f(i, v), so that the two are seen to be the same."""

    def change(expr: Expr) -> Expr | None:
        if isinstance(expr, Call) and expr.word == "grad":
            return Call("grad_f", (COMPONENT, _replaced(expr.arguments[0], change)), expr.shape)
        return None

    return _everywhere(lines, change)


def _keeping_gradients(lines: Lines, table: str) -> Lines:
    def as_entry_of(name: str) -> Callable[[Expr], Expr | None]:
        def change(expr: Expr) -> Expr | None:
            match expr:
                case Call(word="grad_f", arguments=(j, Local() as point)) if point.name == table and point.entry == j:
                    return replace(point, name=name)
            return None

        return change

    def written(assignment: Assignment) -> Assignment:
        target = assignment.target
        if target.name != table or target.entry is None:
            return assignment
        return Assignment(target, Call("grad_f", (target.entry, assignment.value), target.shape))

    if not _reads(lines, table) or _reads(_everywhere(lines, as_entry_of("#elsewhere")), table):
        return lines
    return _everywhere(lines, as_entry_of(table)).with_each(written)


def _keeping_slopes(lines: Lines, table: str) -> Lines:
    def split(expr: Expr) -> Expr | None:
        if isinstance(expr, Call) and expr.word == "grad_f":
            j, point = (_replaced(argument, split) for argument in expr.arguments)
            return Call(ROW, (j, Call(SLOPE, (j, point))), expr.shape)
        if isinstance(expr, Local) and expr.name == table and expr.entry and expr.shape is Shape.PRIMAL:
            j = _replaced(expr.entry, split)
            return Call(ROW, (j, Local(table, Shape.SCALAR, j)), expr.shape)
        return None

    def part(assignments: tuple[Assignment, ...]) -> Iterator[Assignment | None]:
        """None for an entry that may be given anything but a multiple of its own row."""
        slopes: dict[str, Local] = {}
        for assignment in assignments:
            target, value = assignment.target, assignment.value
            if isinstance(value, Local) and value.name in slopes:
                value = Call(ROW, (COMPONENT, slopes[value.name]), value.shape)
            slopes.pop(target.name, None)
            own_row = (
                isinstance(value, Call) and value.word == ROW and value.arguments[0] == (target.entry or COMPONENT)
            )
            if target.name == table and own_row:
                yield Assignment(replace(target, shape=Shape.SCALAR), children(value)[1])
            elif target.name == table:
                yield Assignment(replace(target, shape=Shape.SCALAR), value) if value == number(0) else None
            elif own_row and target.entry is None:
                slopes[target.name] = Local(f"#slope of {target.name}", Shape.SCALAR)
                yield Assignment(slopes[target.name], children(value)[1])
                yield Assignment(target, Call(ROW, (COMPONENT, slopes[target.name]), value.shape))
            else:
                yield assignment

    if Slot(table, Shape.PRIMAL, table=True) not in lines.slots:
        return lines
    by_rows = _everywhere(lines, split)
    parts = [list(part(assignments)) for assignments in (by_rows.start, by_rows.step, by_rows.end_epoch)]
    if any(None in assignments for assignments in parts):
        return lines
    slots = tuple(replace(slot, shape=Shape.SCALAR) if slot.name == table else slot for slot in lines.slots)
    return Lines(lines.game, slots, *(tuple(filter(None, assignments)) for assignments in parts))


def _taken_out(lines: Lines, wanted: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The largest wanted parts of the step that speak neither of the present step nor of a series around them."""

    def inside(expr: Expr, bound: frozenset[str]) -> Iterator[Expr]:
        of_the_batch = any(isinstance(node, Call) and node.word in _OF_THE_BATCH for node in nodes(expr))
        if not of_the_batch and not free_names(expr) & bound and wanted(expr):
            yield expr
        elif not isinstance(expr, Term):
            for child in children(expr):
                yield from inside(child, bound | {expr.index} if isinstance(expr, Series) else bound)

    found = (part for a in lines.step for part in inside(a.value, _OF_THE_STEP | {EVERY_COMPONENT}))
    return iter(dict.fromkeys(found))


def _in_the_step(lines: Lines, old: Expr, new: Expr) -> tuple[Assignment, ...]:
    def change(expr: Expr) -> Expr | None:
        if isinstance(expr, Series) and expr != old and expr.index in free_names(old):
            return expr
        return new if expr == old else None

    return tuple(replace(a, value=_replaced(a.value, change)) for a in lines.step)


def _with_running_sums(lines: Lines) -> Lines:
    filled = {a.target.name for a in lines.step if a.fills_table}
    changing = {a.target.name for a in lines.step} - filled

    def over_tables(expr: Expr) -> bool:
        if not isinstance(expr, Series) or expr.word not in ("Sum", "Mean"):
            return False
        # A sum of scalars is often divided by, or put under a root, where the rounding of a running sum would show.
        if expr.shape is Shape.SCALAR or (expr.first, expr.last) != (number(1), Name("n")):
            return False
        inner = [node for node in nodes(expr.body) if isinstance(node, Local | Series)]
        own_entries = all(isinstance(node, Local) and node.entry == Name(expr.index) for node in inner)
        return own_entries and bool(locals_in(expr) & changing) and not locals_in(expr) & filled

    for place, series in enumerate(_taken_out(lines, over_tables)):
        assert isinstance(series, Series)
        total, step = Local(f"#sum {place}", series.shape), []
        for assignment in _in_the_step(lines, series, total):
            if assignment.target.name in locals_in(series):
                step += _with_update(assignment, series, total)
            else:
                step.append(assignment)
        lines = replace(lines, slots=(*lines.slots, Slot(total.name, total.shape)), step=tuple(step))
        if locals_in(series) & {a.target.name for a in lines.end_epoch}:
            lines = replace(lines, begin_epoch=(*lines.begin_epoch, Assignment(total, series)))
        else:
            lines = replace(lines, refresh=(*lines.refresh, Assignment(total, series)))
    return lines


def _with_update(assignment: Assignment, series: Series, total: Local) -> list[Assignment]:
    """An assignment to an entry, after the change that it makes to a running sum."""
    target, value, before = assignment.target, assignment.value, []
    assert target.entry is not None
    if locals_in(target.entry):
        before.append(Assignment(Local(f"#entry for {total.name}", Shape.SCALAR), target.entry))
        target = replace(target, entry=before[-1].target)
    if any(name.startswith("#sum") for name in locals_in(value)):
        before.append(Assignment(Local(f"#value for {total.name}", target.shape), value))
        value = before[-1].target
    assert target.entry is not None
    old = substitute(series.body, {series.index: target.entry})
    new = _replaced(old, lambda expr: value if expr == target else None)
    change = apply("-", new, old)
    if series.word == "Mean":
        change = apply("*", change, apply("/", number(1), Name("n")))
    return [*before, Assignment(total, apply("+", total, change)), Assignment(target, value)]


def _with_hoisting(lines: Lines) -> Lines:
    changing = {a.target.name for a in lines.step}

    def fixed_in_an_epoch(expr: Expr) -> bool:
        return is_costly(expr) and not locals_in(expr) & changing

    for place, expr in enumerate(_taken_out(lines, fixed_in_an_epoch)):
        kept = Local(f"#kept {place}", expr.shape)
        lines = replace(
            lines,
            slots=(*lines.slots, Slot(kept.name, kept.shape)),
            step=_in_the_step(lines, expr, kept),
            begin_epoch=(*lines.begin_epoch, Assignment(kept, expr)),
        )
    return lines


def rewritten(program: Program, watched: frozenset[str], *, batched: bool, by_rows: bool) -> Lines:
    """The `watched` slots keep their meaning. With `by_rows`, each gradient is a multiple of its row of the data."""
    lines = _in_turn(program)
    if not batched:
        lines = _with_one_component(lines)
    for table in lines.tables:
        if table not in watched:
            lines = _keeping_gradients(lines, table)
            if by_rows:
                lines = _keeping_slopes(lines, table)
    return _with_hoisting(_with_running_sums(lines))

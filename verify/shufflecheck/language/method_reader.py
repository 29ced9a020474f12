"""From the table `[method]` to a `Program`."""

import ast
import re
from dataclasses import dataclass, replace

from shufflecheck.language.expr import EVERY_COMPONENT, OF_THE_STEP, Expr, Local, Name, Shape, apply, number, summands
from shufflecheck.language.program import Assignment, Line, Program
from shufflecheck.language.reader import Reader
from shufflecheck.language.shapes import is_zero
from shufflecheck.language.syntax import Known, Mistake, Source, parse
from shufflecheck.language.text import MethodText
from shufflecheck.language.vocabulary import Part, Slot, Vocabulary, iterates
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import rational

_GIVEN = ("lr", "share", "k")


def _assigned(text: MethodText) -> set[str]:
    """The names on the left of its lines."""
    names = set()
    for line in (*text.step, *text.end_epoch):
        left, *right = re.split(r"[-+*/]?=|←|\\leftarrow|\\gets", line.replace("$", ""), maxsplit=1)
        if not right:
            raise Mistake(f"a line is an assignment, as in w = w - lr*grad(w), and this is not: {line[:60]}", line)
        targets = parse(f"${left}$" if "\\" in left else left).typed
        names |= set(re.findall(r"\w+", re.sub(r"\w+\[.*?\]", "", targets)))
    return names


def is_game(text: MethodText) -> bool:
    assigned = _assigned(text)
    if "w" not in assigned and not {"x", "y"} <= assigned:
        raise InputError("it must assign the iterate, which is called w, or x and y in a game")
    return "w" not in assigned or ("w" in text.start and {"x", "y"} <= assigned)


def _pairs(source: Source) -> list[tuple[ast.expr, ast.expr]]:
    """The targets of a line, each with its value."""
    match source.tree:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return list(zip(targets, values, strict=True))
        case ast.Assign([ast.Tuple([first, second])], ast.Call(ast.Name(id="grad"), arguments, []) as call):
            blocks = (
                ast.copy_location(ast.Call(ast.Name(word), arguments, []), call) for word in ("batch_x", "batch_y")
            )
            return list(zip((first, second), blocks, strict=True))
        case ast.Assign([ast.Name() | ast.Subscript() as target], value):
            return [(target, value)]
        case ast.AugAssign(target, sign, value):
            return [(target, ast.copy_location(ast.BinOp(target, sign, value), source.tree))]
    raise source.mistake(source.tree, "a line is an assignment, as in w = w - lr*grad(w)")


@dataclass
class _MethodReading:
    text: MethodText
    vocabulary: Vocabulary
    slots: dict[str, Slot]
    strict: bool
    """While it is off, a buffer that is given a vector becomes one."""

    def lines(self, texts: tuple[str, ...], part: Part) -> tuple[Line, ...]:
        own = dict(self.slots)
        return tuple(self._line(self._parse(text, own), part, own) for text in texts)

    def start(self) -> tuple[Line, ...]:
        own = {slot.name: slot for slot in iterates(self.vocabulary.game)}
        lines = []
        for key, value in self.text.start.items():
            source = replace(parse(f"{parse(key).typed} = {self._parse(value, own).typed}"), written=value)
            lines.append(self._line(source, Part.START, own))
        return tuple(lines)

    def _parse(self, text: str, own: dict[str, Slot]) -> Source:
        known, tables = self.vocabulary.known, {name for name, slot in self.slots.items() if slot.table}
        values = known.values | {*own, *self.slots, *OF_THE_STEP, *_assigned(self.text)}
        return parse(text, Known(values - tables, known.functions - {*own, *self.slots} | tables), assignment=True)

    def _line(self, source: Source, part: Part, own: dict[str, Slot]) -> Line:
        reader = Reader(self.vocabulary, part, dict(own), self.strict)
        line = tuple(self._assignment(source, reader, target, value) for target, value in _pairs(source))
        if len({assignment.target.name for assignment in line}) < len(line):
            raise source.mistake(source.tree, "this line assigns one name twice")
        for assignment in line:
            name = assignment.target.name
            own[name] = self.slots.get(name, Slot(name, assignment.value.shape))
        return line

    def _assignment(self, source: Source, reader: Reader, target: ast.expr, node: ast.expr) -> Assignment:
        name, entry = self._target(source, reader, target)
        every = {"j": entry} if entry is not None and entry == Name(EVERY_COMPONENT) else {}
        value = reader.read(source, node, None, every)
        if name not in self.slots:
            return Assignment(Local(name, value.shape), value)
        slot = self.slots[name]
        if not self.strict and slot.shape is Shape.SCALAR:
            slot = self.slots[name] = replace(slot, shape=value.shape)
        if self.strict:
            self._check(source, node, slot, value)
        if value.shape is Shape.SCALAR and slot.shape is not Shape.SCALAR:
            value = self._in_every_coordinate(value, slot.shape)
        return Assignment(Local(name, slot.shape, entry), value)

    def _target(self, source: Source, reader: Reader, target: ast.expr) -> tuple[str, Expr | None]:
        tables = {name for name, slot in self.slots.items() if slot.table}
        match target:
            case ast.Name(id=name) if name in _GIVEN or name in self.vocabulary.lets:
                raise source.mistake(target, f"{name} already has a meaning: choose another name")
            case ast.Name(id=name) if name not in tables:
                return name, None
            case ast.Subscript(ast.Name(id=name), ast.Name(id="j")) if name in tables:
                return name, Name(EVERY_COMPONENT)
            case ast.Subscript(ast.Name(id=name), index) if name in tables:
                return name, reader.read(source, index, Shape.SCALAR)
        raise source.mistake(target, 'assign to a name, or to an entry p[i] of a table that start gives as "p[j]"')

    def _check(self, source: Source, node: ast.expr, slot: Slot, value: Expr) -> None:
        typed_iterate = slot in iterates(self.vocabulary.game) and self.vocabulary.symbols is not None
        if typed_iterate and any(term.shape is Shape.SCALAR and not is_zero(term) for term in summands(value)):
            raise source.mistake(node, f"{slot.name} is a vector, and a term of this is a scalar")
        if value.shape not in (Shape.SCALAR, slot.shape):
            raise source.mistake(node, f"{slot.name} is {slot.shape.value}, and this is {value.shape.value}")

    def _in_every_coordinate(self, value: Expr, shape: Shape) -> Expr:
        like = next(slot for slot in iterates(self.vocabulary.game) if slot.shape is shape)
        zero = apply("*", number(0), Local(like.name, shape))
        return zero if is_zero(value) else apply("+", zero, value)


def _slots(text: MethodText, game: bool) -> dict[str, Slot]:
    """With every buffer a scalar, until a line shows otherwise."""
    slots = {slot.name: slot for slot in iterates(game)}
    for key in text.start:
        match = re.fullmatch(r"([A-Za-z_]\w*)(\[j\])?", parse(key).typed.replace(" ", ""))
        if match is None or match[1] in slots:
            raise Mistake(f'{key} cannot be given a start: name a buffer, or a table as in "p[j]"', key)
        slots[match[1]] = Slot(match[1], Shape.SCALAR, table=match[2] is not None)
    return slots


def read_program(text: MethodText, vocabulary: Vocabulary) -> Program:
    slots = _slots(text, vocabulary.game)
    vocabulary = replace(vocabulary, slots=iterates(vocabulary.game))

    def read(strict: bool) -> Program:
        reading = _MethodReading(text, vocabulary, slots, strict)
        start = reading.start()
        step, end_epoch = reading.lines(text.step, Part.STEP), reading.lines(text.end_epoch, Part.END_EPOCH)
        fixes = tuple((name, rational(value, name)) for name, value in text.fixes.items())
        return Program(vocabulary.game, tuple(slots.values()), start, step, end_epoch, fixes)

    # A start of 0 does not say whether a buffer is a scalar or a vector; what is assigned to it does.
    before = None
    while before != slots:
        before = dict(slots)
        read(strict=False)
    return read(strict=True)

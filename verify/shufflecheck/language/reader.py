"""From the syntax tree of an expression to a typed `Expr`, through a whitelist.

Every piece of the text becomes part of the result, or is refused with its place. A name means, in this order:
an argument or index that encloses it, a method's own value, a let, a parameter, and a word of the language."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import islice

from shufflecheck.language import shapes
from shufflecheck.language.assumptions import named_assumptions
from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    EVERY_POINT,
    OF_THE_STEP,
    POSITION,
    Call,
    Expr,
    Local,
    Name,
    Number,
    Past,
    Sequence,
    Series,
    Shape,
    Term,
    apply,
    children,
    free_names,
    nodes,
    number,
    unused_name,
)
from shufflecheck.language.lets import Abbreviation, SequenceText
from shufflecheck.language.schedules import PROFILES, first_profile
from shufflecheck.language.syntax import MAX_DEPTH, Mistake, Source, parse
from shufflecheck.language.vocabulary import Part, Slot, Vocabulary, refusal
from shufflecheck.language.words import FUNCTIONS, ORACLES, SERIES, Argument, Word, is_static
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_problems.rational import rational

MAX_NODES = 5_000

_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS: dict[type, str] = {ast.LtE: "<=", ast.Lt: "<", ast.GtE: ">=", ast.Gt: ">", ast.Eq: "=="}
_FUNCTIONS = {word.name: word for word in FUNCTIONS}
_OTHER_SPELLINGS = {"ln": "log", "abs": "Abs", "max": "Max", "min": "Min", "ceil": "ceiling", "sum": "Sum"}
_ARGUMENT_SHAPES = {Argument.PRIMAL: Shape.PRIMAL, Argument.DUAL: Shape.DUAL}

Comparison = tuple[Expr, str, Expr]


@dataclass
class _Progress:
    """What all the readers of one expression share."""

    nodes: int = 0
    sequences: dict[str, Sequence | None] = field(default_factory=dict)
    """Those that the outermost term refers to; None while one is being read."""
    shapes: dict[str, Shape] = field(default_factory=dict)


@dataclass(frozen=True)
class Reader:
    vocabulary: Vocabulary
    part: Part
    own: Mapping[str, Slot] = field(default_factory=dict)
    """Inside a method: its slots, and the temporaries that have a value so far."""
    strict: bool = True
    """Off while the shapes of a method's buffers are still being found."""
    expand: bool = True
    """Off for display: a let without arguments then stays a name."""

    def expression(self, text: str, shape: Shape | None = Shape.SCALAR) -> Expr:
        source = parse(text, self.vocabulary.known)
        if not isinstance(source.tree, ast.Expr):
            raise source.mistake(source.tree, "this is not arithmetic")
        return self.read(source, source.tree.value, shape)

    def comparisons(self, text: str) -> list[Comparison]:
        """The links of a chain such as 0 < eta <= 1/L."""
        source = parse(text, self.vocabulary.known)
        match source.tree:
            case ast.Expr(value=ast.Compare(first, signs, others)) if all(type(s) in _COMPARISONS for s in signs):
                sides = [self.read(source, side, Shape.SCALAR) for side in (first, *others)]
                return [(sides[i], _COMPARISONS[type(sign)], sides[i + 1]) for i, sign in enumerate(signs)]
        raise source.mistake(source.tree, "this is not a comparison with <=, <, >=, > or ==")

    def read(self, source: Source, node: ast.expr, shape: Shape | None, names: Mapping[str, Expr] = {}) -> Expr:
        """A part of a source, which must have `shape` unless that is None."""
        expr = _Reading(self, source, _Progress(), names).read(node, shape)
        level, depth = [expr], 0
        while level := [child for parent in level for child in children(parent)]:
            depth += 1
        if depth > MAX_DEPTH:
            raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}")
        return expr


@dataclass(frozen=True)
class _Reading:
    reader: Reader
    source: Source
    progress: _Progress
    near: Mapping[str, Expr]
    """The indices and arguments of this source."""
    outer: Mapping[str, Expr] = field(default_factory=dict)
    """Those around the place where this let is used."""
    inside: tuple[str, ...] = ()
    """The lets that are being expanded."""
    depth: int = 0

    @property
    def vocabulary(self) -> Vocabulary:
        return self.reader.vocabulary

    @property
    def part(self) -> Part:
        return self.reader.part

    def read(self, node: ast.expr, shape: Shape | None = None) -> Expr:
        self._count(1)
        if self.depth > MAX_DEPTH:
            raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}")
        try:
            expr = replace(self, depth=self.depth + 1)._build(node)
            if shape not in (None, Shape.SCALAR) and shapes.is_zero(expr):
                return self._zero(shape)
            if shape is not None and self.reader.strict:
                shapes.require_shape(expr, shape, self.source.piece(node))
        except (Mistake, TooLarge):
            raise
        except InputError as error:
            raise self.source.mistake(node, str(error)) from None
        return expr

    def _count(self, more: int) -> None:
        self.progress.nodes += more
        if self.progress.nodes > MAX_NODES:
            raise TooLarge(f"an expression is limited to {MAX_NODES:,} nodes, with every let put in")

    def _build(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                # The digits as typed: a float would round them.
                return Number(rational(self.source.piece(node).replace("_", "")))
            case ast.Name(id=name):
                return self._name(name)
            case ast.UnaryOp(ast.USub(), operand):
                return self._apply("neg", self.read(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return self._apply(_OPERATORS[type(sign)], self.read(left), self.read(right))
            case ast.Call(ast.Name(id=name), arguments, []):
                return self._call(name, arguments)
            case ast.Subscript(ast.Name(id=name), index):
                return self._entry(name, index)
            case ast.Subscript(ast.Call(ast.Name(id=name), arguments, []), index) if self._slot(name):
                return self._past(name, arguments, index)
            case ast.Call():
                raise InputError("this is not arithmetic (a product needs its *)")
        raise InputError("this is not arithmetic")

    def _apply(self, word: str, *arguments: Expr) -> Expr:
        if self.reader.strict:
            shapes.check_operands(word, arguments, broadcast=self.part.in_method)
        return shapes.checked(word, *arguments)

    def _zero(self, shape: Shape) -> Expr:
        [iterate] = [slot for slot in self.vocabulary.slots[: 1 + self.vocabulary.game] if slot.shape is shape]
        like = Local(iterate.name, shape) if self.part.in_method else Past(iterate.name, shape, number(0))
        return apply("*", number(0), like)

    def _is_symbol(self, name: str) -> bool:
        return name in (self.vocabulary.symbols or ())

    def _slot(self, name: str) -> Slot | None:
        """A slot of the method, seen from outside it."""
        if self.part.in_method or name in self.vocabulary.lets or name in self.near:
            return None
        return next((slot for slot in self.vocabulary.slots if slot.name == name), None)

    def _name(self, name: str) -> Expr:
        vocabulary = self.vocabulary
        if name in self.near:
            return self._again(self.near[name])
        if name in self.reader.own:
            if self.reader.own[name].table:
                raise InputError(f"{name} is a table: write {name}[i] for the present component's entry")
            return Local(name, self.reader.own[name].shape)
        if name in vocabulary.lets:
            return self._let(name, [])
        if name == "eta" or (name == "lr" and not self._is_symbol(name)):
            return self._present_step(name)
        if self._is_symbol(name):
            return Name(name)
        if name in self.outer:
            return self._again(self.outer[name])
        return self._word(name)

    def _again(self, expr: Expr) -> Expr:
        self._count(sum(1 for _ in islice(nodes(expr), MAX_NODES)))
        return expr

    def _word(self, name: str) -> Expr:
        """A name that the language itself defines."""
        vocabulary, part = self.vocabulary, self.part
        if part.in_method and name in OF_THE_STEP:
            if (name == "i" and part is not Part.STEP) or (name in ("k", "t") and part is Part.START):
                raise InputError(f"{name} has no value in {part.value}")
            return Name(OF_THE_STEP[name])
        if name in ("t", "d"):
            return Name(name)
        if name == "b" and vocabulary.batch is not None:
            return vocabulary.batch
        if name in ("pi", "E"):
            return apply("pi") if name == "pi" else apply("exp", number(1))
        if name == "gamma" and vocabulary.schedule in PROFILES and vocabulary.symbols is not None:
            return self._gamma()
        if part is Part.ASSUME and name == "j":
            return Name(EVERY_COMPONENT)
        if part is Part.ASSUME and name in ("xyuv" if vocabulary.game else "wv") and len(name) == 1:
            dual = vocabulary.game and name in "yv"
            return Name(EVERY_POINT[name], Shape.DUAL if dual else Shape.PRIMAL)
        if any(word.spelling == name for word in ORACLES):
            return self._oracle(name, [])
        if vocabulary.symbols is None:
            return Name(name)
        raise self._unknown(name)

    def _unknown(self, name: str) -> InputError:
        vocabulary = self.vocabulary
        if reason := refusal(name):
            return InputError(reason)
        if self._slot(name):
            return InputError(f"{name} needs its time: write {name}(T), {name}(t) or {name}(0)")
        if name == "b":
            return InputError('b needs the key batch, as in batch = "b"')
        for assumption in named_assumptions(vocabulary.game).values():
            if name in assumption.constants:
                return InputError(f"{name} needs {assumption.name!r} in assume, or a place in parameters")
        known = [*sorted(vocabulary.symbols or ()), "eta", "lr", *vocabulary.lets, *self.reader.own, *self.near]
        known += [word.name for word in ORACLES if not word.arguments and word.game == vocabulary.game]
        advice = "a value that lasts goes in the method's start" if self.part.in_method else "your own go in parameters"
        return InputError(f"{unknown('symbol', name, known)} ({advice})")

    def _per_update(self, epoch_step: Expr) -> Expr:
        """lr = η·b/n."""
        batch = self.vocabulary.batch
        return apply("/", epoch_step if batch is None else apply("*", epoch_step, batch), Name("n"))

    def _present_step(self, name: str) -> Expr:
        if self.part.in_method:
            lr = Name(OF_THE_STEP["lr"])
            return lr if name == "lr" else apply("/", lr, Name(OF_THE_STEP["share"]))
        if self.vocabulary.schedule != "constant":
            raise InputError(f"with the schedule {self.vocabulary.schedule!r}, write {name}(t) or {name}(1) for {name}")
        return Name("eta") if name == "eta" else self._per_update(Name("eta"))

    def _gamma(self) -> Expr:
        """The factor γ of a named schedule."""
        vocabulary = self.vocabulary
        if vocabulary.schedule == "constant" and vocabulary.version > 1:
            step = "eta/n" if vocabulary.batch is None else "lr"
            raise InputError(
                "gamma has no meaning with a constant schedule until you define it. "
                "Add one of these lines under [let]:\n"
                f'    gamma = "{step}"  # the step of one update, as in most papers\n'
                '    gamma = "eta*T**(1/3)"  # the factor in eta = gamma/T**(1/3), as in the SMG paper'
            )
        if not self.reader.expand:
            return Name("gamma")
        first = Name("eta") if vocabulary.schedule == "constant" else Call("eta", (number(1),))
        return apply(
            "/", self._per_update(first) if vocabulary.clock == "steps" else first, first_profile(vocabulary.schedule)
        )

    def _step(self, name: str, node: ast.expr) -> Expr:
        """eta(...) or lr(...). A forgotten * must not turn a factor into an index."""
        index = self.read(node, Shape.SCALAR)
        indices = {value.name for value in (*self.near.values(), *self.outer.values()) if isinstance(value, Name)}
        indices -= self.vocabulary.symbols or set()
        counters = {"t", POSITION, OF_THE_STEP["k"], OF_THE_STEP["t"], *indices}
        if self.vocabulary.schedule == "constant":
            plain = _is_plain_index(index, counters, indices | ({"t"} if self.part is Part.REQUIRE else set()))
        else:
            sizes = {"T", "n", "b"} if self.vocabulary.clock == "steps" else {"T"}
            plain = free_names(index) <= counters | sizes and _is_whole(index)
        if not plain:
            piece = self.source.piece(node)
            raise InputError(f"{name}(...) takes a tick, such as t or 1; a product needs its *, as in {name}*({piece})")
        self.vocabulary.step_indices.add(index)
        step = Name("eta") if self.vocabulary.schedule == "constant" else Call("eta", (index,))
        return step if name == "eta" else self._per_update(step)

    def _call(self, name: str, arguments: list[ast.expr]) -> Expr:
        if name in self.vocabulary.lets:
            return self._let(name, arguments)
        if self._slot(name):
            return self._past(name, arguments, None)
        if name in self.near or (self._is_symbol(name) and name != "eta"):
            raise InputError(f"{name} is not a function (a product needs its *)")
        name = _OTHER_SPELLINGS.get(name, name)
        match name, arguments:
            case "eta" | "lr", [index]:
                return self._step(name, index)
            case _, [body, ast.Tuple() as limits] if name in SERIES:
                return self._series(name, body, limits)
            case "Sum" | "Product" | "Mean", _:
                raise InputError(f"write {name}(term, (t, first, last))")
        if any(word.typed == name for word in ORACLES):
            return self._oracle(name, arguments)
        if name in _FUNCTIONS or name in ("cbrt", "Rational", "S"):
            return self._function(name, [self.read(argument) for argument in arguments])
        known = [*_FUNCTIONS, *SERIES, *(word.typed for word in ORACLES), *self.vocabulary.lets]
        raise InputError(refusal(name) or f"{unknown('function', name, known)} (a product needs its *)")

    def _function(self, name: str, arguments: list[Expr]) -> Expr:
        match name, arguments:
            case "S", [value]:
                return value
            case "Rational", [top, bottom]:
                return self._apply("/", top, bottom)
            case "cbrt", [value]:
                return self._apply("**", value, Number(Fraction(1, 3)))
            case "log", [value, base]:
                return self._apply("/", self._apply("log", value), self._apply("log", base))
            case "Max" | "Min", [first, second, _, *_]:
                return self._function(name, [self._apply(name, first, second), *arguments[2:]])
        if name not in _FUNCTIONS or len(arguments) != len(_FUNCTIONS[name].arguments):
            raise InputError(f"{name} does not take {len(arguments)} arguments")
        return self._apply(name, *arguments)

    def _oracle(self, typed: str, arguments: list[ast.expr]) -> Expr:
        game = self.vocabulary.game
        own = [word for word in ORACLES if word.typed == typed and word.game in (None, game)]
        if typed == "grad" and game:
            raise InputError("in a game, write gx, gy = grad(x, y)")
        if not own:
            raise InputError(f"{typed} has no meaning {'in' if game else 'outside'} a game")
        word = next((word for word in own if len(word.arguments) == len(arguments)), None)
        if word is None:
            raise InputError(f"write {' or '.join(word.spelling for word in own)}")
        if not self.part.admits(word.place):
            raise InputError(f"{typed} cannot stand in {self.part.value}, but only {word.place.value}")
        if word.needs and self.vocabulary.symbols is not None and not self.vocabulary.assumed & set(word.needs):
            raise InputError(f"{typed} needs {word.needs[0]!r} in assume")
        values = self._arguments(word, arguments)
        return Call(word.name, values, word.result or values[0].shape)

    def _arguments(self, word: Word, nodes: list[ast.expr]) -> tuple[Expr, ...]:
        values = []
        for wanted, node in zip(word.arguments, nodes, strict=True):
            if wanted in (Argument.VECTOR, Argument.ANY):
                values.append(self.read(node))
            else:
                values.append(self.read(node, _ARGUMENT_SHAPES.get(wanted, Shape.SCALAR)))
            if wanted is Argument.VECTOR and values[-1].shape is Shape.SCALAR and self.reader.strict:
                hint = "; Abs(...) is a scalar's size" if word.name == "norm" else ""
                raise self.source.mistake(node, f"{word.typed} takes a vector, and this is a scalar{hint}")
        if Argument.VECTOR in word.arguments and self.reader.strict:
            shapes.check_operands(word.name, tuple(values), broadcast=False)
        return tuple(values)

    def _time(self, node: ast.expr) -> Expr:
        index = self.read(node, Shape.SCALAR)
        if not is_static(index):
            raise self.source.mistake(node, "an index may depend on parameters, but not on the run")
        return index

    def _past(self, name: str, arguments: list[ast.expr], entry: ast.expr | None) -> Expr:
        slot = self._slot(name)
        assert slot is not None
        if self.part is Part.REQUIRE:
            raise InputError("a requirement speaks of parameters; a condition on the run goes in assume")
        if len(arguments) not in (1, 2) or slot.table != (entry is not None):
            raise InputError(f"write {name}(t)[j]" if slot.table else f"write {name}(t) or {name}(t, i)")
        tick, *inner = map(self._time, arguments)
        position = None if entry is None else self.read(entry, Shape.SCALAR)
        return Past(name, slot.shape, tick, inner[0] if inner else None, position)

    def _entry(self, name: str, index: ast.expr) -> Expr:
        if name in self.reader.own and self.reader.own[name].table:
            return Local(name, self.reader.own[name].shape, self.read(index, Shape.SCALAR))
        if isinstance(self.vocabulary.lets.get(name), SequenceText):
            return self._let(name, [index])
        raise InputError((name == "L" and refusal("L_i")) or f"this is not arithmetic: {name} is not a list or a table")

    def _series(self, word: str, body: ast.expr, limits: ast.Tuple) -> Expr:
        match limits.elts:
            case [ast.Name(id=typed), first, last]:
                ends = self._time(first), self._time(last)
            case _:
                raise InputError(f"write {word}(term, (t, first, last))")
        shapes.check_length(word, *ends)
        around = [value for name, value in {**self.outer, **self.near}.items() if name != typed]
        taken = frozenset({"eta", "d", "b", *(self.vocabulary.symbols or ())}).union(*map(free_names, around))
        index = unused_name(typed, taken)
        inner = replace(self, near={**self.near, typed: Name(index)})
        return Series(word, inner.read(body, None if word in ("Sum", "Mean") else Shape.SCALAR), index, *ends)

    def _let(self, name: str, arguments: list[ast.expr]) -> Expr:
        let = self.vocabulary.lets[name]
        self.vocabulary.used.add(name)
        wanted = let.arguments if isinstance(let, Abbreviation) else ("t",)
        if len(arguments) != len(wanted):
            raise InputError(
                f"write {name}({', '.join(wanted)})" if wanted else f"a product needs its *, as in {name}*(...)"
            )
        if isinstance(let, SequenceText):
            return self._term(name, let, self._time(arguments[0]))
        if not self.reader.expand and not wanted:
            return Name(name)
        if name in self.inside:
            hint = f'; a recurrence needs a first term, such as "{name}(0)"' if len(wanted) == 1 else ""
            raise InputError(f"{name} is defined in terms of itself{hint}")
        values = {formal: self.read(actual) for formal, actual in zip(wanted, arguments, strict=True)}
        outer = {**self.outer, **self.near}
        return replace(self, source=let.body, near=values, outer=outer, inside=(*self.inside, name))._whole()

    def _whole(self, shape: Shape | None = None) -> Expr:
        if not isinstance(self.source.tree, ast.Expr):
            raise self.source.mistake(self.source.tree, "this is not arithmetic")
        return self.read(self.source.tree.value, shape)

    def _term(self, name: str, text: SequenceText, index: Expr) -> Expr:
        group = self.progress.sequences
        outermost = not group
        if name not in group:
            group[name] = None
            group[name] = self._sequence(name, text)
        term = Term(name, self.progress.shapes.get(name, Shape.SCALAR), index)
        if not outermost:
            return term
        term = replace(term, sequences=tuple(sequence for sequence in group.values() if sequence))
        group.clear()
        if self.part is not Part.CLAIM and self.part is not Part.ASSUME and not is_static(term):
            raise InputError(f"{name} speaks of the run, so it cannot stand in {self.part.value}")
        return term

    def _sequence(self, name: str, text: SequenceText) -> Sequence:
        """It means the same wherever it is used, so it is read apart from what surrounds this use."""
        reader = Reader(self.vocabulary, Part.CLAIM, strict=self.reader.strict)
        progress = _Progress(0, self.progress.sequences, self.progress.shapes)

        def read(source: Source, names: Mapping[str, Expr], shape: Shape | None) -> Expr:
            expr = _Reading(reader, source, progress, names, depth=self.depth)._whole(shape)
            if "t" in free_names(expr):
                raise source.mistake(source.tree, f"t has no value in this term of {name}")
            return expr

        cases = []
        for index, value in text.cases:
            progress.nodes = 0
            cases.append((read(index, {}, Shape.SCALAR), read(value, {}, progress.shapes.get(name))))
            progress.shapes[name] = cases[-1][1].shape
        if text.rule is None:
            return Sequence(name, tuple(cases), None)
        position = apply("-", Name(POSITION), number(text.shift)) if text.shift else Name(POSITION)
        return Sequence(name, tuple(cases), read(text.rule, {text.variable: position}, progress.shapes.get(name)))


def _is_whole(index: Expr) -> bool:
    """Whether it is a whole number whenever its names are."""
    match index:
        case Number():
            return index.value.denominator == 1
        case Name() | Call(word="floor" | "ceiling"):
            return True
        case Call(word="+" | "-" | "*" | "neg"):
            return all(map(_is_whole, index.arguments))
    return False


def _is_plain_index(index: Expr, bare: set[str], shifted: set[str]) -> bool:
    """Whether eta(index) cannot be meant as a product: a whole number, one of `bare`, or one of `shifted` ± 1."""
    match index:
        case Number():
            return index.value.denominator == 1
        case Name():
            return index.name in bare
        case Call(word="+" | "-", arguments=(Name(name=name), Number(value=1))):
            return name in shifted
    return False

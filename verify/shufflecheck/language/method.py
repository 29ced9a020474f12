"""What a method is: an update of a small state. It is written in Python, or as lines of the language."""

from collections.abc import Callable, Iterable
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, TypeAlias

from shufflecheck.language.arithmetic import FLOATS, Arithmetic
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import Shape
from shufflecheck.language.method_reader import is_game, read_program
from shufflecheck.language.program import Interpreter, Program, Tick
from shufflecheck.language.text import MethodText
from shufflecheck.language.vocabulary import Vocabulary
from shufflecheck_problems.errors import Unsupported

Value: TypeAlias = Any
"""What a user's code computes with: an array, a tensor or a traced value. No verdict rests on such code directly."""
Gradient: TypeAlias = Callable[..., Value]
"""The present batch's gradient: `grad(w)`, or `grad(x, y) -> (gx, gy)` in a game."""


class State(SimpleNamespace):
    """The iterate (`w`, or `x` and `y`) and the method's buffers."""

    def replace(self, **changes: Value) -> Self:
        return type(self)(**{**vars(self), **changes})


class Hyper(NamedTuple):
    """The scalars of one step that every engine gives."""

    lr: Value
    """η_t·b/n, for a batch of b."""
    share: Value
    """b/n, the batch's part of the epoch."""
    beta: Value
    r: Value
    """In a game, y's step over x's."""
    k: Value
    """The step's number in the whole run, from 1."""


class Method:
    """Subclass this and write `step`, in + - * / and **. It must not change its arguments, or itself."""

    name: str = ""
    game: bool = False
    buffers: tuple[str, ...] = ()
    """Further state, shaped like w (or x), and zero at the start."""
    dual_buffers: tuple[str, ...] = ()
    """The same, shaped like y."""
    scalars: tuple[str, ...] = ()
    """The same, for single numbers."""
    tables: tuple[str, ...] = ()
    """The same, with one entry like w for each component."""

    def step(self, s: State, grad: Gradient, p: Value) -> State:
        raise NotImplementedError(f"{type(self).__name__} must define step(self, s, grad, p)")

    def end_epoch(self, s: State, p: Value) -> State:
        """Runs after an epoch's last step, with that step's `p`."""
        return s

    def before_run(self, s: State, p: Value) -> State:
        """Runs once after `init`, for start values that need the problem, such as a full gradient."""
        return s

    @property
    def iterates(self) -> tuple[str, ...]:
        return ("x", "y") if self.game else ("w",)

    @property
    def slots(self) -> dict[str, int]:
        """Each vector in the state, iterates first, with its block: 0 for w and x, 1 for y."""
        blocks = {name: block for block, name in enumerate(self.iterates)}
        return blocks | dict.fromkeys(self.buffers, 0) | dict.fromkeys(self.dual_buffers, 1)

    def init(self, *start: Value) -> State:
        """The state at `w`, or at `x, y`. A table's value is that of all its entries."""
        zeros = {name: 0 * start[block] for name, block in self.slots.items()}
        zeros |= dict.fromkeys(self.tables, 0 * start[0]) | dict.fromkeys(self.scalars, 0.0)
        return State(**zeros | dict(zip(self.iterates, start, strict=True)))


class WrittenMethod(Method):
    """A method that is a `Program`: a built-in one, a claim's own, or the trace of one in Python.

    Two are equal if their formulas are. `step` and `end_epoch` run it with only a batch's gradient and a `Hyper`;
    an engine that offers more runs `program` with an `Interpreter`."""

    def __init__(self, name: str, text: MethodText, program: Program, arithmetic: Arithmetic[Value] = FLOATS) -> None:
        self.name, self.text, self.program, self.game = name, text, program, program.game
        self._arithmetic = arithmetic
        extra = program.slots[len(self.iterates) :]
        self.tables = tuple(slot.name for slot in extra if slot.table)
        plain = {shape: tuple(s.name for s in extra if s.shape is shape and not s.table) for shape in Shape}
        self.buffers, self.dual_buffers, self.scalars = plain[Shape.PRIMAL], plain[Shape.DUAL], plain[Shape.SCALAR]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WrittenMethod) and (self is other or self._identity == other._identity)

    def __hash__(self) -> int:
        return hash((self.name, self.text.step))

    def __reduce__(self) -> tuple[object, ...]:
        return WrittenMethod, (self.name, self.text, self.program, self._arithmetic)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.program, self._arithmetic

    @cached_property
    def _interpreter(self) -> Interpreter[Value]:
        return Interpreter(self.program, self._arithmetic)

    def init(self, *start: Value) -> State:
        if self.tables:
            raise Unsupported(f"the method {self.name!r} keeps a table")
        return State(**self._interpreter.start(start, Scope({}), Tick(None, None)))

    def step(self, s: State, grad: Gradient, p: Value) -> State:
        scope = Scope({"beta": p.beta, "r": p.r}, batch_oracles(grad) if self.game else {"grad": grad})
        return State(**self._interpreter.step(vars(s), scope, Tick(p.lr, p.share, p.k)))

    def end_epoch(self, s: State, p: Value) -> State:
        scope = Scope({"beta": p.beta, "r": p.r})
        return State(**self._interpreter.end_epoch(vars(s), scope, Tick(p.lr, p.share, p.k)))


def batch_oracles(grad: Gradient) -> dict[str, Gradient]:
    """The oracles batch_x and batch_y, from a function that gives the pair. One point is evaluated once."""
    latest: list[Value] = [None, None, None]

    def both(x: Value, y: Value) -> Value:
        if latest[0] is not x or latest[1] is not y:
            latest[:] = x, y, grad(x, y)
        return latest[2]

    return {"batch_x": lambda x, y: both(x, y)[0], "batch_y": lambda x, y: both(x, y)[1]}


def written_method(name: str, text: MethodText) -> WrittenMethod:
    """A method that stands apart from any claim. Each name that it does not define is a parameter."""
    return WrittenMethod(name, text, read_program(text, Vocabulary(is_game(text), None)))


def program_of(method: Method) -> Program:
    """Raises `Unsupported` for a Python method that could not be traced."""
    if not isinstance(method, WrittenMethod):
        reason = getattr(method, "why_not_traced", "it was not traced")
        raise Unsupported(f"method {method.name!r} is not plain arithmetic: {reason}")
    return method.program


def parameters_of(method: Method) -> Iterable[str]:
    """Those that it uses, or may use if it could not be traced."""
    if isinstance(method, WrittenMethod):
        return method.program.parameters
    return ("beta", "r") if method.game else ("beta",)

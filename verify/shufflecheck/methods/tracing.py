"""From a Python method to lines of the language: exactly, or not at all.

The method runs once on values that write down what is done with them (`traced_values`). Two further guards cover what
such values cannot see: the method must leave all that it can reach as it was (`memory`), and it must agree
with its lines on some steps with arrays. A method that fails any of this can still be run, but only as it is."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shufflecheck.language.arithmetic import FLOATS, Float
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.method import Gradient, Hyper, Method, State, Value, WrittenMethod, written_method
from shufflecheck.language.program import Interpreter, Tick
from shufflecheck.language.text import MethodText
from shufflecheck.language.words import ORACLES
from shufflecheck.methods.memory import RANDOM, memory
from shufflecheck.methods.on_arrays import PythonInterpreter, powers, returned_slots
from shufflecheck.methods.traced_values import NotArithmetic, Trace, Traced
from shufflecheck_problems.errors import InputError

_SAMPLED_STEPS = (*range(1, 41), 64, 100, 128, 256, 300, 500, 1000, 3600, 10_000, 720_720)


class Untraced(Method):
    """A Python method that only the reference engine can run."""

    def __init__(self, source: Method, why_not_traced: str) -> None:
        self.source, self.why_not_traced = source, why_not_traced
        for name in ("name", "game", "buffers", "dual_buffers", "scalars", "tables"):
            setattr(self, name, getattr(source, name))

    def init(self, *start: Value) -> State:
        return self.source.init(*start)

    def before_run(self, s: State, p: Value) -> State:
        return self.source.before_run(s, p)

    def step(self, s: State, grad: Gradient, p: Value) -> State:
        return self.source.step(s, grad, p)

    def end_epoch(self, s: State, p: Value) -> State:
        return self.source.end_epoch(s, p)


@dataclass(frozen=True, eq=False)
class _TracedTable:
    trace: Trace
    name: str
    change: tuple[Value, Value] | None = None

    def __getitem__(self, component: Value) -> Traced:
        if self.change is not None:
            self.trace.refuse("it reads a table that it has already changed")
        return self.trace.formula(self.name + "[{}]", component)

    def replace(self, component: Value, value: Value) -> "_TracedTable":
        if self.change is not None:
            self.trace.refuse("it changes two entries of a table in one step")
        return replace(self, change=(component, value))


class _TracedStep:
    """The `p` of a trace. Any name that is not an oracle is a scalar of the step, or a parameter."""

    def __init__(self, trace: Trace, method: Method) -> None:
        self._trace, self._words = trace, powers(method.game)
        self._slots = {*method.slots, *method.scalars, *method.tables}

    def __getattr__(self, name: str) -> Value:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._slots and name not in self._words:
            self._trace.refuse(f"it uses p.{name} beside a buffer of the same name")
        if name not in self._words or not self._words[name][0].arguments:
            return Traced(self._trace, name)
        return lambda *values: self._trace.formula(f"{name}({', '.join(['{}'] * len(values))})", *values)

    def Mean(self, term: Callable[[Value], Value]) -> Traced:
        index = self._trace.temporary()
        self._trace.open_series += 1
        body = term(Traced(self._trace, index))
        self._trace.open_series -= 1
        return self._trace.formula(f"Mean({{}}, ({index}, 1, n))", body)


def _assignments(trace: Trace, method: Method, state: State) -> dict[str, str]:
    """The new text of each slot that changed."""
    changes = {}
    for name, value in returned_slots(method, state).items():
        if not isinstance(value, _TracedTable):
            changes[f"{name}[j]" if name in method.tables else name] = trace.text(value)
        elif value.name != name:
            trace.refuse("it copies one table to another")
        elif value.change is not None:
            changes[f"{name}[{trace.text(value.change[0])}]"] = trace.text(value.change[1])
    return {target: text for target, text in changes.items() if text != target or target == method.iterates[0]}


def _lines(method: Method, trace: Trace, update: Callable[[State, Value], State], *, always: bool) -> tuple[str, ...]:
    """With `always`, the iterates are assigned even if they stay, which is how a game is known."""
    trace.lines = []
    state = State(**{name: Traced(trace, name) for name in (*method.slots, *method.scalars)})
    state = state.replace(**{name: _TracedTable(trace, name) for name in method.tables})
    changes = _assignments(trace, method, update(state, _TracedStep(trace, method)))
    changes = {name: name for name in method.iterates} | changes
    changes = {target: text for target, text in changes.items() if text != target or always}
    return (*trace.lines, f"{', '.join(changes)} = {', '.join(changes.values())}") if changes else ()


def _start(method: Method, trace: Trace) -> dict[str, str]:
    trace.open_series += 1
    begun = method.init(*(Traced(trace, name) for name in method.iterates))
    values = returned_slots(method, method.before_run(begun, _TracedStep(trace, method)))
    trace.open_series -= 1
    if any(trace.text(values[name]) != name for name in method.iterates):
        trace.refuse("its start changes the iterate")
    start = {}
    for name, value in list(values.items())[len(method.iterates) :]:
        text = trace.text(value)
        like = method.iterates[method.slots.get(name, 0)]
        if name not in method.scalars and not re.search(rf"\b{like}\b", text):
            text = f"{text} + 0*{like}"
        start[f"{name}[j]" if name in method.tables else name] = text
    return start


def _text(method: Method, trace: Trace) -> MethodText:
    def grad(*point: Value) -> Value:
        if len(point) != len(method.iterates):
            raise InputError(f"method {method.name!r} must call grad({', '.join(method.iterates)})")
        call = f"grad({', '.join(map(trace.text, point))})"
        if not method.game:
            return trace.kept(call)
        if trace.open_series:
            trace.refuse("it calls grad inside p.Mean")
        blocks = trace.temporary(), trace.temporary()
        trace.lines.append(f"{', '.join(blocks)} = {call}")
        return tuple(Traced(trace, block) for block in blocks)

    start = _start(method, trace)
    step = _lines(method, trace, lambda s, p: method.step(s, grad, p), always=True)
    return MethodText(start=start, step=step, end_epoch=_lines(method, trace, method.end_epoch, always=False))


def _made_up_scope(written: WrittenMethod, random: np.random.Generator) -> Scope[Float]:
    """Parameters and oracles with no structure, so that two different methods differ on them."""

    def oracle(salt: int, vector: bool, *arguments: Float) -> Float:
        value = np.sin(salt + sum((place + 2) * a for place, a in enumerate(arguments)) + np.arange(3.0))
        return np.asarray(value) if vector else np.float64(value.sum() + 4)

    oracles: dict[str, Callable[..., Value]] = {
        word.name: partial(oracle, salt, word.result is None or word.result.name != "SCALAR")
        for salt, word in enumerate(ORACLES)
    }
    oracles |= {"dot": np.dot, "norm": np.linalg.norm}
    names = {name: np.float64(random.uniform(0.1, 0.9)) for name in ("beta", "r", *sorted(written.program.parameters))}
    return Scope(names | {"n": np.float64(3), "T": np.float64(10**6)}, oracles)


def _agrees(method: Method, written: WrittenMethod) -> bool:
    """It sees what no traced value can, such as isinstance(p.k, int)."""
    random = np.random.default_rng(0)
    scope = _made_up_scope(written, random)
    both = PythonInterpreter(method), Interpreter(written.program, FLOATS)

    def same(first: Value, second: Value) -> bool:
        return all(np.allclose(first[name], second[name], rtol=1e-9, equal_nan=True) for name in second)

    point = tuple(random.random(3) for _ in method.iterates)
    starts = [one.start(point, scope, Tick(np.float64(0.1), np.float64(0.2))) for one in both]
    if not same(*starts):
        return False
    for k in _SAMPLED_STEPS:
        tick = Tick(*map(FLOATS.number, (0.1, (0.2, 1.0)[k % 3 == 0], k, 1 + k // 3, 1 + k % 3)))
        state = {
            name: tuple(random.random((3, 3))) if isinstance(v, tuple) else random.random(np.shape(v))[()]
            for name, v in starts[1].items()
        }
        stepped = [one.step(copy.deepcopy(state), scope, tick) for one in both]
        ended = [one.end_epoch(copy.deepcopy(state), scope, tick) for one in both]
        if not same(*stepped) or not same(*ended):
            return False
    return True


def _check_names(method: Method) -> None:
    names = [*method.buffers, *method.dual_buffers, *method.scalars, *method.tables]
    for name in names:
        reserved = name in (*Hyper._fields, "replace", *method.iterates) or name.startswith("_")
        if reserved or not (name.isidentifier() and name.isascii()) or names.count(name) > 1:
            raise InputError(f"method {method.name!r} cannot call a buffer {name!r}")


def traced(method: Method) -> WrittenMethod | Untraced:
    if isinstance(method, Untraced):
        method = method.source
    _check_names(method)
    trace, before = Trace(), memory(method)
    try:
        text = _text(method, trace)
    except InputError:
        raise
    except (NotArithmetic, TypeError, AttributeError, ValueError, IndexError, KeyError, RecursionError) as error:
        return Untraced(method, trace.refused or f"{type(error).__name__}: {error}")
    if trace.refused:
        return Untraced(method, trace.refused)
    if RANDOM in before or memory(method) != before:
        return Untraced(method, "it draws random numbers, or remembers something outside its state")
    try:
        written = written_method(method.name, text)
    except InputError as error:
        return Untraced(method, str(error).partition("\n")[0])
    with np.errstate(all="ignore"):
        if written.game != method.game or not _agrees(method, written):
            return Untraced(method, "on arrays it does something other than its formulas")
    return written

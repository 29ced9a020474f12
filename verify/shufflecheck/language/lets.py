"""The table `[let]`: abbreviations, lists and recurrences, sorted by kind but not yet read."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from shufflecheck.language.syntax import Known, Mistake, Source, parse


@dataclass(frozen=True)
class Abbreviation:
    """Stands for its body, with the arguments put in."""

    arguments: tuple[str, ...]
    body: Source


@dataclass
class SequenceText:
    """A list, or a recurrence: terms at given indices, and a rule for the term at `variable` + `shift`."""

    cases: list[tuple[Source, Source]] = field(default_factory=list)
    rule: Source | None = None
    variable: str = ""
    shift: int = 0


Let = Abbreviation | SequenceText


def takes_arguments(let: Let) -> bool:
    return isinstance(let, SequenceText) or bool(let.arguments)


def head_of(key: str) -> tuple[str, Source]:
    """The name that a key defines, and the key as it is typed. A pasted name may have a subscript, as S₁ has."""
    head = parse(key)
    name = re.match(r"[A-Za-z_]\w*", head.typed)
    if name is None:
        raise Mistake(f"{key} is not a name", key)
    if isinstance(head.tree, ast.Expr) and isinstance(head.tree.value, ast.BinOp) and head.typed != key:
        # Outside a claim, a pasted "γ(t)" in LaTeX looks like a product.
        head = parse(head.typed.replace("*", "", 1))
    return name[0], head


def sort_lets(table: Mapping[str, str | tuple[str, ...]], known: Known) -> dict[str, Let]:
    """By their names. "a(t)" is an abbreviation unless another key, such as "a(0)", gives a term of a."""
    entries: dict[str, list[tuple[Source, Source | list[Source]]]] = {}
    for key, value in table.items():
        name, head = head_of(key)
        body = parse(value, known) if isinstance(value, str) else [parse(entry, known) for entry in value]
        entries.setdefault(name, []).append((head, body))
    return {name: _let(name, own) for name, own in entries.items()}


def _arguments(head: Source) -> list[ast.expr]:
    match head.tree:
        case ast.Expr(value=ast.Name()):
            return []
        case ast.Expr(value=ast.Call(func=ast.Name(), args=[_, *_] as arguments, keywords=[])):
            return arguments
    raise Mistake(f'{head.written} is not a name; write a, "a(t)" or "a(0)"', head.written)


def _let(name: str, entries: list[tuple[Source, Source | list[Source]]]) -> Let:
    head, value = entries[0]
    arguments = _arguments(head)
    if len(entries) == 1 and isinstance(value, list) and not arguments:
        return SequenceText([(parse(str(index)), entry) for index, entry in enumerate(value, 1)])
    names = tuple(a.id for a in arguments if isinstance(a, ast.Name))
    if len(entries) == 1 and isinstance(value, Source) and len(set(names)) == len(arguments):
        return Abbreviation(names, value)
    sequence = SequenceText()
    for head, value in entries:
        if len(_arguments(head)) != 1 or not isinstance(value, Source):
            raise Mistake(f'{name} is defined twice, or is not a recurrence such as "a(0)" and "a(t)"', head.written)
        _add(sequence, head, value)
    return sequence


def _add(sequence: SequenceText, head: Source, body: Source) -> None:
    [index] = _arguments(head)
    match index:
        case ast.Name(id=variable):
            shift = 0
        case ast.BinOp(ast.Name(id=variable), ast.Add() | ast.Sub() as sign, ast.Constant(value=int() as size)):
            shift = size if isinstance(sign, ast.Add) else -size
        case _:
            variable, shift = "", 0
    if variable in ("", "T", "n"):
        sequence.cases.append((parse(head.piece(index)), body))
    elif sequence.rule is None:
        sequence.rule, sequence.variable, sequence.shift = body, variable, shift
    else:
        raise Mistake("a recurrence has one rule, and this is a second", head.written)

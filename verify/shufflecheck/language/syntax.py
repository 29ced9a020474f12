"""From text to Python's syntax tree, which is only ever inspected. Nothing here runs the text as code."""

import ast
from dataclasses import dataclass

from shufflecheck_problems.errors import InputError, TooLarge

MAX_CHARACTERS = 10_000
MAX_DEPTH = 100
_SHOWN = 100


class Mistake(InputError):
    """A mistake in one expression. `written` is that expression as it stands in the file."""

    def __init__(self, message: str, written: str = "") -> None:
        super().__init__(message)
        self.written = written


@dataclass(frozen=True)
class Known:
    """The names of a claim. In pasted text they decide what x_0, F(w) and L(1 + β) mean."""

    values: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()
    """Those that take arguments or an index."""

    def __contains__(self, name: str) -> bool:
        return name in self.values or name in self.functions


@dataclass(frozen=True)
class Source:
    written: str
    typed: str
    """In the typed spelling, on one line. The tree's columns refer to this."""
    tree: ast.stmt

    def piece(self, node: ast.expr) -> str:
        return self.typed[node.col_offset : node.end_col_offset]

    def mistake(self, node: ast.expr | ast.stmt, message: str) -> Mistake:
        return _pointing(self.written, self.typed, node.col_offset, node.end_col_offset or 0, message)


def _pointing(written: str, typed: str, start: int, stop: int, message: str) -> Mistake:
    """The message, then the expression with a mark under the place."""
    first = max(0, start - _SHOWN // 2)
    mark = " " * (start - first) + "^" * max(1, min(stop - start, _SHOWN // 2))
    return Mistake(f"{message}\n    {typed[first : first + _SHOWN]}\n    {mark}", written)


def _retyped(written: str, known: Known, assignment: bool) -> str:
    from shufflecheck.language.pasted import typed_spelling

    try:
        return typed_spelling(written, known, assignment=assignment)
    except TooLarge:
        raise
    except InputError as error:
        raise Mistake(f"{error}\n    {' '.join(written.split())[:_SHOWN]}", written) from None


def _advice(typed: str, known: Known, assignment: bool) -> str:
    """For typed text that is not well formed: how it would be read had it been pasted, if that helps."""
    if "lambda" in typed:
        return "; lambda is spelt lam"
    try:
        retyped = _retyped(typed, known, assignment)
    except InputError as error:
        reason = str(error).partition("\n")[0]
        return f"; {reason}" if "can be read as" in reason else ""
    return f"; a product needs its *, as in {retyped[:_SHOWN]}" if retyped.count("*") > typed.count("*") else ""


def parse(written: str, known: Known = Known(), *, assignment: bool = False) -> Source:
    """One expression or comparison, or an `assignment`. Text that is not ASCII, or has a $, is taken as pasted."""
    if len(written) > MAX_CHARACTERS:
        raise TooLarge(f"an expression is limited to {MAX_CHARACTERS:,} characters")
    if any(character in written for character in "\b\f\v"):
        raise Mistake("TOML has turned a backslash into a control character: put LaTeX in 'single quotes'", written)
    typed = " ".join(written.split())
    if "$" in typed or not typed.isascii():
        typed = _retyped(typed, known, assignment)
    typed = typed.replace("^", "**")
    for place, character in enumerate(typed):
        if character in "#'\"\\\0;" or not character.isascii():
            advice = (
                "LaTeX goes between $ signs" if character == "\\" else "write plain arithmetic, as in eta <= 1/(2*L)"
            )
            raise _pointing(written, typed, place, place + 1, f"{character!r} is not allowed: {advice}")
    try:
        statements = ast.parse(typed).body
    except (RecursionError, MemoryError):
        raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}") from None
    except SyntaxError as error:
        message = f"cannot read this: {error.msg}{_advice(typed, known, assignment)}"
        raise _pointing(written, typed, (error.offset or 1) - 1, error.offset or 1, message) from None
    if not statements:
        raise Mistake("cannot read an empty expression", written)
    return Source(written, typed, statements[0])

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


def parse(written: str) -> Source:
    """One expression, comparison or assignment."""
    if len(written) > MAX_CHARACTERS:
        raise TooLarge(f"an expression is limited to {MAX_CHARACTERS:,} characters")
    typed = " ".join(written.replace("^", "**").split())
    for place, character in enumerate(typed):
        if character in "#'\"\\\0;" or not character.isascii():
            message = f"{character!r} is not allowed: write plain arithmetic, as in eta <= 1/(2*L)"
            raise _pointing(written, typed, place, place + 1, message)
    try:
        statements = ast.parse(typed).body
    except (RecursionError, MemoryError):
        raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}") from None
    except SyntaxError as error:
        hint = "; lambda is spelt lam" if "lambda" in typed else ""
        place = (error.offset or 1) - 1
        raise _pointing(written, typed, place, place + 1, f"cannot read this: {error.msg}{hint}") from None
    if not statements:
        raise Mistake("cannot read an empty expression", written)
    return Source(written, typed, statements[0])

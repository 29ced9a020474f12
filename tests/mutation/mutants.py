"""Mutants of a source file: each is the file with one small change inside one function."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

COMPARISONS = {
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
}
OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.And: ast.Or, ast.Or: ast.And}
FUNCTIONS = {"min": "max", "max": "min", "any": "all", "all": "any"}


@dataclass(frozen=True)
class Mutant:
    path: Path
    function: str
    node: ast.AST
    replacement: ast.AST

    @property
    def name(self):
        """It has no line number, so that it stays the same when other lines move."""
        before, after = (ast.unparse(node).partition("\n")[0][:70] for node in (self.node, self.replacement))
        return f"{self.path.parent.name}/{self.path.stem}.{self.function}: {before} -> {after}"

    def code(self):
        tree = ast.parse(self.path.read_text(encoding="utf-8"))
        return compile(ast.fix_missing_locations(_Swap(self).visit(tree)), str(self.path), "exec")


def _place(node):
    return type(node), *(getattr(node, name, None) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset"))


class _Swap(ast.NodeTransformer):
    def __init__(self, mutant):
        self.mutant = mutant

    def visit(self, node):
        if _place(node) == _place(self.mutant.node):
            return ast.copy_location(copy.deepcopy(self.mutant.replacement), node)
        return self.generic_visit(node)


def _changed(node, **fields):
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def _replacements(node) -> Iterator[ast.AST]:
    match node:
        case ast.Compare():
            for place, sign in enumerate(node.ops):
                for other in COMPARISONS.get(type(sign), ()):
                    yield _changed(node, ops=[*node.ops[:place], other(), *node.ops[place + 1 :]])
        case ast.BinOp() | ast.AugAssign() | ast.BoolOp() if type(node.op) in OPERATORS:
            yield _changed(node, op=OPERATORS[type(node.op)]())
        case ast.UnaryOp(ast.Not() | ast.USub(), operand) if not isinstance(operand, ast.Constant):
            yield operand
        case ast.Constant(value=bool() as value):
            yield ast.Constant(not value)
        case ast.Constant(value=int() as value):
            yield ast.Constant(value + 1)
        case ast.Call(ast.Name(id=name)) if name in FUNCTIONS:
            yield _changed(node, func=ast.Name(FUNCTIONS[name], ast.Load()))
        case ast.If(body=[ast.Raise() | ast.Return() | ast.Expr(ast.Yield())]):
            # A guard, disabled.
            yield _changed(node, test=ast.Constant(False))


def _behaviour(node, function) -> Iterator[tuple[str, ast.AST]]:
    """The nodes inside functions, but not messages, annotations, assertions, defaults or zip's `strict`."""
    if isinstance(node, ast.Raise | ast.JoinedStr | ast.Assert | ast.pattern):
        return
    if isinstance(node, ast.keyword) and node.arg == "strict":
        return
    if isinstance(node, ast.FunctionDef):
        for statement in node.body:
            yield from _behaviour(statement, function or node.name)
        return
    if function:
        yield function, node
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from _behaviour(child, function)


def mutants_of(path: Path) -> list[Mutant]:
    nodes = _behaviour(ast.parse(path.read_text(encoding="utf-8")), "")
    return [Mutant(path, function, node, other) for function, node in nodes for other in _replacements(node)]

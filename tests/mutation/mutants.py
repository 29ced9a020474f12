"""Mutants of a source file: each is the file with one small change inside one function."""

import ast
import copy
from collections import Counter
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
    name: str
    """It has no line number, so that it stays the same when other lines move."""
    path: Path
    owner: ast.ClassDef | None
    function: ast.FunctionDef
    node: ast.AST
    replacement: ast.AST

    @property
    def lines(self):
        """A test that reaches none of these lines cannot catch it. A disabled guard matters only where it would act."""
        if isinstance(self.node, ast.If):
            return range(self.node.body[0].lineno, self.node.body[0].end_lineno + 1)
        return range(self.node.lineno, self.node.end_lineno + 1)

    def code(self):
        """That of the changed function. A method is compiled inside its class, so that `super()` works."""
        statement = _Swap(self).visit(copy.deepcopy(self.function))
        if self.owner:
            statement = _changed(self.owner, body=[statement])
        module = ast.fix_missing_locations(ast.Module([statement], []))
        code = compile(module, str(self.path), "exec")
        for name in [self.owner.name, self.function.name] if self.owner else [self.function.name]:
            (code,) = (inner for inner in code.co_consts if getattr(inner, "co_name", None) == name)
        return code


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


def _behaviour(node) -> Iterator[ast.AST]:
    """The nodes inside a function, but not messages, annotations, assertions, defaults or zip's `strict`."""
    if isinstance(node, ast.Raise | ast.JoinedStr | ast.Assert | ast.pattern):
        return
    if isinstance(node, ast.keyword) and node.arg == "strict":
        return
    yield node
    for child in node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from _behaviour(child)


def _functions(tree) -> Iterator[tuple[ast.ClassDef | None, ast.FunctionDef]]:
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef):
            yield None, statement
        if isinstance(statement, ast.ClassDef):
            yield from ((statement, inner) for inner in statement.body if isinstance(inner, ast.FunctionDef))


def _short(node):
    return ast.unparse(node).partition("\n")[0][:60].strip()


def mutants_of(path: Path) -> list[Mutant]:
    found, seen = [], Counter()
    for owner, function in _functions(ast.parse(path.read_text(encoding="utf-8"))):
        where = ".".join([f"{path.parent.name}/{path.stem}", *([owner.name] if owner else []), function.name])
        for node in _behaviour(function):
            for replacement in _replacements(node):
                name = f"{where}: {_short(node)} -> {_short(replacement)}"
                seen[name] += 1
                if seen[name] > 1:
                    name += f" #{seen[name]}"
                found.append(Mutant(name, path, owner, function, node, replacement))
    return found
